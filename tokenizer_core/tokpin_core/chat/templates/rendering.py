"""One compiled template: from messages to the prompt's bytes and the places of its own control tokens."""

import json
import re
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, pairwise

import jinja2

from tokpin_core.chat.request import RESULT_ROLES, SYSTEM_ROLES, Json, text_of_parts
from tokpin_core.chat.templates.environment import Environment, Rejection
from tokpin_core.chat.templates.protocol import Job, Rendered, Setup
from tokpin_core.chat.templates.shapes import shapes
from tokpin_core.chat.templates.traced import BLANK, own, shadow_of
from tokpin_core.chat.templates.tracing import LostControl, TracingEnvironment
from tokpin_core.utf8 import to_utf8

# Some templates spell a control token around the role, as in "<|" + role + "|>". Any other role is the user's text.
ROLES = {role: own(role) for role in ("user", "assistant", "model", *SYSTEM_ROLES, *RESULT_ROLES)}
END_MARK = "TOKPINENDOFMESSAGE "


class Template:
    def __init__(self, setup: Setup) -> None:
        self.source = setup.source
        self.variables = {name: own(value) for name, value in setup.variables}
        names = sorted((name for name in setup.controls if BLANK not in name), key=len, reverse=True)
        either = "|".join(map(re.escape, names)) or "(?!)"
        self.controls = re.compile(either)
        self.scanner = re.compile(f"{BLANK}+|({either})")  # Skips users' text a run at a time.
        self.has_prefixes = any(after.startswith(name) for name, after in pairwise(sorted(names)))

    @cached_property
    def plain(self) -> jinja2.Template:
        return Environment().load(self.source)

    @cached_property
    def tracing(self) -> jinja2.Template:
        return TracingEnvironment(self.controls).load(self.source)

    @cached_property
    def reads(self) -> set[type]:
        """Which of strings and lists of parts the template takes a message's text from, as a trial shows."""
        parts = [{"type": "text", "text": END_MARK.strip()}]
        kinds: set[type] = set()
        for content in (END_MARK, parts):
            with suppress(Exception):
                text = self.plain.render(self.variables, messages=[{"role": "user", "content": content}], tools=None)
                if END_MARK.strip() in text and str(parts) not in text and json.dumps(parts) not in text:
                    kinds.add(type(content))
        return kinds

    def render(self, job: Job) -> Rendered:
        template = self.plain if job.parse_special else self.tracing
        for message in job.messages:
            message["role"] = ROLES.get(message["role"], message["role"])
        errors: list[Exception] = []
        for messages in shapes(job.messages, self.reads):
            try:
                text = _render(template, {**self.variables, **job.variables}, messages, job.continue_final_message)
            except (MemoryError, LostControl):
                raise
            except Exception as error:
                errors.append(error)
            else:
                return _encode(text, [] if job.parse_special else self._own_controls(text))
        raise next((error for error in reversed(errors) if isinstance(error, Rejection)), errors[0])

    def _own_controls(self, text: str) -> list[int]:
        matches = [match for match in self.scanner.finditer(shadow_of(text)) if match.lastindex]
        for match in matches if self.has_prefixes else ():
            # The engine takes the longest token at a place, which a user's text must not be able to complete.
            longest = self.controls.match(text, match.start())
            if longest and longest.end() > match.end():
                raise LostControl
        return [match.start() for match in matches]


def _render(template: jinja2.Template, variables: Json, messages: list[Json], leave_open: bool) -> str:
    if not leave_open:
        return template.render(variables, messages=messages)
    text = template.render(variables, messages=[*messages[:-1], _marked(messages[-1])])
    end = text.rfind(END_MARK.strip())
    if end < 0:
        raise Rejection("it leaves out the end of the last message, so that cannot be continued")
    # A template that trimmed the mark's space would have trimmed the message's too.
    return text[:end] if text.startswith(END_MARK, end) else text[:end].rstrip()


def _marked(message: Json) -> Json:
    content = message.get("content")
    if isinstance(content, str):
        return {**message, "content": content + END_MARK}
    if not content or not text_of_parts(content[-1:]):
        raise Rejection("the last message does not end in text, so it cannot be continued")
    return {**message, "content": [*content[:-1], {**content[-1], "text": content[-1]["text"] + END_MARK}]}


def _encode(text: str, starts: list[int]) -> Rendered:
    """UTF-8, with the offsets turned from characters into bytes."""
    if text.isascii():
        return Rendered(text.encode(), starts)
    text = str.__str__(text)
    pieces = [to_utf8(text[start:end]) for start, end in pairwise([0, *starts, len(text)])]
    return Rendered(b"".join(pieces), list(accumulate(map(len, pieces[:-1]))))
