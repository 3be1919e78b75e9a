"""Tokenizes one long text on every core.

A thread reads a little of the text before its slice, to guess the carry that the stream will arrive with. The
guess is then checked against the true carry, and a slice that was started wrongly is done again in order.
"""

import collections
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from tokpin_core.cpus import usable_cpus
from tokpin_core.runtime.flow import Flow

T = TypeVar("T")
R = TypeVar("R")

_RUN_UP = 1024
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


def map_on_cores(function: Callable[[T], R], items: Iterable[T], threads: int | None = None) -> Iterator[R]:
    """Results in order, taking only a few items ahead. The caller is one of the threads; none outlives the call."""
    if (threads := threads or usable_cpus()) == 1:
        yield from map(function, items)
        return
    running: collections.deque[tuple[T, Future[R]]] = collections.deque()

    def oldest() -> R:
        """Rather than wait for it, this thread takes back items that no other has started."""
        for index in range(len(running)):
            if running[0][1].done():
                break
            item, future = running[index]
            if future.cancel():
                running[index] = item, Future()
                running[index][1].set_result(function(item))
        return running.popleft()[1].result()

    with ThreadPoolExecutor(threads - 1) as pool:
        for item in items:
            running.append((item, pool.submit(function, item)))
            if len(running) > 2 * threads:
                yield oldest()
        while running:
            yield oldest()


def push_on_cores(
    push: Callable[[Flow, bytes, bool], R], chunks: Iterable[bytes], options: int = 0, threads: int | None = None
) -> Iterator[R]:
    """What `push(flow, chunk, last)` gives for each chunk of whole characters in turn, and then for the end.

    `push` must have no other effect, since some of its results are thrown away.
    """

    def attempt(job: tuple[bytes, bytes]) -> tuple[bytes, tuple[object, Flow, R] | None]:
        run_up, chunk = job
        push(guess := Flow(options), run_up, False)
        if guess.held_bytes > _RUN_UP // 2:  # inside a long run, where the guess would be wrong
            return chunk, None
        return chunk, (guess.outlook(), guess, push(guess, chunk, False))

    flow = Flow(options)
    if (threads or usable_cpus()) == 1:
        yield from (push(flow, chunk, False) for chunk in chunks)
    else:
        for chunk, guessed in map_on_cores(attempt, _with_run_ups(chunks), threads):
            if guessed and (flow.carry is None or guessed[0] == flow.outlook()):
                _, flow, result = guessed
                yield result
            else:
                yield push(flow, chunk, False)
    yield push(flow, b"", True)


def _with_run_ups(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
    run_up = b""
    for chunk in chunks:
        yield run_up, chunk
        run_up = (run_up + chunk[-_RUN_UP:])[-_RUN_UP:].lstrip(_CONTINUATION_BYTES)
