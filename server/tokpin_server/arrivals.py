"""Bounds the memory in gRPC requests that are still arriving, which admission cannot see.

gRPC gathers a whole message before it tells its size, and Python cannot give it a quota. So the worker's resident
memory stands in for the size: while that is too high, calls that are slow to arrive are refused. A small request is
in at once, and many slow callers are no trouble while there is room.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import psutil

from tokpin_server.errors import OverloadedError
from tokpin_server.tasks import uncancelled

T = TypeVar("T")

SPARED = 4
"""This many at a time are never refused, so that some get through however large a burst is."""
_SWEEP_SECONDS, _SLOW_SWEEPS = 0.01, 5
"""Slowness is counted in sweeps, so that a stall of the event loop makes no request slow."""


class Arrivals:
    """`allowance()` is how far the worker's memory may be above what it started with."""

    def __init__(self, allowance: Callable[[], int]) -> None:
        self._process = psutil.Process()
        self._at_start, self._allowance = self._resident(), allowance
        self._spared = self._sweeps = 0
        self._waiting: dict[asyncio.Timeout, int] = {}
        self._next_sweep: asyncio.TimerHandle | None = None

    async def receive(self, read: Callable[[], Awaitable[T]]) -> T:
        """Reads a call's first message. Nothing has been done for the call, so it is safe to send again."""
        if self._spared < SPARED:
            self._spared += 1
            try:
                return await read()
            finally:
                self._spared -= 1
        refusal = asyncio.timeout(None)
        try:
            async with refusal:
                self._waiting[refusal] = self._sweeps
                self._keep_sweeping()
                return await uncancelled(read())
        except TimeoutError:
            raise OverloadedError("The server has no room for more large requests. Try again shortly.") from None
        finally:
            self._waiting.pop(refusal, None)

    def _sweep(self) -> None:
        self._sweeps += 1
        if self._resident() > self._at_start + self._allowance():
            for refusal in [each for each, began in self._waiting.items() if self._sweeps - began >= _SLOW_SWEEPS]:
                del self._waiting[refusal]
                refusal.reschedule(0)
        self._next_sweep = None
        self._keep_sweeping()

    def _keep_sweeping(self) -> None:
        if self._waiting and not self._next_sweep:
            self._next_sweep = asyncio.get_running_loop().call_later(_SWEEP_SECONDS, self._sweep)

    def _resident(self) -> int:
        return self._process.memory_info().rss
