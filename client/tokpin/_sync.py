"""Carries out plans and streams with blocking calls."""

import contextvars
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Generic, TypeVar

import grpc

from tokpin._channels import Connection, Pool
from tokpin._retry import Attempts, deadline_after, failure, time_left
from tokpin._sources import parts
from tokpin._steps import REQUESTS_AT_ONCE, Call, Plan, Replay, Step, Together
from tokpin._streams import Stream
from tokpin.errors import TokpinError

T = TypeVar("T")


class Transport:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool

    def run(self, plan: Plan[T], timeout: float | None) -> T:
        return self._drive(deadline_after(timeout), plan)

    def iterate(self, stream: Stream[T], source: Any, timeout: float | None) -> Generator[T, None, None]:
        """Yields what comes back, while a thread sends `source`."""
        with _Exchange(self.pool, self._live_connection(stream, timeout), stream, None) as exchange:
            exchange.in_background(exchange.send, source)
            yield from exchange.receive()

    def finish(self, stream: Stream[T], source: Any, timeout: float | None) -> T:
        """The one result of a stream."""
        return self._collect(lambda: stream, source, None, self._live_connection(stream, timeout))[0]

    def close(self) -> None:
        for channel in self.pool.close():
            channel.close()

    def _drive(self, deadline: float | None, plan: Plan[T]) -> T:
        try:
            step = next(plan)
            while True:
                try:
                    result = self._perform(step, deadline)
                except TokpinError as error:
                    step = plan.throw(error)
                else:
                    step = plan.send(result)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]

    def _perform(self, step: Step, deadline: float | None) -> Any:
        match step:
            case Call():
                return self._retried(partial(self._call, step, deadline), deadline)[0]
            case Replay():
                return self._retried(partial(self._collect, step.stream, [step.part], deadline), deadline)[0]
            case Together():
                with ThreadPoolExecutor(REQUESTS_AT_ONCE, "tokpin") as threads:
                    return list(threads.map(partial(self._drive, deadline), step.plans))

    def _retried(self, attempt: Callable[[Connection], T], deadline: float | None) -> tuple[T, Connection]:
        attempts = Attempts(self.pool, deadline)
        while True:
            connection = attempts.connection()
            try:
                result = attempt(connection)
            except TokpinError as error:
                time.sleep(attempts.wait_after(error))
            else:
                self.pool.reached = True
                return result, connection

    def _call(self, call: Call, deadline: float | None, connection: Connection) -> Any:
        try:
            return connection[call.method](call.request, timeout=time_left(deadline), metadata=self.pool.metadata)
        except grpc.RpcError as status:
            raise failure(self.pool, status) from None

    def _live_connection(self, stream: Stream[Any], timeout: float | None) -> Connection:
        deadline = deadline_after(timeout)
        return self._retried(partial(self._call, stream.probe, deadline), deadline)[1]

    def _collect(
        self, stream: Callable[[], Stream[T]], source: Any, deadline: float | None, connection: Connection
    ) -> list[T]:
        """Reads `source` on the caller's own thread, which a database cursor may insist on."""
        values: list[T] = []
        with _Exchange(self.pool, connection, stream(), deadline) as exchange:
            receiver = exchange.in_background(values.extend, exchange.receive())
            exchange.send(source)
            receiver.join()
            exchange.raise_failure()
        return values


class _Exchange(Generic[T]):
    """One streaming call. One thread `send`s, one `receive`s, and gRPC's own takes the messages that are ready."""

    def __init__(self, pool: Pool, connection: Connection, stream: Stream[T], deadline: float | None) -> None:
        self._pool = pool
        self._stream = stream
        self._changed = threading.Condition(threading.Lock())
        self._stopped = False
        self._failure: BaseException | None = None
        self._call = connection[stream.method](self._requests(), timeout=time_left(deadline), metadata=pool.metadata)

    def __enter__(self) -> "_Exchange[T]":
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        self._call.cancel()

    def send(self, source: Any) -> None:
        stream = self._stream
        for part in parts(source, stream.nested):
            for piece in stream.cut(part):
                with self._changed:
                    while stream.full and not self._stopped:
                        self._changed.wait()
                    if self._stopped:
                        return
                    stream.put(piece)
                    self._changed.notify_all()
        with self._changed:
            stream.end()
            self._changed.notify_all()

    def receive(self) -> Generator[T, None, None]:
        try:
            for response in self._call:
                if (value := self._stream.read(response)) is not None:
                    yield value
            self._stream.check_answered()
        except grpc.RpcError as status:
            error = self._failure or failure(self._pool, status)
        else:
            return
        finally:
            self._stop()
        raise error

    def in_background(self, work: Callable[[Any], object], argument: Any) -> threading.Thread:
        """Should `work` fail, the call is cancelled and its exception stands in for the call's."""

        def guarded() -> None:
            try:
                work(argument)
            except BaseException as error:
                self._failure = error
                self._stop()
                self._call.cancel()

        # A daemon, because the caller's input may block for ever.
        thread = threading.Thread(target=contextvars.copy_context().run, args=(guarded,), name="tokpin", daemon=True)
        thread.start()
        return thread

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def _requests(self) -> Iterator[Any]:
        last = False
        while not last:
            with self._changed:
                self._changed.wait_for(lambda: self._stream.ready or self._stopped)
                if self._stopped:
                    return
                last, messages = self._stream.ended, self._stream.take()
                self._changed.notify_all()
            yield from messages

    def _stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
