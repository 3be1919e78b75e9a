"""A chat request in OpenAI's shape, checked once for every use."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, TypeVar

import msgspec
from msgspec import UNSET, Struct

from tokpin_core.chat.limits import MAX_MESSAGES
from tokpin_core.errors import InvalidChatError, LimitExceededError

T = TypeVar("T")
Json = dict[str, Any]

SYSTEM_ROLES = ("system", "developer")
RESULT_ROLES = ("tool", "function", "ipython", "observation")
TOO_DEEP = "The request is nested too deeply, or holds itself. Flatten it."


class Options(TypedDict, total=False):
    """The keyword arguments of every chat function. `Settings` has their defaults."""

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


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    model: str | None = None
    tools: list[Json] | None = None
    tool_choice: str | Json | None = None
    functions: list[Json] | None = None
    function_call: str | Json | None = None
    add_generation_prompt: bool = True
    continue_final_message: bool = False
    template_name: str | None = None
    template_args: Json | None = None
    parse_special: bool = False


class Function(Struct):
    name: str
    arguments: Any = None
    """JSON text in OpenAI's shape, and an object in the shape that transformers documents."""


class ToolCall(Struct):
    id: str | None = None
    function: Function | None = None


class Message(Struct):
    role: str
    content: Any = UNSET
    name: str | None = None
    refusal: str | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None
    function_call: Function | None = None
    audio: Any = None


class Request(Struct, frozen=True):
    messages: list[Message]
    originals: list[Json]
    """The same messages as plain data with all their keys, which is what a template gets."""
    settings: Settings


def read(messages: Sequence[Any], options: Options) -> Request:
    originals = _plain(messages)
    if isinstance(originals, list | tuple) and len(originals) > MAX_MESSAGES:
        raise LimitExceededError(f"The request has {len(originals):,} messages; the limit is {MAX_MESSAGES:,}.")
    checked = convert(originals, list[Message], "messages")
    if not checked:
        raise InvalidChatError("The request has no messages. Give at least one.")
    for index, message in enumerate(checked):
        if type(message.content) is not str or message.audio is not None:
            _check_content(message, f"messages[{index}]")
    return Request(checked, originals, convert(_plain(options), Settings, "options"))


def convert(value: object, shape: type[T], where: str) -> T:
    """`value` as `shape`, or an error that says where they differ."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        raise InvalidChatError(f"{where}{path.rstrip('`')} is not in OpenAI's chat shape: {problem}.") from None
    except UnicodeEncodeError:
        raise InvalidChatError(f"{where} is not in OpenAI's chat shape: a lone surrogate is out of place.") from None


def text_of_parts(content: object) -> list[str] | None:
    """The texts in a list of text parts. None for any other content."""
    if not isinstance(content, list | tuple):
        return None
    texts = [part.get("text") for part in content if isinstance(part, dict) and part.get("type") == "text"]
    strings = [text for text in texts if isinstance(text, str)]
    return strings if len(strings) == len(content) else None


def json_text(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False)
    except RecursionError:
        raise LimitExceededError(TOO_DEEP) from None


def uncountable(where: str, why: str) -> InvalidChatError:
    return InvalidChatError(f"{where} cannot be counted: {why}. Leave it out, and add its cost to the count yourself.")


def _check_content(message: Message, where: str) -> None:
    if message.audio is not None:
        raise uncountable(f"{where}.audio", "no rule gives the tokens of audio")
    if message.content is UNSET:
        # Most likely the text is under another key, and would count as nothing.
        if message.role != "assistant":
            raise InvalidChatError(f'{where} has no "content". Give a string, a list of parts or null.')
        message.content = None


def _plain(value: object) -> Any:
    """JSON's types only, so that no object of the caller's reaches a template."""
    try:
        return msgspec.to_builtins(value, enc_hook=_unwrap)
    except RecursionError:
        raise LimitExceededError(TOO_DEEP) from None
    except TypeError as error:
        raise InvalidChatError(f"The request is not made of JSON's types: {error}.") from None


def _unwrap(value: object) -> object:
    if hasattr(value, "model_dump"):  # The OpenAI SDK's replies are appended to conversations as they are.
        return value.model_dump()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str):
        return str.__str__(value)
    raise TypeError(f"it holds a {type(value).__name__}")
