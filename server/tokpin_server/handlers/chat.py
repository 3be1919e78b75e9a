"""CountChat, EncodeChat and FitChat. The engine checks the shape of what the JSON holds."""

import json
from typing import Any, cast

from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire
from tokpin_core import chat
from tokpin_core.errors import InvalidChatError, LimitExceededError
from tokpin_core.tokenizer import Tokenizer
from tokpin_server.admission import Steps
from tokpin_server.handlers.common import Answer
from tokpin_server.limits import MAX_JSON_BODY_VALUES, SLICE_BYTES
from tokpin_server.messages import has_too_many_values

_COUNTED_KEYS = ("model", "tools", "tool_choice", "functions", "function_call")


def count_chat(tokenizer: Tokenizer, request: pb.CountChatRequest) -> Steps[Answer]:
    messages, options = yield from _read(request.chat)
    found = chat.count_chat(tokenizer, messages, **options)
    response = pb.CountChatResponse(
        digest=tokenizer.digest, total=found.total, per_message=found.per_message, exact=found.exact
    )
    return response, found.total


def encode_chat(tokenizer: Tokenizer, request: pb.EncodeChatRequest) -> Steps[Answer]:
    messages, options = yield from _read(request.chat)
    ids = chat.encode_chat_array(tokenizer, messages, **options)
    response = pb.EncodeChatResponse(digest=tokenizer.digest)
    wire.pack(response.result, ids)
    return response, len(ids)


def fit_chat(tokenizer: Tokenizer, request: pb.FitChatRequest) -> Steps[Answer]:
    messages, options = yield from _read(request.chat)
    fit = chat.plan_fit(tokenizer, messages, request.max_tokens, **options)
    return pb.FitChatResponse(digest=tokenizer.digest, kept=fit.kept, total=fit.total, exact=fit.exact), fit.total


def _read(given: pb.Chat) -> Steps[tuple[Any, chat.Options]]:
    body = _object(given.request_json, "request_json")
    messages = body.get("messages")
    if given.contents:
        _fill_in(messages, given.contents[:])
    options = cast(chat.Options, {key: body[key] for key in _COUNTED_KEYS if key in body})
    options["add_generation_prompt"] = given.add_generation_prompt or not given.HasField("add_generation_prompt")
    options["continue_final_message"] = given.continue_final_message
    options["parse_special"] = given.parse_special
    options["template_name"] = given.template_name or None
    if given.template_args_json:
        options["template_args"] = _object(given.template_args_json, "template_args_json")
    if len(given.request_json) > SLICE_BYTES:
        yield
    return messages, options


def _object(text: str, field: str) -> dict[str, Any]:
    if has_too_many_values(text.encode()):
        raise LimitExceededError(f"`{field}` may hold up to {MAX_JSON_BODY_VALUES:,} values. Send a smaller chat.")
    try:
        value = json.loads(text)  # it takes the escape of a lone surrogate, which faster parsers refuse
    except ValueError as error:
        raise InvalidChatError(f"`{field}` is not JSON: {error}.") from None
    except RecursionError:
        raise LimitExceededError(f"`{field}` is nested too deeply.") from None
    if not isinstance(value, dict):
        raise InvalidChatError(f"`{field}` must be a JSON object, not a {type(value).__name__}.")
    return value


def _fill_in(messages: Any, contents: list[str]) -> None:
    if not isinstance(messages, list) or len(messages) != len(contents):
        raise InvalidChatError("`contents` must be empty, or have one entry for each of `messages`.")
    for message, content in zip(messages, contents, strict=True):
        if content and isinstance(message, dict):
            message["content"] = content
