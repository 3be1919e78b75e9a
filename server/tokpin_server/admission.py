"""Bounds the bytes that a worker has in hand, and runs the work on them off the event loop.

There are two lanes, each with its own budget and threads: one for large requests and one for the rest.
"""

import asyncio
import os
import sys
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tokpin_core import cancellation
from tokpin_core.chat.limits import MAX_RENDERERS
from tokpin_server import metrics
from tokpin_server.errors import OverloadedError
from tokpin_server.limits import LARGE_BYTES

T = TypeVar("T")

Steps = Generator[None, None, T]
"""Work that yields after each slice, and returns its result."""

_CALL_BYTES = 4096
"""What a waiting call costs beyond its request."""
_NICENESS = 15
_LANE_THREADS = 2
"""More would only fight the event loop for the GIL. A server uses more CPUs by having more workers."""


def background_threads(count: int, name: str) -> ThreadPoolExecutor:
    """Threads that give way to the event loop and to gRPC, so that a server with no CPU to spare still refuses calls.

    Otherwise requests pile up in gRPC's buffers, where admission cannot see them.
    """

    def give_way() -> None:
        if sys.platform == "linux":  # elsewhere the priority is the whole process's
            os.nice(_NICENESS)

    return ThreadPoolExecutor(count, name, give_way)


class _Lane:
    def __init__(self, budget: int) -> None:
        self.budget, self.used = budget, 0
        self.threads = background_threads(_LANE_THREADS, "tokpin-work")
        self.waiting_threads = background_threads(MAX_RENDERERS, "tokpin-wait")


class Admission:
    def __init__(self, budget: int, row: metrics.Row) -> None:
        self.common, self.large = _Lane(budget // 2), _Lane(budget // 2)
        self.values = row.values


class Ticket:
    """One call's share of the budget. One that `waits` for another process does so on threads kept for that."""

    def __init__(self, admission: Admission, waits: bool = False) -> None:
        self._waits = waits
        self._admission, self._lane, self._size = admission, admission.common, 0
        self._admitted = self._ended = False

    def __enter__(self) -> "Ticket":
        return self

    def __exit__(self, *_: object) -> None:
        self._ended = True
        self.release()

    def hold(self, size: int) -> None:
        """Makes the share `size` bytes. A lane admits any request until it is full, so none is too large for it."""
        # A stream that is under way cannot be sent again, so new calls are refused well before it is.
        lane = self._lane_for(size)
        self.release()
        if lane.used >= lane.budget * (2 if self._admitted else 1):
            raise OverloadedError("The server has all the work that it can hold. Try again shortly, or add replicas.")
        self._admitted, self._lane = True, lane
        self._add(size + _CALL_BYTES)

    def keep(self, size: int) -> None:
        """Cuts the share down to what the call still has in hand."""
        self._add(min(0, size - self._size))

    def release(self) -> None:
        self._add(-self._size)

    async def run(self, work: Callable[[], T]) -> T:
        threads = self._lane.waiting_threads if self._waits else self._lane.threads
        return await asyncio.get_running_loop().run_in_executor(threads, cancellation.run, work, lambda: self._ended)

    async def finish(self, steps: Steps[T]) -> T:
        """Each step joins the back of the queue, so calls take turns, and a cancelled one takes no further step."""
        while not (result := await self.run(lambda: _step(steps))):
            pass
        return result[0]

    def _lane_for(self, size: int) -> _Lane:
        return self._admission.large if size > LARGE_BYTES else self._admission.common

    def _add(self, size: int) -> None:
        self._size += size
        self._lane.used += size
        self._admission.values[metrics.BYTES_IN_FLIGHT] += size


def _step(steps: Steps[T]) -> tuple[T, ...]:
    try:
        next(steps)
    except StopIteration as end:
        return (end.value,)
    return ()


def finish_here(steps: Steps[T]) -> T:
    try:
        while True:
            next(steps)
    except StopIteration as end:
        result: T = end.value
        return result
