"""Lays a `Machine` out for `kernels.split`, which steps over bytes, not characters."""

import numpy as np

from tokpin_core.kernels.memory import U8, aligned
from tokpin_core.kernels.split import CONTINUATION, MARGIN, MARKER_SYMBOL, TILE, SplitTables, Splitter
from tokpin_core.kernels.text import PADDING
from tokpin_core.pattern.cutter import Mark
from tokpin_core.pattern.machine import compile_splits
from tokpin_core.spec import Split
from tokpin_core.unicode.classes import CODE_POINTS, members


def split_tables(splits: tuple[Split, ...], joints: U8 | None = None) -> SplitTables:
    """Each state of the machine gets a twin, which stands for it on a continuation byte."""
    machine = compile_splits(splits)
    places, outlooks = machine.forward.shape
    stride = max(MARKER_SYMBOL + len(machine.classes), 2 * places)

    classes = np.zeros(CODE_POINTS, np.uint8)
    for kind, characters in enumerate(machine.classes):
        classes[members(characters)] = kind

    backward = np.zeros((outlooks, stride), np.uint16)
    backward[:, :CONTINUATION] = machine.backward[:, classes[:CONTINUATION]]
    backward[:, CONTINUATION] = np.arange(outlooks) + outlooks
    backward[:, MARKER_SYMBOL : MARKER_SYMBOL + len(machine.classes)] = machine.backward

    marks = np.concatenate([machine.marks, np.where(machine.marks >= Mark.DROP, Mark.SKIP, Mark.JOIN)])
    number = np.argsort(np.argsort(marks, kind="stable"))
    forward = np.zeros((2 * outlooks, stride), np.uint8)
    forward[:outlooks, number] = np.tile(number[machine.forward.T], 2)
    forward[outlooks:, number] = np.tile(number[places:], 2)

    return SplitTables(
        symbols=classes + np.uint8(MARKER_SYMBOL),
        backward=np.tile(backward.ravel() * np.uint16(stride), 2),
        forward=forward.ravel(),
        endings=np.arange(0, outlooks * stride, stride, dtype=np.uint16),
        joints=np.empty(0, np.uint8) if joints is None else joints,
        start=int(number[0]),
        first_cut=int(np.sum(marks < Mark.CUT)),
        first_dropped=int(np.sum(marks < Mark.DROP)),
        first_uncut=int(np.sum(marks < Mark.SKIP)),
    )


def new_splitter(tables: SplitTables, capacity: int) -> Splitter:
    """Scratch for splitting texts of up to `capacity` bytes."""
    cells = MARGIN + capacity + TILE + PADDING
    return Splitter(
        tables=tables,
        symbols=aligned(cells, np.uint8),
        outlooks=aligned(cells, np.uint16),
        places=aligned(cells, np.uint8, cleared=0),
        candidates=tables.endings.copy(),
        cuts=aligned(capacity + PADDING, np.int32, cleared=0),
        state=tables.start,
    )
