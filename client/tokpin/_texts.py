"""The plans for encode, count and decode: batches split to fit a message, and streams for what is larger."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from functools import partial
from typing import Any, TypeVar

from tokpin._inputs import Ids, Text, add_texts, as_ids, check_size, checked_batch, checked_text, id_array, natural
from tokpin._steps import PAUSE, Pin, Plan, Replay, Together
from tokpin._streams import CountStream, DecodeStream, EncodeStream
from tokpin.errors import InvalidTextError, TokpinError, UnknownIdError
from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire

T = TypeVar("T")
Item = TypeVar("Item", bound=Sized)

# Sizes are lengths: characters, bytes or IDs, none of which takes more than four bytes on the wire.
BATCH_LENGTH = 512 << 10
BATCH_ITEMS = 4096
STREAM_LENGTH = 2 << 20
"""A longer item goes as a stream, which holds less in memory and lets both ends work at once."""

_LIST_SLICE = 64 << 10
"""IDs to turn into Python integers between two pauses."""


def encode_arrays(pin: Pin, add: bool, parse: bool, texts: Iterable[Text]) -> Plan[list[array[int]]]:
    def send(batch: Sequence[str | bytes]) -> Plan[list[array[int]]]:
        if len(batch[0]) > STREAM_LENGTH:
            ids = array("I")
            for block in (yield Replay(partial(EncodeStream, pin, add, parse), batch[0])):
                ids += block
                yield PAUSE
            return [ids]
        request = pb.EncodeRequest(add_special_tokens=add, parse_special=parse)
        add_texts(request.texts, batch)
        response = yield from pin.call("Encode", request)
        return [id_array(wire.unpack(result)) for result in response.results]

    return (yield from _batched(send, map(checked_text, checked_batch(texts))))


def encode_lists(pin: Pin, add: bool, parse: bool, texts: Iterable[Text]) -> Plan[list[list[int]]]:
    return (yield from as_lists((yield from encode_arrays(pin, add, parse, texts))))


def as_lists(arrays: list[array[int]]) -> Plan[list[list[int]]]:
    lists: list[list[int]] = []
    since_pause = 0
    for ids in arrays:
        lists.append(ids[:_LIST_SLICE].tolist())
        for start in range(_LIST_SLICE, len(ids), _LIST_SLICE):
            yield PAUSE
            lists[-1] += ids[start : start + _LIST_SLICE].tolist()
        since_pause += len(ids)
        if since_pause > _LIST_SLICE:
            since_pause = 0
            yield PAUSE
    return lists


def sample(pin: Pin, add: bool, parse: bool, text: Text, alpha: float, seed: int) -> Plan[list[int]]:
    sampling = pb.Sampling(alpha=alpha, seed=natural("seed", seed))
    request = pb.EncodeRequest(add_special_tokens=add, parse_special=parse, sampling=sampling)
    result = yield from call_with_text(pin, "Encode", request, text)
    return (yield from as_lists([id_array(wire.unpack(result))]))[0]


def count(pin: Pin, add: bool, parse: bool, limit: int | None, texts: Iterable[Text]) -> Plan[list[int]]:
    limit = checked_limit(limit)

    def send(batch: Sequence[str | bytes]) -> Plan[list[int]]:
        if len(batch[0]) > STREAM_LENGTH:
            totals: list[int] = yield Replay(partial(CountStream, pin, add, parse, limit), batch[0])
            return totals
        request = pb.CountRequest(add_special_tokens=add, parse_special=parse, limit=limit)
        add_texts(request.texts, batch)
        return list((yield from pin.call("Count", request)).counts)

    return (yield from _batched(send, map(checked_text, checked_batch(texts))))


def checked_limit(limit: int | None) -> int | None:
    return None if limit is None else natural("limit", limit)


def decode(pin: Pin, skip: bool, as_bytes: bool, sequences: Iterable[Ids]) -> Plan[list[Any]]:
    def send(batch: Sequence[array[int]]) -> Plan[list[Any]]:
        if len(batch[0]) > STREAM_LENGTH and not as_bytes:
            return ["".join((yield Replay(partial(DecodeStream, pin, skip), batch[0])))]
        check_size(4 * len(batch[0]))
        request = pb.DecodeRequest(skip_special_tokens=skip, as_bytes=as_bytes)
        for ids in batch:
            wire.pack(request.sequences.add(), ids)
        response = yield from pin.call("Decode", request)
        return list(response.data if as_bytes else response.texts)

    return (yield from _batched(send, map(as_ids, checked_batch(sequences))))


def only(plan: Plan[list[T]]) -> Plan[T]:
    """The result of a batch of one, for a caller who gave no batch."""
    try:
        return (yield from plan)[0]
    except TokpinError as error:
        error.index = None
        raise


def call_with_text(pin: Pin, method: str, request: Any, text: Text) -> Plan[Any]:
    """The one result of a call that has no streamed form."""

    def send() -> Plan[list[Any]]:
        whole = checked_text(text)
        check_size(len(whole))
        add_texts(request.texts, [whole])
        if 4 * len(whole) > wire.MAX_MESSAGE_BYTES // 2:
            check_size(request.ByteSize())
        return list((yield from pin.call(method, request)).results)

    return only(send())


def _batched(send: Callable[[Sequence[Item]], Plan[list[T]]], items: Iterable[Item]) -> Plan[list[T]]:
    plans = []
    start = 0
    for batch in _batches(items):
        if start:
            yield PAUSE
        plans.append(_numbered(send(batch), start, len(batch)))
        start += len(batch)
    if len(plans) == 1:
        return (yield from plans[0])
    return [result for results in (yield Together(plans)) for result in results]


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    """An item that is over the size of a batch has one to itself."""
    batch: list[Item] = []
    length = 0
    for item in items:
        length += len(item)
        if batch and (length > BATCH_LENGTH or len(batch) == BATCH_ITEMS):
            yield batch
            batch, length = [], len(item)
        batch.append(item)
    if batch:
        yield batch


def _numbered(plan: Plan[list[T]], start: int, size: int) -> Plan[list[T]]:
    """Runs the plan for `size` items of the caller's batch, and gives its errors their place in that batch."""
    try:
        results = yield from plan
    except TokpinError as error:
        if error.index is not None:
            error.index += start
        elif size == 1 and isinstance(error, InvalidTextError | UnknownIdError):
            error.index = start  # A stream knows nothing of batches.
        raise
    if len(results) != size:
        raise TokpinError(f"sent {size} items, but {len(results)} came back; check what is listening at this address")
    return results
