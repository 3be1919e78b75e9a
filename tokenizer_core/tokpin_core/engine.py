"""A compiled tokenizer for one setting of `parse_special`: shared tables, and a pool of workspaces that use them."""

import collections
import os
from collections.abc import Iterator, Sequence

import numpy as np

from tokpin_core.flow import CAPACITY, Flow
from tokpin_core.kernels.memory import U32
from tokpin_core.kernels.output import KEEP_IDS
from tokpin_core.kernels.pipeline import LAST, Pipeline, advance
from tokpin_core.workspace import Program, Workspace, new_word_table

_IDLE_WORKSPACES = max(4, os.cpu_count() or 1)
_WHOLE = KEEP_IDS | LAST


def join_ids(parts: Sequence[U32]) -> U32:
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, np.uint32), *parts])


class Engine:
    """Thread-safe: each call takes a workspace, with its word table, for itself. No call waits for another."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._idle: collections.deque[Workspace] = collections.deque(maxlen=_IDLE_WORKSPACES)
        self._advance = advance.compiled

    def encode(self, data: bytes, options: int) -> U32:
        """The IDs of a text of moderate size: in one kernel call, unless it has a long run."""
        workspace = self._take()
        size = self._advance(workspace.pipeline, data, options | _WHOLE)
        ids = workspace.ids[:size].copy() if size >= 0 else None
        self._idle.append(workspace)
        return self.encode_joined(data, options | KEEP_IDS)[0] if ids is None else ids

    def count(self, data: bytes, options: int) -> int:
        workspace = self._take()
        count = workspace.counts.item(0) if self._advance(workspace.pipeline, data, options | LAST) >= 0 else None
        self._idle.append(workspace)
        return self.encode_joined(data, options)[1][0] if count is None else count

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

        def pipeline_for(capacity: int) -> Pipeline:
            nonlocal current
            current = usual.adapted(program or self.program, capacity)
            return current.pipeline

        try:
            for _ in flow.push(data, last, pipeline_for):
                yield current
        finally:
            self._idle.append(usual)

    def _take(self) -> Workspace:
        try:
            return self._idle.pop()
        except IndexError:
            pass
        return Workspace(self.program, new_word_table(), CAPACITY)
