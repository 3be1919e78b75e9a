"""The process that runs one training job for a worker, and stores its result.

The two talk in pickles, each after its length. In come an `Order`, then (parts, unfinished) pairs, then FINISH. Out go
the fields of each TrainResponse, or an EngineError. If its input closes, the worker is gone and the job ends at once.
"""

import contextlib
import dataclasses
import itertools
import os
import pickle
import signal
import struct
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tokpin_core.errors import EngineError
from tokpin_core.training import Options, Progress, train

HEADER = struct.Struct("<Q")
FINISH = None
PROGRESS_SECONDS = 0.1


class Order(NamedTuple):
    store_location: str | None
    name: str
    base: str
    options: Options


def framed(message: object) -> bytes:
    data = pickle.dumps(message)
    return HEADER.pack(len(data)) + data


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the worker decides
    with contextlib.suppress(OSError):  # when memory runs out, Linux should end this rather than a worker
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        _write({"result": _run(_read())})
    except EngineError as error:
        _write(error)


def _run(order: Order) -> dict[str, object]:
    from tokpin_core.store import Store

    store = Store(order.store_location)
    base = store.read(order.base) if order.base else None
    result = dict(vars(train(_documents(), order.options, base=base, progress=_Throttle())))
    return dataclasses.asdict(store.add(result.pop("spec"), order.name)) | result


def _documents() -> Iterator[bytes | Iterator[bytes]]:
    parts = _parts()
    for part, last in parts:
        yield part if last else itertools.chain([part], _rest_of_document(parts))


def _rest_of_document(parts: Iterator[tuple[bytes, bool]]) -> Iterator[bytes]:
    for part, last in parts:
        yield part
        if last:
            return


def _parts() -> Iterator[tuple[bytes, bool]]:
    """Each part, and whether it ends its document."""
    for parts, unfinished in iter(_read, FINISH):
        yield from zip(parts[:-1], itertools.repeat(True))
        yield parts[-1], not unfinished
    threading.Thread(target=_wait_for_worker, daemon=True).start()


def _wait_for_worker() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


class _Throttle:
    """Passes on the first event of each phase, and after that a few a second."""

    def __init__(self) -> None:
        self._phase, self._due = "", 0.0

    def __call__(self, event: Progress) -> None:
        if event.phase != self._phase or time.monotonic() >= self._due:
            self._phase, self._due = event.phase, time.monotonic() + PROGRESS_SECONDS
            _write({"progress": dataclasses.asdict(event)})


def _read() -> Any:
    (size,) = HEADER.unpack(_read_exactly(HEADER.size))
    return pickle.loads(_read_exactly(size))


def _read_exactly(size: int) -> bytes:
    if len(data := sys.stdin.buffer.read(size)) < size:
        os._exit(1)
    return data


def _write(message: object) -> None:
    try:
        sys.stdout.buffer.write(framed(message))
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        os._exit(1)


if __name__ == "__main__":
    main()
