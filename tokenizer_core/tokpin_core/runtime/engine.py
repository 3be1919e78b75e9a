"""A compiled tokenizer for one setting of `parse_special`: shared tables, and a pool of workspaces that use them."""

import functools
import threading
from collections.abc import Iterator, Sequence

import numpy as np

from tokpin_core.kernels.memory import U32
from tokpin_core.kernels.pipeline import LAST, Pipeline, advance
from tokpin_core.kernels.shortcut import Shortcut, set_busy, whole_text
from tokpin_core.runtime.flow import Flow
from tokpin_core.runtime.pool import Pool
from tokpin_core.runtime.workspace import Program, Workspace

_HUGE = 2 << 20
_huge_turn = threading.Lock()
"""A long run needs some 40 bytes of scratch for each of its own, so huge ones take turns."""


def join_ids(parts: Sequence[U32]) -> U32:
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, np.uint32), *parts])


class Engine:
    """Thread-safe: each call takes a workspace, with its word table, for itself."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._pool = Pool(program)
        first = self._pool.first
        self._shortcut = Shortcut(
            advance=advance.bind(first.pipeline), ids=first.ids, counts=first.counts, busy=np.zeros(1, np.int64)
        )
        self._set_busy = functools.partial(set_busy.compiled, self._shortcut)
        self.shortcut = functools.partial(whole_text.compiled, self._shortcut)
        """(text, options) -> IDs or a count, or None where the methods below must be used."""

    def count(self, data: bytes, options: int) -> int:
        workspace = self._take()
        try:
            if advance.compiled(workspace.pipeline, data, options | LAST) >= 0:
                return int(workspace.counts[0])
        finally:
            self._give_back(workspace)
        return self.encode_joined(data, options)[1][0]

    def encode_joined(self, data: bytes, options: int, program: Program | None = None) -> tuple[U32, list[int]]:
        """The IDs and counts of texts joined by END_MARKER."""
        ids, counts = [], []
        for workspace in self.run(Flow(options), data, True, program):
            ids.append(workspace.new_ids())
            counts += workspace.new_counts()
        return join_ids(ids), counts

    def push(self, flow: Flow, data: bytes, last: bool) -> tuple[list[U32], int]:
        """The IDs that the next part of a stream makes final, and their number."""
        ids, size = [], -flow.text_ids
        for workspace in self.run(flow, data, last):
            ids.append(workspace.new_ids())
            size += sum(workspace.new_counts())
        return ids, size + flow.text_ids

    def run(self, flow: Flow, data: bytes, last: bool, program: Program | None = None) -> Iterator[Workspace]:
        """Feeds a stream, and yields a workspace each time that it has output to take.

        Another `program` may stand in for the engine's own, if its solver gives the same answers.
        """
        current = usual = self._take()
        has_turn = False

        def pipeline_for(capacity: int) -> Pipeline:
            nonlocal current, has_turn
            if capacity > _HUGE and not has_turn:
                has_turn = _huge_turn.acquire()
            current = usual.adapted(program or self.program, capacity)
            return current.pipeline

        try:
            for _ in flow.push(data, last, pipeline_for):
                yield current
        finally:
            self._give_back(usual)
            if has_turn:
                _huge_turn.release()

    def _take(self) -> Workspace:
        return self._pool.take() if self._set_busy(True) else self._pool.first

    def _give_back(self, workspace: Workspace) -> None:
        if workspace is self._pool.first:
            self._set_busy(False)
        else:
            self._pool.give_back(workspace)
