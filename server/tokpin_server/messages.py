"""Parses requests without decoding their texts.

The engine reads UTF-8, and checks it itself with a better message than protobuf's. So the server parses with a copy of
the contract in which `texts` are bytes. In the same copy, a batch inside a stream's message stays serialized.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1.wire import MAX_BATCH_ITEMS
from tokpin_core.chat.limits import MAX_MESSAGES
from tokpin_core.errors import InvalidArgumentError, LimitExceededError
from tokpin_server.limits import LARGE_BYTES, MAX_JSON_BODY_VALUES

_OTHER_FIELDS = 32
_FIXED_SIZES = {1: 8, 5: 4}


def _raw_classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb)
    for message in file.message_type:
        for field in message.field:
            if field.name in ("request", "response") or (field.name == "texts" and message.name.endswith("Request")):
                field.type = field.TYPE_BYTES
                field.ClearField("type_name")
    described = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    return {name: message_factory.GetMessageClass(each) for name, each in described.message_types_by_name.items()}


RAW = _raw_classes()
"""Message classes by name."""


def parse(kind: Any, payload: bytes) -> Any:
    if len(payload) > LARGE_BYTES:
        _check_items(kind, payload)
    try:
        return kind.FromString(payload)
    except DecodeError:
        raise InvalidArgumentError(
            f"The request is not a {kind.DESCRIPTOR.name}, or one of its strings is not UTF-8."
        ) from None


def too_many_items() -> LimitExceededError:
    return LimitExceededError(f"A batch may hold up to {MAX_BATCH_ITEMS:,} items. Send the rest in another request.")


def has_too_many_values(json: bytes) -> bool:
    """Without parsing: by the strings, and by the commas and opening brackets outside them."""
    if len(json) <= MAX_JSON_BODY_VALUES:
        return False
    parts = json.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 2 * MAX_JSON_BODY_VALUES)
    outside = b"".join(parts[::2])
    return max(len(parts) // 2 + 1, sum(map(outside.count, b",[{"))) > MAX_JSON_BODY_VALUES


def _check_items(kind: Any, payload: bytes) -> None:
    """Millions of empty items would take gigabytes to parse."""
    chat = kind.DESCRIPTOR.fields_by_name.get("chat")
    if chat is None:
        if _has_more_fields(payload, MAX_BATCH_ITEMS + _OTHER_FIELDS):
            raise too_many_items()
    elif _has_more_fields(payload, MAX_MESSAGES + _OTHER_FIELDS, chat.number):
        raise LimitExceededError(f"A chat may hold up to {MAX_MESSAGES:,} messages. Send fewer.")


def _has_more_fields(payload: bytes, most: int, nested: int | None = None) -> bool:
    """The fields of the message that has the number `nested` count too."""
    position = nested_end = 0
    for _ in range(most):
        if position >= len(payload):
            return False
        tag, position = _varint(payload, position)
        if tag & 7 in (0, 2):
            value, position = _varint(payload, position)
            if tag & 7 == 2 and tag >> 3 == nested and position > nested_end:
                nested_end = position + value
            elif tag & 7 == 2:
                position += value
        else:
            position += _FIXED_SIZES.get(tag & 7, 0)
    return position < len(payload)


def _varint(payload: bytes, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(payload[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    return 0, len(payload)  # malformed, which the parser will say
