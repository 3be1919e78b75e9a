"""Carries out plans and streams on an event loop."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from functools import partial
from typing import Any, Generic, TypeVar

import grpc

from tokpin._channels import Connection, Pool
from tokpin._retry import Attempts, deadline_after, failure, time_left
from tokpin._sources import async_parts
from tokpin._steps import REQUESTS_AT_ONCE, Call, Plan, Replay, Step, Together
from tokpin._streams import Stream
from tokpin.errors import TokpinError

T = TypeVar("T")

_FAILED_WRITE = "Internal error from Core"


class AsyncTransport:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self._loop: asyncio.AbstractEventLoop | None = None

    def run(self, plan: Plan[T], timeout: float | None) -> Awaitable[T]:
        return self.drive(deadline_after(timeout), plan)

    async def iterate(self, stream: Stream[T], source: Any, timeout: float | None) -> AsyncGenerator[T, None]:
        exchange = _Exchange(self.pool, await self._live_connection(stream, timeout), stream, None)
        async with aclosing(exchange.values(source)) as values:
            async for value in values:
                yield value

    async def finish(self, stream: Stream[T], source: Any, timeout: float | None) -> T:
        """The one result of a stream."""
        return (await self._collect(lambda: stream, source, None, await self._live_connection(stream, timeout)))[0]

    async def close(self) -> None:
        for channel in self.pool.close():
            await channel.close()

    async def drive(self, deadline: float | None, plan: Plan[T]) -> T:
        try:
            step = next(plan)
            while True:
                try:
                    result = await self._perform(step, deadline)
                except TokpinError as error:
                    step = plan.throw(error)
                else:
                    step = plan.send(result)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]

    async def _perform(self, step: Step, deadline: float | None) -> Any:
        match step:
            case Call():
                return (await self._retried(partial(self._call, step, deadline), deadline))[0]
            case Replay():
                return (await self._retried(partial(self._collect, step.stream, [step.part], deadline), deadline))[0]
            case Together():
                return await self._together(step.plans, deadline)
        return await asyncio.sleep(0)

    async def _together(self, plans: Sequence[Plan[T]], deadline: float | None) -> list[Any]:
        results: list[Any] = [None] * len(plans)
        waiting = enumerate(plans)

        async def work() -> None:
            for index, plan in waiting:
                results[index] = await self.drive(deadline, plan)

        tasks = [asyncio.create_task(work()) for _ in plans[:REQUESTS_AT_ONCE]]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
        return results

    async def _retried(
        self, attempt: Callable[[Connection], Awaitable[T]], deadline: float | None
    ) -> tuple[T, Connection]:
        self._loop = self._loop or asyncio.get_running_loop()
        if self._loop is not asyncio.get_running_loop():
            raise RuntimeError("an AsyncClient belongs to the event loop that first used it; make one for each loop")
        attempts = Attempts(self.pool, deadline)
        while True:
            connection = attempts.connection()
            try:
                result = await attempt(connection)
            except TokpinError as error:
                await asyncio.sleep(attempts.wait_after(error))
            else:
                self.pool.reached = True
                return result, connection

    async def _call(self, call: Call, deadline: float | None, connection: Connection) -> Any:
        try:
            return await connection[call.method](call.request, timeout=time_left(deadline), metadata=self.pool.metadata)
        except grpc.RpcError as status:
            raise failure(self.pool, status) from None
        except asyncio.CancelledError:
            if not _cancelling():
                self.pool.check_open()
            raise

    async def _live_connection(self, stream: Stream[Any], timeout: float | None) -> Connection:
        deadline = deadline_after(timeout)
        return (await self._retried(partial(self._call, stream.probe, deadline), deadline))[1]

    async def _collect(
        self, stream: Callable[[], Stream[T]], source: Any, deadline: float | None, connection: Connection
    ) -> list[T]:
        return [value async for value in _Exchange(self.pool, connection, stream(), deadline).values(source)]


def _cancelling() -> bool:
    """gRPC raises CancelledError for a call that was cancelled, whether or not the task that waits for it was."""
    task = asyncio.current_task()
    return bool(task and task.cancelling())


class _Exchange(Generic[T]):
    """One streaming call: a task gathers the caller's input, a task writes it, and the caller's own task reads."""

    def __init__(self, pool: Pool, connection: Connection, stream: Stream[T], deadline: float | None) -> None:
        self._pool = pool
        self._stream = stream
        self._ready = asyncio.Event()
        self._taken = asyncio.Event()
        self._failure: BaseException | None = None
        self._call = connection[stream.method](timeout=time_left(deadline), metadata=pool.metadata)

    async def values(self, source: Any) -> AsyncGenerator[T, None]:
        gatherer, writer = asyncio.create_task(self._gather(source)), asyncio.create_task(self._write())
        # A write that fails after the server's status has come would make gRPC replace that with an error of its own.
        self._call.add_done_callback(lambda _: writer.cancel())
        responses = aiter(self._call)
        try:
            while not self._stream.answered and (response := await self._read(responses)) is not None:
                if (value := self._stream.read(response)) is not None:
                    yield value
            self._stream.check_answered()
            if self._stream.ended:
                # Hanging up before the status has come would count as a cancelled call on the server.
                with suppress(TokpinError):
                    await self._read(responses)
        finally:
            self._call.cancel()
            gatherer.cancel()

    async def _read(self, responses: Any) -> Any:
        try:
            return await anext(responses, None)
        except grpc.RpcError:
            error: BaseException = failure(self._pool, await self._status())
        except asyncio.CancelledError as cancellation:
            if _cancelling():
                raise
            self._pool.check_open()
            error = self._failure or cancellation
        raise error

    async def _status(self) -> grpc.RpcError:
        """If a write fails before the server's status has come, gRPC reports an error of its own until it does."""
        call = self._call
        for power in range(10):
            if await call.details() != _FAILED_WRITE:
                break
            await asyncio.sleep(0.001 * 2**power)
        return grpc.aio.AioRpcError(
            await call.code(), grpc.aio.Metadata(), await call.trailing_metadata(), await call.details()
        )

    async def _gather(self, source: Any) -> None:
        stream = self._stream
        try:
            async for part in async_parts(source, stream.nested):
                for piece in stream.cut(part):
                    while stream.full:
                        self._taken.clear()
                        await self._taken.wait()
                    stream.put(piece)
                    self._ready.set()
        except BaseException as error:
            # Raised in the caller's task instead. That includes a cancellation which the input itself met.
            self._failure = error
            self._call.cancel()
        else:
            stream.end()
            self._ready.set()

    async def _write(self) -> None:
        last = False
        # A write fails once the call has ended, and the reader then learns why.
        with suppress(grpc.RpcError, asyncio.InvalidStateError):
            while not last:
                await self._ready.wait()
                self._ready.clear()
                last, messages = self._stream.ended, self._stream.take()
                self._taken.set()
                for message in messages:
                    await self._call.write(message)
            await self._call.done_writing()
