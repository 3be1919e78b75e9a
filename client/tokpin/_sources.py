"""The parts of a stream's input: one text, an iterable, an async iterable or an open file."""

import asyncio
import inspect
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from typing import Any, Protocol

from tokpin._inputs import Text
from tokpin._streams import END, MESSAGE_BYTES


class Readable(Protocol):
    def read(self, size: int, /) -> Any: ...


Parts = Text | Iterable[Text] | Readable
AsyncParts = Parts | AsyncIterable[Text]


def _reader(source: Any) -> Any:
    """A file is read in blocks, since its lines have no bound. `read1` does not wait for a pipe to fill one."""
    return getattr(source, "read1", None) or getattr(source, "read", None)


def parts(source: Any, nested: bool = False) -> Iterator[Any]:
    if nested:
        for document in source:
            yield from parts(document)
            yield END
    elif isinstance(source, Text):
        yield source
    elif read := _reader(source):
        while part := read(MESSAGE_BYTES):
            yield part
    else:
        yield from source


async def async_parts(source: Any, nested: bool = False) -> AsyncIterator[Any]:
    if nested:
        async for document in _items(source):
            async for part in async_parts(document):
                yield part
            yield END
    elif read := _reader(source):
        while part := await _read_off_loop(read):
            yield part
    else:
        async for part in _items([source] if isinstance(source, Text) else source):
            yield part


async def _items(source: Any) -> AsyncIterator[Any]:
    if hasattr(source, "__aiter__"):
        async for item in source:
            yield item
    else:
        for item in source:
            yield item


async def _read_off_loop(read: Any) -> Any:
    if inspect.iscoroutinefunction(read):
        return await read(MESSAGE_BYTES)
    return await asyncio.to_thread(read, MESSAGE_BYTES)
