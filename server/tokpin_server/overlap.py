"""Lets a stream read its next message, and write its last answer, while a thread works on the one between.

Each side runs one message apart and no more, so back-pressure holds.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

from tokpin_server.tasks import started


class Overlap:
    def __init__(self, payloads: AsyncIterator[bytes], send: Callable[[bytes], Awaitable[None]]) -> None:
        self._payloads, self._send = payloads, send
        self._reading = self._read()
        self._writing: asyncio.Future[None] | None = None

    async def payloads(self) -> AsyncIterator[bytes]:
        while (payload := await self._reading) is not None:
            self._reading = self._read()
            yield payload

    async def send(self, payload: bytes) -> None:
        await self._flush()
        self._writing = started(self._send(payload))

    async def __aenter__(self) -> "Overlap":
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._reading.cancel()
        if kind is None:
            await self._flush()
        elif issubclass(kind, Exception):
            with contextlib.suppress(Exception):  # the first error is the one to report
                await self._flush()
        elif self._writing:
            self._writing.cancel()

    def _read(self) -> "asyncio.Future[bytes | None]":
        return started(anext(self._payloads, None))

    async def _flush(self) -> None:
        if self._writing:
            await self._writing
