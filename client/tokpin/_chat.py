"""The plans for chat requests. The server checks their shape; here they only become JSON."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, TypeVar

from tokpin._inputs import add_texts, as_utf8, check_size, id_array, natural
from tokpin._steps import PAUSE, Pin, Plan
from tokpin._texts import as_lists
from tokpin.errors import InvalidChatError
from tokpin.results import ChatCount
from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire

M = TypeVar("M")

_MESSAGES_A_SLICE = 16
_BYTES_A_PAUSE = 64 << 10
"""JSON to write between two pauses. A thread would not help: the encoder holds the GIL."""


class ChatOptions(TypedDict, total=False):
    """The keywords of `count_chat`, `encode_chat` and `fit_chat`. The first five are OpenAI's."""

    model: str | None
    tools: Sequence[Any] | None
    tool_choice: str | Mapping[str, Any] | None
    functions: Sequence[Any] | None
    function_call: str | Mapping[str, Any] | None
    add_generation_prompt: bool
    continue_final_message: bool
    template_name: str | None
    template_args: Mapping[str, Any] | None
    parse_special: bool


_IN_BODY = ("model", "tools", "tool_choice", "functions", "function_call")


def count(pin: Pin, messages: Sequence[Any], options: ChatOptions) -> Plan[ChatCount]:
    response = yield from _call(pin, "CountChat", pb.CountChatRequest(), messages, options)
    return ChatCount(response.total, list(response.per_message), response.exact)


def encode(pin: Pin, messages: Sequence[Any], options: ChatOptions) -> Plan[list[int]]:
    response = yield from _call(pin, "EncodeChat", pb.EncodeChatRequest(), messages, options)
    return (yield from as_lists([id_array(wire.unpack(response.result))]))[0]


def fit(pin: Pin, messages: Sequence[M], max_tokens: int, options: ChatOptions) -> Plan[list[M]]:
    request = pb.FitChatRequest(max_tokens=natural("max_tokens", max_tokens))
    sent = _listed(messages)  # The caller's list may change while the call waits.
    response = yield from _call(pin, "FitChat", request, sent, options)
    return [sent[index] for index in response.kept]


def _call(pin: Pin, method: str, request: Any, messages: Sequence[Any], options: ChatOptions) -> Plan[Any]:
    if unknown := options.keys() - ChatOptions.__annotations__.keys():
        known = ", ".join(ChatOptions.__annotations__)
        raise InvalidChatError(f"{min(unknown)!r} is not a chat option; the options are {known}")
    chat = request.chat
    chat.add_generation_prompt = options.get("add_generation_prompt", True)
    chat.continue_final_message = options.get("continue_final_message", False)
    chat.parse_special = options.get("parse_special", False)
    chat.template_name = options.get("template_name") or ""
    if options.get("template_args") is not None:
        chat.template_args_json = _json(options["template_args"])
    body = {key: value for key, value in options.items() if key in _IN_BODY and value is not None}
    yield from _add_body(chat, _listed(messages), body)
    check_size(request.ByteSize())
    return (yield from pin.call(method, request))


def _listed(messages: Sequence[M]) -> list[M]:
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Sequence):
        raise InvalidChatError(f"messages must be a list of messages, not {type(messages).__name__}")
    return list(messages)


def _add_body(chat: Any, messages: list[Any], body: dict[str, Any]) -> Plan[None]:
    """Plain contents travel beside the JSON: escaping them would take as long as counting them."""
    slices, contents = [], []
    since_pause = 0
    for start in range(0, len(messages), _MESSAGES_A_SLICE):
        hollow = []
        for message in messages[start : start + _MESSAGES_A_SLICE]:
            content = message.get("content") if isinstance(message, dict) else None
            contents.append(content if isinstance(content, str) else "")
            hollow.append({**message, "content": ""} if contents[-1] else message)
        slices.append(_json(hollow)[1:-1])
        since_pause += len(slices[-1])
        if since_pause > _BYTES_A_PAUSE:
            since_pause = 0
            yield PAUSE
    add_texts(chat.contents, contents)
    chat.request_json = b"%b[%b]}" % (_json({**body, "messages": 0})[:-2], b",".join(slices))


def _plain(value: Any) -> Any:
    """The replies of OpenAI's SDK are pydantic objects, which users append to their messages as they are."""
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds a {type(value).__name__}")


_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain)


def _json(value: Any) -> bytes:
    try:
        return as_utf8(_encoder.encode(value))
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidChatError(f"the chat request is not JSON: {error}; pass only JSON values") from None
