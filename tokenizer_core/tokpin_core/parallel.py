"""Tokenizes one long text on every core.

A thread reads a little of the text before its slice, to guess the carry that the stream will arrive with. The
guess is then checked against the true carry, and a slice that was started wrongly is done again in order.
"""

import collections
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from tokpin_core.engine import Engine
from tokpin_core.flow import Flow
from tokpin_core.kernels.memory import U32
from tokpin_core.utf8 import Joiner, Text

T = TypeVar("T")
R = TypeVar("R")

_RUN_UP = 1024
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class _Attempt(NamedTuple):
    started_from: object
    flow: Flow
    ids: list[U32]
    size: int


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_on_cores(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Results in order, taking only a few items ahead. No thread outlives the call."""
    if (threads := cores()) == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        running: collections.deque[Future[R]] = collections.deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def encode_slices(engine: Engine, options: int, slices: Iterable[Text]) -> Iterator[tuple[list[U32], int]]:
    """IDs and their number, in order. `options` must not ask for BOS and EOS."""

    def attempt(job: tuple[bytes, bytes]) -> tuple[bytes, _Attempt]:
        run_up, data = job
        flow = Flow(options)
        engine.push(flow, run_up, False)
        return data, _Attempt(flow.outlook(), flow, *engine.push(flow, data, False))

    flow = Flow(options)
    if cores() == 1 or engine.model.reviser:  # a reviser's state depends on all the text before
        for _, data in _jobs(slices):
            yield engine.push(flow, data, False)
    else:
        for data, guess in map_on_cores(attempt, _jobs(slices)):
            if flow.carry is None or guess.started_from == flow.outlook():
                flow = guess.flow
                yield guess.ids, guess.size
            else:
                yield engine.push(flow, data, False)
    yield engine.push(flow, b"", True)


def _jobs(slices: Iterable[Text]) -> Iterator[tuple[bytes, bytes]]:
    """Whole characters, each time with some of those before them."""
    joiner, run_up = Joiner(), b""
    for part in slices:
        data = joiner.convert(part)
        yield run_up, data
        run_up = (run_up + data[-_RUN_UP:])[-_RUN_UP:].lstrip(_CONTINUATION_BYTES)
    if data := joiner.convert(b"", last=True):
        yield run_up, data
