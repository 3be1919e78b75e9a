"""What the handlers share: their options, and working through a batch in slices."""

from collections.abc import Callable, Iterator, Sequence, Sized
from typing import Any, TypedDict, TypeVar

import numpy as np
from google.protobuf.message import Message

from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire
from tokpin_core.errors import BudgetTooSmallError, InvalidTextError, LimitExceededError, UnknownIdError
from tokpin_core.kernels.memory import U32
from tokpin_core.tokenizer import Tokenizer
from tokpin_server.admission import Steps
from tokpin_server.errors import ItemError
from tokpin_server.limits import SLICE_BYTES

T = TypeVar("T")
Item = TypeVar("Item", bound=Sized)

Answer = tuple[Message, int]
"""A response, and the number of tokens that went into it."""

ITEM_ERRORS = (InvalidTextError, UnknownIdError, BudgetTooSmallError, LimitExceededError)
"""Errors that one item causes, rather than the options of its request."""

ITEM_BYTES = 256
"""Handling an item at all takes about as long as this much text."""


class Specials(TypedDict):
    add_special_tokens: bool
    parse_special: bool


def specials(request: Any) -> Specials:
    add = request.add_special_tokens or not request.HasField("add_special_tokens")
    return {"add_special_tokens": add, "parse_special": request.parse_special}


def limit_of(request: pb.CountRequest | pb.CountStreamRequest) -> int | None:
    return request.limit if request.HasField("limit") else None


def ids_of(sequence: pb.TokenIds) -> U32:
    return np.frombuffer(wire.unpack(sequence), np.uint32).copy()  # the copy is aligned


def text_slices(text: bytes, limit: int | None = None) -> Iterator[bytes]:
    """With a limit on the count, slices small enough that little is done past it."""
    size = SLICE_BYTES if limit is None else min(SLICE_BYTES, 2 * limit + 4096)
    return (text[start : start + size] for start in range(0, len(text), size))


def id_slices(ids: U32, size: int = SLICE_BYTES // 8) -> Iterator[U32]:
    """By default, about as many as decode to a slice of text."""
    return (ids[start : start + size] for start in range(0, len(ids), size))


def count_in_slices(tokenizer: Tokenizer, options: Specials, limit: int | None, text: bytes) -> Steps[int]:
    counter = tokenizer.counter(**options)
    for part in text_slices(text, limit):
        counter.feed(part)
        if limit is not None and counter.at_least > limit:
            return counter.at_least
        yield
    counter.finish()
    return counter.total


def one_by_one(items: Sequence[Item], work: Callable[[Item], Steps[T]]) -> Steps[list[T]]:
    """To the steps of each item's own work, it adds one after each slice of items."""
    results, done = [], 0
    for index, item in enumerate(items):
        if done > SLICE_BYTES:
            done = 0
            yield
        try:
            results.append((yield from work(item)))
        except ITEM_ERRORS as error:
            raise ItemError(index, error) from None
        done += len(item) + ITEM_BYTES
    return results


def in_groups(
    texts: list[bytes], short: Callable[[list[bytes]], list[T]], long: Callable[[bytes], Steps[T]]
) -> Steps[list[T]]:
    """Gives `short` about a slice of texts at a time, and `long` each text that is more than a slice."""
    results: list[T] = []
    for group in _groups(texts):
        if results:
            yield
        try:
            results += [(yield from long(group[0]))] if len(group[0]) > SLICE_BYTES else short(group)
        except ITEM_ERRORS as error:
            raise _blamed(error, len(results), group, short) from None
    return results


def _groups(texts: list[bytes]) -> Iterator[list[bytes]]:
    start = size = 0
    for index, length in enumerate(map(len, texts)):
        size += length + ITEM_BYTES
        if size > SLICE_BYTES and index > start:
            yield texts[start:index]
            start, size = index, length + ITEM_BYTES
    if texts:
        yield texts[start:]


def _blamed(error: Any, first: int, group: list[bytes], short: Callable[[list[bytes]], object]) -> ItemError:
    for index, text in enumerate(group if len(group) > 1 else (), first):
        try:
            short([text])
        except ITEM_ERRORS as own_error:
            return ItemError(index, own_error)
    return ItemError(first, error)
