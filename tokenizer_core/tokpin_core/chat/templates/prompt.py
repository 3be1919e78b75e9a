"""A request as the tokenizer's own chat template renders it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from tokpin_core.chat.limits import MAX_TEMPLATE_CHARACTERS
from tokpin_core.chat.request import (
    RESULT_ROLES,
    Json,
    Message,
    Request,
    Settings,
    json_text,
    text_of_parts,
    uncountable,
)
from tokpin_core.chat.templates import renderers
from tokpin_core.chat.templates.protocol import Job, Setup, pack
from tokpin_core.errors import InvalidChatError, LimitExceededError
from tokpin_core.spec import Chat

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from tokpin_core.tokenizer import Tokenizer

MEDIA_PARTS = ("image", "image_url", "input_image", "audio", "input_audio", "video", "video_url", "file", "input_file")

_setups: "WeakKeyDictionary[Tokenizer, dict[str, bytes]]" = WeakKeyDictionary()


class TemplatePrompt:
    exact = True

    def __init__(self, tokenizer: "Tokenizer", chat: Chat, request: Request) -> None:
        self.tokenizer = tokenizer
        self.request = request
        self.variables = _variables(request.settings)
        self.setup = _setup(tokenizer, chat, _template_name(chat, request.settings, self.variables["tools"]))
        for index, message in enumerate(request.messages):
            if type(message.content) is not str:
                _check_parts(message, f"messages[{index}].content")

    @cached_property
    def per_message(self) -> list[int]:
        strings = list(map(_strings, self.request.messages))
        texts = [text for each in strings for text in each]
        counts = iter(self.tokenizer.count_batch(texts, add_special_tokens=False))
        return [sum(islice(counts, len(each))) for each in strings]

    def total(self, kept: Sequence[int]) -> int:
        return len(self.encode(kept, meanwhile=lambda: self.per_message))  # Every count needs those too.

    def encode(self, kept: Sequence[int], meanwhile: Callable[[], object] = lambda: None) -> "NDArray[np.uint32]":
        settings = self.request.settings
        messages = [self.request.originals[index] for index in kept]
        job = Job(self.setup, messages, self.variables, settings.continue_final_message, settings.parse_special)
        rendered = renderers.render(job, meanwhile)
        if settings.parse_special:
            return self.tokenizer.encode_array(rendered.data, add_special_tokens=False, parse_special=True)
        return self.tokenizer.encode_prompt(rendered.data, rendered.controls)


def _variables(settings: Settings) -> Json:
    tools = settings.tools
    if settings.functions:
        tools = [*(tools or ()), *({"type": "function", "function": function} for function in settings.functions)]
    arguments = settings.template_args or {}
    for name in ("messages", "tools", "add_generation_prompt"):
        if name in arguments:
            raise InvalidChatError(f"template_args may not set {name}. Pass it as an argument of its own.")
    choice = {"tool_choice": settings.tool_choice} if settings.tool_choice else {}
    opens_reply = settings.add_generation_prompt and not settings.continue_final_message
    return {"tools": tools, "documents": None, "add_generation_prompt": opens_reply, **choice, **arguments}


def _template_name(chat: Chat, settings: Settings, tools: list[Json] | None) -> str:
    names = [name for name, _ in chat.templates]
    name = settings.template_name or ("tool_use" if tools is not None and "tool_use" in names else "default")
    if name not in names:
        raise InvalidChatError(
            f"The tokenizer has no chat template {name[:80]!r}. Set template_name to one of {names}."
        )
    return name


def _setup(tokenizer: "Tokenizer", chat: Chat, name: str) -> bytes:
    setups = _setups.setdefault(tokenizer, {})
    if name not in setups:
        source = dict(chat.templates)[name]
        if len(source) > MAX_TEMPLATE_CHARACTERS:
            raise LimitExceededError(
                f"The chat template has {len(source):,} characters; the limit is {MAX_TEMPLATE_CHARACTERS:,}."
            )
        controls = tuple(token.content for token in tokenizer.spec.added_tokens if token.control)
        setups[name] = pack(Setup(source, chat.variables, controls))
    return setups[name]


def _check_parts(message: Message, where: str) -> None:
    """Refuses what a template would skip, or would show as one placeholder that the model's processor then expands."""
    is_result = message.role in RESULT_ROLES  # A tool may return any data.
    if not isinstance(message.content, list | tuple):
        if message.content is not None and not is_result:
            raise InvalidChatError(f"{where} must be a string, a list of parts or null.")
        return
    for index, part in enumerate(message.content):
        kind = part.get("type") if isinstance(part, dict) else None
        if kind in MEDIA_PARTS:
            raise uncountable(f"{where}[{index}]", f"the cost of {kind} parts is the model's, not the template's")
        if not is_result and kind != "thinking" and not text_of_parts([part]):
            raise InvalidChatError(f'{where}[{index}] is not a text part. Give {{"type": "text", "text": "…"}}.')


def _strings(message: Message) -> list[str]:
    if type(message.content) is str and not (message.name or message.tool_calls):
        return [message.content]
    values: list[Any] = [*(text_of_parts(message.content) or [message.content]), message.name]
    for call in message.tool_calls or ():
        values += (call.function.name, call.function.arguments) if call.function else ()
    return [value if isinstance(value, str) else json_text(value) for value in values if value]
