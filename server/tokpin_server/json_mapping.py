"""Protobuf's JSON mapping, between a JSON body and a serialized message.

Texts and IDs are nearly all of any body, and `json_format` takes about a microsecond for each. So they are copied in
bulk, and it is left the rest.
"""

import functools
import json
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from google.protobuf import json_format
from google.protobuf.message import Message

from tokpin.v1.wire import MAX_BATCH_ITEMS
from tokpin_core.errors import EngineError, InvalidArgumentError, LimitExceededError
from tokpin_core.utf8 import to_str, to_utf8
from tokpin_server.limits import MAX_JSON_BODY_VALUES
from tokpin_server.messages import RAW, has_too_many_values, too_many_items

_LIST_SLICE = 1 << 16
_decode, _encode = msgspec.json.Decoder().decode, msgspec.json.Encoder().encode


def read_object(body: bytes) -> dict[str, Any]:
    if has_too_many_values(body):
        raise LimitExceededError(
            f"A JSON body may hold up to {MAX_JSON_BODY_VALUES:,} values. Send fewer, or use gRPC."
        )
    try:
        value = _decode(body)
    except (ValueError, RecursionError):
        value = _read_slowly(body)
    if not isinstance(value, dict):
        raise InvalidArgumentError('The body must be a JSON object, such as {"tokenizer": "gpt2", "texts": ["Hi"]}.')
    return value


def _read_slowly(body: bytes) -> Any:
    """Takes a byte-order mark and the escape of a lone surrogate, which msgspec refuses, and places any fault."""
    text = to_str(body).removeprefix("\ufeff")
    try:
        return json.loads(text)
    except ValueError as error:
        raise InvalidArgumentError(f"The body is not JSON: {error}.") from None
    except RecursionError:
        raise LimitExceededError("The body is nested too deeply.") from None


def read_request(method: str, body: bytes) -> bytes:
    fields, request = read_object(body), RAW[f"{method}Request"]()
    try:
        _fill(request, fields)
    except EngineError:
        raise
    except Exception as error:  # besides its ParseError, json_format lets many kinds out for odd values
        detail = " ".join(str(error).split()).rstrip(".")
        raise InvalidArgumentError(f"The body does not fit {request.DESCRIPTOR.name}: {detail}.") from None
    return request.SerializeToString()  # type: ignore[no-any-return]


def _fill(request: Any, fields: dict[str, Any]) -> None:
    known = _field_names(request.DESCRIPTOR)
    if "tokenizer" in known and isinstance(fields.get("tokenizer"), str):
        request.tokenizer = fields.pop("tokenizer")
    if "texts" in known:
        request.texts.extend(map(to_utf8, _take_list(fields, "texts", str, "strings")))
    if "sequences" in known:
        for sequence in _take_list(fields, "sequences", dict, 'objects such as {"ids": [1, 2]}'):
            ids = sequence.get("ids")
            plain = isinstance(ids, list) and set(map(type, ids)) == {int}
            added = request.sequences.add(ids=sequence.pop("ids") if plain else ())
            if sequence:
                json_format.ParseDict(sequence, added)
    if isinstance(chat := fields.get("chat"), dict):
        fields["chat"] = {key: _well_formed(value) for key, value in chat.items()}
    if fields:
        json_format.ParseDict(fields, request)


@functools.cache
def _field_names(descriptor: Any) -> frozenset[str]:
    return frozenset(descriptor.fields_by_name)


def _take_list(fields: dict[str, Any], name: str, kind: type, described: str) -> list[Any]:
    items = fields.pop(name, None)
    if items is None:
        return []
    if not isinstance(items, list) or set(map(type, items)) - {kind}:
        raise InvalidArgumentError(f"`{name}` must be a list of {described}.")
    if len(items) > MAX_BATCH_ITEMS:
        raise too_many_items()
    return items


def _well_formed(value: Any) -> Any:
    """A lone surrogate is U+FFFD in a chat as in any text, but `json_format` would refuse it."""
    if isinstance(value, list):
        return [_well_formed(item) if isinstance(item, str) else item for item in value]
    return to_utf8(value).decode() if isinstance(value, str) else value


def write_response(method: str, payload: bytes) -> bytes:
    """Fields that are zero, false or empty are written too, so that no caller has to know the defaults."""
    return _write(RAW[f"{method}Response"].FromString(payload))


def _write(message: Message) -> bytes:
    return _encode({key: plain(getattr(message, name)) for key, name, plain in _writers(message.DESCRIPTOR)})


@functools.cache
def _writers(descriptor: Any) -> list[tuple[str, str, Callable[[Any], Any]]]:
    """Answers hold no enum, float or 64-bit number, which the mapping writes in ways of their own."""

    def writer(field: Any) -> Callable[[Any], Any]:
        empty = getattr(RAW[descriptor.name](), field.name)
        if isinstance(empty, str | int | bytes):
            return type(empty)
        if isinstance(empty, Mapping):
            return lambda pairs: dict(sorted(pairs.items()))
        if isinstance(empty, Message):
            return lambda message: msgspec.Raw(_write(message))
        return (lambda messages: [msgspec.Raw(_write(each)) for each in messages]) if field.message_type else _scalars

    return [(field.json_name, field.name, writer(field)) for field in descriptor.fields]


def _scalars(values: Any) -> Any:
    """A long list is written in slices, so that it never exists as Python numbers all at once."""
    if len(values) <= _LIST_SLICE:
        return values[:]
    slices = (_encode(values[start : start + _LIST_SLICE])[1:-1] for start in range(0, len(values), _LIST_SLICE))
    return msgspec.Raw(b"[%b]" % b",".join(slices))
