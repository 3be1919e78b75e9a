"""The plans for chat requests. The server checks their shape; here they only become JSON."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, TypeVar

from tokpin import _json
from tokpin._inputs import add_texts, check_size, id_array, natural
from tokpin._steps import PAUSE, Pin, Plan
from tokpin._texts import as_lists
from tokpin.errors import InvalidChatError
from tokpin.results import ChatCount
from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire

M = TypeVar("M")

_MESSAGES_A_PAUSE = 2048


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
        chat.template_args_json = yield from _as_json(options["template_args"])
    body = {key: value for key, value in options.items() if key in _IN_BODY and value is not None}
    body["messages"], contents = yield from _hollowed(_listed(messages))
    chat.request_json = yield from _as_json(body)
    add_texts(chat.contents, contents)
    check_size(request.ByteSize())
    return (yield from pin.call(method, request))


def _listed(messages: Sequence[M]) -> list[M]:
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Sequence):
        raise InvalidChatError(f"messages must be a list of messages, not {type(messages).__name__}")
    return list(messages)


def _hollowed(messages: list[Any]) -> Plan[tuple[list[Any], list[str]]]:
    """Plain contents travel beside the JSON: escaping them would take as long as counting them."""
    hollow, contents = [], []
    for number, message in enumerate(messages, 1):
        content = message.get("content") if isinstance(message, dict) else None
        contents.append(content if isinstance(content, str) else "")
        hollow.append({**message, "content": ""} if contents[-1] else message)
        if number % _MESSAGES_A_PAUSE == 0:
            yield PAUSE
    return hollow, contents


def _as_json(value: Any) -> Plan[bytes]:
    data, paused_at = bytearray(), 0
    try:
        for piece in _json.pieces(value):
            data += piece
            if len(data) - paused_at >= _json.PIECE_LENGTH:
                paused_at = len(data)
                yield PAUSE
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidChatError(f"the chat request is not JSON: {error}; pass only JSON values") from None
    return bytes(data)
