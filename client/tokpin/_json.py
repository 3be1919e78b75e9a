"""JSON in pieces, so that an event loop can run between them. A thread would not help: the encoder holds the GIL."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from tokpin._inputs import as_utf8

PIECE_LENGTH = 128 << 10
_ITEMS_A_PIECE = 32


def _plain(value: Any) -> Any:
    """The replies of OpenAI's SDK are pydantic objects, which users append to their messages as they are."""
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds a {type(value).__name__}")


_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain)


def pieces(value: Any) -> Iterator[bytes]:
    """Compact JSON as UTF-8. Raises what `json.dumps` does, or RecursionError for a value that holds itself."""
    if isinstance(value, list) and value:
        yield from _list(value)
    elif isinstance(value, dict) and _is_long(value):
        for index, (key, item) in enumerate(value.items()):
            yield (b"," if index else b"{") + _whole({key: 0})[1:-2]
            yield from pieces(item)
        yield b"}"
    elif isinstance(value, str) and len(value) > PIECE_LENGTH:
        yield from _string(value)
    else:
        yield _whole(value)


def _list(items: list[Any]) -> Iterator[bytes]:
    for start in range(0, len(items), _ITEMS_A_PIECE):
        group = items[start : start + _ITEMS_A_PIECE]
        if _is_long(group):
            for index, item in enumerate(group, start):
                yield b"," if index else b"["
                yield from pieces(item)
        else:
            yield (b"," if start else b"[") + _whole(group)[1:-1]
    yield b"]"


def _string(text: str) -> Iterator[bytes]:
    yield b'"'
    start = 0
    while start < len(text):
        end = start + PIECE_LENGTH
        end += "\udc00" <= text[end : end + 1] <= "\udfff"  # A surrogate pair stays together.
        yield _whole(text[start:end])[1:-1]
        start = end
    yield b'"'


def _whole(value: Any) -> bytes:
    return as_utf8(_encoder.encode(value))


def _is_long(container: dict[Any, Any] | list[Any]) -> bool:
    """Whether it is more than a piece. It stops looking once it knows."""
    room, waiting = PIECE_LENGTH, [container]
    while waiting and room >= 0:
        nested = waiting.pop()
        room -= 256 * len(nested)  # Encoding an item at all takes about as long as so many characters do.
        for item in (nested.values() if isinstance(nested, dict) else nested) if room >= 0 else ():
            if isinstance(item, str):
                room -= len(item)
            elif isinstance(item, (dict, list)):
                waiting.append(item)
    return room < 0
