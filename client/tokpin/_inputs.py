"""Brings what callers pass into the forms that the wire takes."""

from __future__ import annotations

import operator
import re
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from tokpin.errors import InvalidArgumentError, InvalidTextError, LimitExceededError, UnknownIdError
from tokpin.v1 import wire

T = TypeVar("T")

Text = str | bytes | bytearray | memoryview
"""A str, or UTF-8."""
Ids = Iterable[int]

_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")


def checked_text(text: Text) -> str | bytes:
    """`text` in a form whose length is its size, and that cannot change while it waits to be sent."""
    if isinstance(text, str | bytes):
        return text
    if isinstance(text, bytearray | memoryview):
        return bytes(text)
    raise TypeError(f"a text is a str or UTF-8 bytes, not {type(text).__name__}")


def checked_batch(items: Iterable[T]) -> Iterable[T]:
    if isinstance(items, Text):
        raise TypeError("a batch is a list of items; put a single text in a list")
    return items


def as_str(text: Text) -> str:
    if isinstance(text, str):
        return text
    try:
        return checked_text(text).decode()  # type: ignore[union-attr]
    except UnicodeDecodeError as error:
        raise InvalidTextError(f"the text is not UTF-8 at byte {error.start}; decode it first") from None


def as_utf8(text: str) -> bytes:
    """As in tiktoken, a surrogate pair becomes its character and a lone surrogate becomes U+FFFD."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace").encode()


def add_texts(field: Any, texts: Sequence[str | bytes]) -> None:
    """Fills a repeated string field. Protobuf is shown only valid text, since its version 4 mishandles the rest."""
    field.extend([text if text.isascii() else _valid_utf8(text, index) for index, text in enumerate(texts)])


def _valid_utf8(text: str | bytes, index: int) -> bytes:
    if isinstance(text, str):
        return as_utf8(text)
    try:
        as_str(text)
    except InvalidTextError as error:
        error.index = index
        raise
    return text


def check_size(size: int) -> None:
    """Refuses a request that the server would, without sending it. The margin is for the other fields."""
    if size > wire.MAX_MESSAGE_BYTES - 1024:
        raise LimitExceededError(f"the request is over {wire.MAX_MESSAGE_BYTES >> 20} MiB; send it in sections")


def str_positions(text: Text) -> Callable[[int], int] | None:
    """For a str with surrogates, which the server never sees, maps the server's code points to its indexes."""
    if not isinstance(text, str) or text.isascii():
        return None
    try:
        text.encode()
    except UnicodeEncodeError:
        pairs = [match.start() - earlier for earlier, match in enumerate(_SURROGATE_PAIR.finditer(text))]
        return lambda position: position + bisect_left(pairs, position)
    return None


def as_ids(ids: Ids) -> array[int]:
    """A uint32 copy of `ids`. From a buffer of uint32, that is one block copy."""
    if isinstance(ids, Text) and not isinstance(ids, memoryview):
        raise TypeError(f"IDs are a sequence of integers, not {type(ids).__name__}")
    if hasattr(ids, "tolist"):
        try:
            view = memoryview(ids)  # type: ignore[arg-type]
        except (TypeError, ValueError):
            view = None  # A tensor or a table column: only a list will do.
        if view is not None and view.format == "I" and view.ndim == 1 and view.c_contiguous:
            return id_array(view.cast("B"))
        ids = ids.tolist()
    values = ids if isinstance(ids, list) else list(ids)
    try:
        return array("I", values)
    except OverflowError:
        unknown = next(value for value in values if not 0 <= value < 1 << 32)
        raise UnknownIdError(f"ID {unknown} is not in the vocabulary; check which tokenizer made it") from None


def id_array(data: bytes | memoryview) -> array[int]:
    ids = array("I")
    ids.frombytes(data)
    return ids


def natural(name: str, value: int) -> int:
    if not 0 <= operator.index(value) < 1 << 64:
        raise InvalidArgumentError(f"{name} must be between 0 and 2**64 - 1, not {value}")
    return operator.index(value)


def choice(name: str, value: str, choices: Mapping[str, T]) -> T:
    if value not in choices:
        raise InvalidArgumentError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return choices[value]
