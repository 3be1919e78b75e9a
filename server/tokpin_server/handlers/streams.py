"""EncodeStream, CountStream and DecodeStream: one document, in parts.

A handler goes on only as its answers are taken, so a slow reader holds back the writer.
"""

import functools
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire
from tokpin_core.kernels.memory import U32
from tokpin_core.runtime.streams import Encoder
from tokpin_server.admission import Ticket
from tokpin_server.errors import StreamIncompleteError
from tokpin_server.handlers.common import id_slices, ids_of, limit_of, specials, text_slices
from tokpin_server.limits import INLINE_BYTES
from tokpin_server.metrics import Meter
from tokpin_server.registry import Registry

T = TypeVar("T")

_IDS_A_MESSAGE = 1 << 19
"""Half of the 4 MiB that clients take by default."""


@dataclass(frozen=True)
class Stream:
    """What the handler of a stream is given."""

    requests: AsyncIterator[Any]
    registry: Registry
    ticket: Ticket
    meter: Meter

    async def first(self) -> Any:
        if (request := await anext(self.requests, None)) is None:
            raise _cut_short()
        return request

    async def until_last(self, first: Any) -> AsyncIterator[Any]:
        # To a server, a cancelled stream can look like one that ended well.
        yield first
        if first.last:
            return
        async for request in self.requests:
            yield request
            if request.last:
                return
        raise _cut_short()

    async def run(self, size: int, work: Callable[[], T]) -> T:
        return work() if size <= INLINE_BYTES else await self.ticket.run(work)


def _cut_short() -> StreamIncompleteError:
    return StreamIncompleteError("The stream ended before a message with `last` set, so it has no result.")


class _Document:
    """Feeds an encoder, and pays for the text that it holds back: a long run is all encoded when it ends."""

    def __init__(self, stream: Stream, encoder: Encoder) -> None:
        self._stream, self._encoder = stream, encoder

    async def blocks(self, first: Any, limit: int | None = None) -> AsyncIterator[U32]:
        async for request in self._stream.until_last(first):
            data = request.data
            self._stream.ticket.hold(self._encoder.held_bytes + len(data))
            for part in text_slices(data, limit):
                yield await self._push(len(part), functools.partial(self._encoder.feed, part))
            self._stream.ticket.keep(self._encoder.held_bytes)

    async def finish(self) -> U32:
        return await self._push(0, self._encoder.finish)

    async def _push(self, size: int, work: Callable[[], U32]) -> U32:
        before = self._encoder.total
        ids = await self._stream.run(self._encoder.held_bytes + size, work)
        self._stream.meter.worked(size, self._encoder.total - before)
        return ids


async def encode_stream(stream: Stream) -> AsyncGenerator[pb.EncodeStreamResponse, None]:
    def response(ids: U32, last: bool = False) -> pb.EncodeStreamResponse:
        message = pb.EncodeStreamResponse(digest=tokenizer.digest, last=last)
        wire.pack(message.result, ids)
        return message

    first = await stream.first()
    tokenizer = await stream.registry.get(first.tokenizer)
    document = _Document(stream, tokenizer.encoder(**specials(first)))
    async for ids in document.blocks(first):
        for block in id_slices(ids, _IDS_A_MESSAGE):
            yield response(block)
    *blocks, final = [*id_slices(ids := await document.finish(), _IDS_A_MESSAGE)] or [ids]
    for block in blocks:
        yield response(block)
    yield response(final, last=True)


async def count_stream(stream: Stream) -> AsyncGenerator[pb.CountStreamResponse, None]:
    first = await stream.first()
    tokenizer, limit = await stream.registry.get(first.tokenizer), limit_of(first)
    counter = tokenizer.counter(**specials(first))
    document = _Document(stream, counter)
    async for _ in document.blocks(first, limit):
        if limit is not None and counter.at_least > limit:
            yield pb.CountStreamResponse(digest=tokenizer.digest, count=counter.at_least)
            return
    await document.finish()
    yield pb.CountStreamResponse(digest=tokenizer.digest, count=counter.total)


async def decode_stream(stream: Stream) -> AsyncGenerator[pb.DecodeStreamResponse, None]:
    first = await stream.first()
    tokenizer = await stream.registry.get(first.tokenizer)
    decoder = tokenizer.decoder(skip_special_tokens=first.skip_special_tokens)
    async for request in stream.until_last(first):
        ids = ids_of(request.sequence)
        stream.ticket.hold(ids.nbytes)
        for block in id_slices(ids):
            text = await stream.run(block.nbytes, functools.partial(decoder.feed, block))
            stream.meter.worked(block.nbytes, len(block))
            if text:
                yield pb.DecodeStreamResponse(digest=tokenizer.digest, text=text)
        stream.ticket.release()
    yield pb.DecodeStreamResponse(digest=tokenizer.digest, text=decoder.finish(), last=True)
