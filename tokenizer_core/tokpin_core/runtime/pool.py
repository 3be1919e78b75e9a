"""The workspaces of an engine's threads, and how much of a word table each gets.

A thread holds its workspace while it waits for a core or for the GIL, so far more can be out than can run. Large
tables are therefore made only for as many threads as can run, and are kept for good. Further threads get small ones.
"""

import collections
import itertools

from tokpin_core.cpus import usable_cpus
from tokpin_core.runtime.flow import CAPACITY
from tokpin_core.runtime.workspace import Program, Workspace, new_word_table

FIRST_SLOT_BITS, LARGE_SLOT_BITS, SMALL_SLOT_BITS = 19, 18, 13
"""A table has 2 ** bits slots of 64 bytes."""

_MOST_SMALL_KEPT = 64


class Pool:
    """Thread-safe. `first` is not lent by `take`: its owner knows whether it is free."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.first = self._new(FIRST_SLOT_BITS)
        self._made = itertools.count()
        self._large: collections.deque[Workspace] = collections.deque()
        self._small: collections.deque[Workspace] = collections.deque(maxlen=_MOST_SMALL_KEPT)

    def take(self) -> Workspace:
        for idle in (self._large, self._small):
            try:
                return idle.pop()
            except IndexError:
                pass
        return self._new(LARGE_SLOT_BITS if next(self._made) < usable_cpus() else SMALL_SLOT_BITS)

    def give_back(self, workspace: Workspace) -> None:
        (self._small if workspace.table.slot_bits == SMALL_SLOT_BITS else self._large).append(workspace)

    def _new(self, slot_bits: int) -> Workspace:
        return Workspace(self._program, new_word_table(slot_bits), CAPACITY)
