"""The Train call. Each job is a process of its own at the lowest priority, killed if its call ends early."""

import asyncio
import contextlib
import functools
import os
import pickle
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from pathlib import Path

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
            async with _job() as (pipe, events, process):
                pipe.write(framed(order))
                sending = asyncio.create_task(_send(requests, pipe))
                sending.add_done_callback(functools.partial(_kill_if_failed, process))
                try:
                    while (event := await _receive(events)) is not None:
                        if isinstance(event, EngineError):
                            raise event
                        yield pb.TrainResponse(**event)
                        if "result" in event:
                            return
                    if sending.done():
                        sending.result()
                    raise _died(await process.wait())
                finally:
                    sending.cancel()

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


@contextlib.asynccontextmanager
async def _job() -> AsyncIterator[tuple[asyncio.StreamWriter, asyncio.StreamReader, asyncio.subprocess.Process]]:
    # -P keeps the working folder out of the import path.
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "tokpin_server.training_job"),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )
    assert process.stdin and process.stdout
    try:
        with contextlib.suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, process.pid, LOWEST_PRIORITY)
        yield process.stdin, process.stdout, process
    finally:
        _kill(process)
        await process.communicate()


def _kill(process: asyncio.subprocess.Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        process.kill()


def _kill_if_failed(process: asyncio.subprocess.Process, sending: asyncio.Task[None]) -> None:
    if sending.cancelled() or sending.exception():
        _kill(process)


async def _send(requests: AsyncIterator[pb.TrainRequest], pipe: asyncio.StreamWriter) -> None:
    """Takes a message only when the job has read the last one, so a fast client is held back."""
    with contextlib.suppress(ConnectionError):  # the job has ended, and its events say why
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


async def _receive(events: asyncio.StreamReader) -> dict[str, dict[str, object]] | EngineError | None:
    try:
        (size,) = HEADER.unpack(await events.readexactly(HEADER.size))
        return pickle.loads(await events.readexactly(size))  # type: ignore[no-any-return]
    except asyncio.IncompleteReadError:
        return None


def _died(status: int) -> EngineError:
    cause = "was killed, perhaps for lack of memory" if status < 0 else "failed; the server's log says why"
    return EngineError(f"The training job {cause}. Nothing was stored.")
