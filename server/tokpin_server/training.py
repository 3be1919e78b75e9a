"""The Train call. Each job is a process of its own at the lowest priority, killed if its call ends early."""

import asyncio
import contextlib
import os
import pickle
import sys
from asyncio.subprocess import PIPE
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from tokpin.v1 import tokenizer_pb2 as pb
from tokpin_core import references
from tokpin_core.errors import EngineError, InvalidArgumentError
from tokpin_core.training.options import Options
from tokpin_server.errors import OverloadedError, StreamIncompleteError
from tokpin_server.training_job import FINISH, HEADER, Order, framed

LOWEST_PRIORITY = 19
BUSY_RETRY_MS = 5000


class Trainer:
    """`run_dir` is a folder that all workers share. A job holds one of `max_jobs` lock files there."""

    def __init__(self, store_location: str | None, max_jobs: int, run_dir: Path) -> None:
        self._store_location, self._max_jobs, self._run_dir = store_location, max_jobs, run_dir

    async def train(self, requests: AsyncIterator[pb.TrainRequest]) -> AsyncGenerator[pb.TrainResponse, None]:
        order = self._order(await anext(requests, None))
        with self._slot():
            async with _Job() as job:
                job.start(order, requests)
                while (response := await job.next_response()).HasField("progress"):
                    yield response
        yield response  # only now, so that the caller's next job finds the place free

    def _order(self, request: pb.TrainRequest | None) -> Order:
        if request is None or not request.HasField("start"):
            raise InvalidArgumentError("The first message of Train must be `start`.")
        start = request.start
        references.check_name(start.name)
        options = Options(
            vocab_size=start.vocab_size,
            algorithm=start.algorithm,
            pattern=start.pattern,
            normalizers=tuple(start.normalizers),
            special_tokens=tuple(start.special_tokens),
            min_frequency=start.min_frequency,
            max_token_bytes=start.max_token_bytes,
            end_of_word=start.end_of_word,
        )
        return Order(self._store_location, start.name, start.base, options)

    @contextlib.contextmanager
    def _slot(self) -> Iterator[None]:
        for number in range(self._max_jobs):
            lock = FileLock(self._run_dir / f"training-{number}.lock", blocking=False, thread_local=False)
            try:
                held = lock.acquire()
            except Timeout:
                continue
            with held:
                yield
            return
        raise OverloadedError(
            f"The server is at its limit of training jobs ({self._max_jobs}). Try again when one has ended.",
            retry_after_ms=BUSY_RETRY_MS,
        )


class _Job:
    """The process, and the task that passes the corpus on to it. Leaving the block ends both."""

    _sending: asyncio.Task[None]

    async def __aenter__(self) -> Self:
        # -P keeps the working folder out of the import path.
        command = (sys.executable, "-P", "-m", "tokpin_server.training_job")
        self._process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE)
        return self

    def start(self, order: Order, requests: AsyncIterator[pb.TrainRequest]) -> None:
        assert self._process.stdin
        self._sending = asyncio.create_task(_send(order, requests, self._process.stdin))
        self._sending.add_done_callback(self._kill_if_failed)
        with contextlib.suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, self._process.pid, LOWEST_PRIORITY)

    async def next_response(self) -> pb.TrainResponse:
        assert self._process.stdout
        try:
            (size,) = HEADER.unpack(await self._process.stdout.readexactly(HEADER.size))
            event = pickle.loads(await self._process.stdout.readexactly(size))
        except asyncio.IncompleteReadError:
            event = await self._why_it_ended()
        if isinstance(event, BaseException):
            raise event
        return pb.TrainResponse(**event)

    async def __aexit__(self, *_: object) -> None:
        self._sending.cancel()
        self._kill()
        await self._process.communicate()

    async def _why_it_ended(self) -> BaseException:
        if self._sending.done() and (error := self._sending.exception()):
            return error
        killed = await self._process.wait() < 0
        cause = "was killed, perhaps for lack of memory" if killed else "failed; the server's log says why"
        return EngineError(f"The training job {cause}. Nothing was stored.")

    def _kill_if_failed(self, sending: asyncio.Task[None]) -> None:
        if sending.cancelled() or sending.exception():
            self._kill()

    def _kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self._process.kill()


async def _send(order: Order, requests: AsyncIterator[pb.TrainRequest], pipe: asyncio.StreamWriter) -> None:
    """Takes a message only when the job has read the last one, so a fast client is held back."""
    with contextlib.suppress(ConnectionError):  # the job has ended, and its events say why
        pipe.write(framed(order))
        unfinished = False
        async for request in requests:
            if request.HasField("finish"):
                if unfinished:
                    raise InvalidArgumentError("`finish` came inside an unfinished document. Send its last part first.")
                pipe.write(framed(FINISH))
                return
            if not request.HasField("corpus"):
                raise InvalidArgumentError("After `start`, each message of Train must be `corpus` or `finish`.")
            if parts := list(request.corpus.parts):
                unfinished = request.corpus.unfinished
                pipe.write(framed((parts, unfinished)))
                await pipe.drain()
        raise StreamIncompleteError("The corpus ended without a `finish` message, so nothing was stored.")
