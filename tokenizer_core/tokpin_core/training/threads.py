"""Carries one stream through a pipeline on several threads, by the guess and check that `parallel` describes."""

import collections
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from tokpin_core.flow import Flow

R = TypeVar("R")

_RUN_UP = 1024
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


def push_on_cores(push: Callable[[Flow, bytes, bool], R], chunks: Iterable[bytes], threads: int) -> Iterator[R]:
    """What `push` makes of each chunk of whole characters, in order, and then of the end."""
    flow, run_up = Flow(), b""
    running: collections.deque[Future[tuple[bytes, object, Flow, R]]] = collections.deque()

    def attempt(run_up: bytes, data: bytes) -> tuple[bytes, object, Flow, R]:
        guess = Flow()
        if run_up:
            push(guess, run_up, False)
        return data, guess.outlook(), guess, push(guess, data, False)

    def settle() -> R:
        nonlocal flow
        data, started_from, guess, result = running.popleft().result()
        if started_from != flow.outlook():
            return push(flow, data, False)
        flow = guess
        return result

    with ThreadPoolExecutor(threads) as pool:
        for data in chunks:
            running.append(pool.submit(attempt, run_up, data))
            run_up = (run_up + data[-_RUN_UP:])[-_RUN_UP:].lstrip(_CONTINUATION_BYTES)
            if len(running) > 2 * threads:
                yield settle()
        while running:
            yield settle()
    yield push(flow, b"", True)
