"""Messages as a template needs them.

transformers passes messages on almost untouched, and so does the first of `shapes`. But many templates fail on the
null content, lists of parts and JSON-text arguments of OpenAI's shape, so plainer shapes follow it.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tokpin_core.chat.request import Json, text_of_parts

REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")


def shapes(messages: list[Json], reads: set[type]) -> Iterator[list[Json]]:
    """The conversation, then each plainer form that differs from the one before.

    `reads` holds the types of content that the template reads. It would skip any other, or print its brackets.
    """
    current = list(map(_as_transformers, messages))
    if list not in reads:
        current = list(map(_with_joined_parts, current))
    elif str not in reads:
        current = list(map(_with_parts, current))
    yield current
    for simplify in (_with_parts if reads == {list} else _with_text_content, _with_parsed_arguments):
        if (plainer := list(map(simplify, current))) != current:
            current = plainer
            yield current


def _as_transformers(message: Json) -> Json:
    if len(message) == 2 and message.get("content") is not None:
        return message
    message = {key: value for key, value in message.items() if value is not None}
    for key in REASONING_KEYS:
        if key in message:
            return {"thinking": message[key], **message, "reasoning_content": message[key]}
    return message


def _with_joined_parts(message: Json) -> Json:
    content = message.get("content")
    if type(content) is str or (texts := text_of_parts(content)) is None:
        return message
    return {**message, "content": "\n".join(texts)}


def _with_parts(message: Json) -> Json:
    content = message.get("content", "")
    return {**message, "content": [{"type": "text", "text": content}]} if isinstance(content, str) else message


def _with_text_content(message: Json) -> Json:
    return _with_joined_parts(message) if "content" in message else {**message, "content": ""}


def _with_parsed_arguments(message: Json) -> Json:
    if "tool_calls" not in message:
        return message
    return {**message, "tool_calls": list(map(_parsed_call, message["tool_calls"]))}


def _parsed_call(call: Json) -> Json:
    function: Any = call.get("function")
    with suppress(TypeError, KeyError, ValueError):  # What is not JSON text stays as it is.
        return {**call, "function": {**function, "arguments": json.loads(function["arguments"] or "{}")}}
    return call
