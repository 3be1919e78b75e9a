"""Sends the small calls that are waiting on an event loop as one request.

For a short text the transport costs several times what the tokenizer does. A batch takes the calls made in one
turn of the loop and leaves in the next, so a lone call waits for no timer.
"""

import asyncio
import copy
from collections.abc import Callable, Sized
from typing import Any

from tokpin._async import AsyncTransport
from tokpin._retry import deadline_after
from tokpin._steps import Plan
from tokpin._texts import only
from tokpin.errors import InvalidArgumentError, LimitExceededError, TokpinError

SHARED_LENGTH = 32 << 10
"""A longer item goes alone, so that no small call waits for it."""
BATCH_LENGTH = 192 << 10
"""A longer batch goes as two halves, so that the loop can work on one while the server works on the other."""
BATCH_ITEMS = 512

Job = tuple[Any, ...]
"""What calls must have in common to share a request: (timeout, plan function, its arguments before the items)."""


class _Batch:
    __slots__ = ("futures", "items", "task", "waiting")

    def __init__(self) -> None:
        self.items: list[Any] = []
        self.futures: list[asyncio.Future[Any]] = []
        self.waiting = 0
        self.task: asyncio.Task[None]


class Batcher:
    def __init__(self, transport: AsyncTransport) -> None:
        self._transport = transport
        self._open: dict[Job, _Batch] = {}
        self._tasks: set[asyncio.Task[None]] = set()  # The loop keeps no strong reference to a task.

    async def submit(self, job: Job, item: Sized) -> Any:
        if len(item) > SHARED_LENGTH:
            return await self._transport.run(only(_plan(job, [item])), job[0])
        batch = self._open.get(job) or self._start(job)
        future = asyncio.get_running_loop().create_future()
        batch.items.append(item)
        batch.futures.append(future)
        batch.waiting += 1
        try:
            return await future
        except asyncio.CancelledError:
            batch.waiting -= 1
            if not batch.waiting:
                self._close(job, batch)
                batch.task.cancel()
            raise

    def _start(self, job: Job) -> _Batch:
        batch = self._open[job] = _Batch()
        batch.task = asyncio.create_task(self._send(job, batch))
        self._tasks.add(batch.task)
        batch.task.add_done_callback(self._tasks.discard)
        return batch

    def _close(self, job: Job, batch: _Batch) -> None:
        if self._open.get(job) is batch:
            del self._open[job]

    async def _send(self, job: Job, batch: _Batch) -> None:
        try:
            if not batch.items:
                await asyncio.sleep(0)  # An eager task factory has started this before the first call was added.
            self._close(job, batch)
            await self._answer(job, batch.items, batch.futures, deadline_after(job[0]))
        except asyncio.CancelledError:
            for future in batch.futures:
                future.cancel()
            raise

    async def _answer(self, job: Job, items: list[Any], futures: list[Any], deadline: float | None) -> None:
        if len(items) <= BATCH_ITEMS and sum(map(len, items)) <= BATCH_LENGTH:
            try:
                return _succeed(futures, await self._transport.drive(deadline, _plan(job, items)))
            except Exception as error:
                if len(items) == 1 or not _may_be_one_item(error):
                    return _fail(futures, error)
        # Halving also finds an item at fault in a few requests, and gets the others their answers.
        halves = slice(len(items) // 2), slice(len(items) // 2, None)
        await asyncio.gather(*(self._answer(job, items[half], futures[half], deadline) for half in halves))
        return None


def _plan(job: Job, items: list[Any]) -> Plan[list[Any]]:
    make: Callable[..., Plan[list[Any]]] = job[1]
    return make(*job[2:], items)


def _may_be_one_item(error: Exception) -> bool:
    return isinstance(error, InvalidArgumentError | LimitExceededError) or type(error) is TokpinError


def _succeed(futures: list[Any], results: list[Any]) -> None:
    for future, result in zip(futures, results, strict=True):
        if not future.done():
            future.set_result(result)


def _fail(futures: list[Any], error: Exception) -> None:
    if isinstance(error, TokpinError):
        error.index = None
    for future in futures:
        if not future.done():
            # Each caller gets its own exception, since raising one writes the traceback into it.
            future.set_exception(copy.copy(error))
