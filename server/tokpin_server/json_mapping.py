"""Protobuf's JSON mapping, between a JSON body and a serialized message.

Texts and IDs are nearly all of any body, and `json_format` takes about a microsecond for each. So they are copied in
bulk, and it is left the rest.
"""

import json
from collections.abc import Mapping
from typing import Any

import msgspec
from google.protobuf import json_format
from google.protobuf.message import Message

from tokpin.v1.wire import MAX_BATCH_ITEMS
from tokpin_core.errors import EngineError, InvalidArgumentError, LimitExceededError
from tokpin_core.utf8 import to_str, to_utf8
from tokpin_server.messages import RAW, too_many_items

MAX_VALUES = 1 << 21
"""In one body. Once parsed, a number or a list takes ten times the room of its text, or more."""

_LIST_SLICE = 1 << 16
_encode = msgspec.json.Encoder().encode


def read_object(body: bytes) -> dict[str, Any]:
    text = to_str(body).removeprefix("\ufeff")
    if len(text) > MAX_VALUES and _count_values(text) > MAX_VALUES:
        raise LimitExceededError(f"A JSON body may hold up to {MAX_VALUES:,} values. Send fewer, or use gRPC.")
    try:
        value = json.loads(text)  # it takes the escape of a lone surrogate, which faster parsers refuse
    except ValueError as error:
        raise InvalidArgumentError(f"The body is not JSON: {error}.") from None
    except RecursionError:
        raise LimitExceededError("The body is nested too deeply.") from None
    if not isinstance(value, dict):
        raise InvalidArgumentError('The body must be a JSON object, such as {"tokenizer": "gpt2", "texts": ["Hi"]}.')
    return value


def _count_values(text: str) -> int:
    """An upper bound, without parsing: the commas and opening brackets outside strings."""
    parts = text.replace("\\\\", "").replace('\\"', "").split('"', 2 * MAX_VALUES)
    outside = "".join(parts[::2])
    return max(len(parts) // 2 + 1, sum(map(outside.count, ",[{")))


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
    known = request.DESCRIPTOR.fields_by_name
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
    return _encode({field.json_name: _value(getattr(message, field.name)) for field in message.DESCRIPTOR.fields})


def _value(value: Any) -> Any:
    """Answers hold no enum, float or 64-bit number, which the mapping writes in ways of their own."""
    if isinstance(value, str | int | bytes):
        return value
    if isinstance(value, Message):
        return msgspec.Raw(_write(value))
    if isinstance(value, Mapping):
        return dict(sorted(value.items()))
    if value and isinstance(value[0], Message):
        return [msgspec.Raw(_write(item)) for item in value]
    if len(value) <= _LIST_SLICE:
        return value[:]
    slices = (_encode(value[start : start + _LIST_SLICE])[1:-1] for start in range(0, len(value), _LIST_SLICE))
    return msgspec.Raw(b"[%b]" % b",".join(slices))
