"""Compiles a whole chain of splits into one pair of automata.

The backward automaton reads character classes from right to left. The forward one then reads the backward
states from left to right, and its state at a character tells whether a piece starts there. Neither looks back,
so any pattern takes linear time, and a chain costs what one split does.
"""

import functools
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from tokpin_core import limits
from tokpin_core.errors import LimitExceededError
from tokpin_core.pattern.cutter import Cutter, Mark, Outlook, Place
from tokpin_core.pattern.nfa import After, Nfa, Step
from tokpin_core.pattern.work import Work
from tokpin_core.spec import Split
from tokpin_core.unicode.classes import ANY

Table = NDArray[np.intp]
State = TypeVar("State", bound=Hashable)

MARKER_CLASS = 0


@dataclass(frozen=True)
class Machine:
    """State 0 of each automaton is the one at an edge of the text."""

    classes: list[int]
    """The sets of code points that the patterns cannot tell apart. The markers' class has none."""
    backward: Table
    """[backward state, class]"""
    forward: Table
    """[forward state, backward state]"""
    marks: Table
    """[forward state]"""


def check(pattern: str) -> None:
    """Raises the error that compiling this pattern would."""
    check_splits((Split(pattern),))


def check_splits(splits: tuple[Split, ...]) -> None:
    compile_splits(splits)


@functools.lru_cache(maxsize=16)
def compile_splits(splits: tuple[Split, ...]) -> Machine:
    _check_size("splits in a chain", len(splits), limits.MAX_SPLITS)
    work = Work()
    automata = [Nfa(split.pattern, work) for split in splits]
    sets = {node.among for nfa in automata for node in nfa.nodes if isinstance(node, Step | After)}
    machine = _markers_only(_partition(sorted(sets)))
    for split, nfa in zip(splits, automata, strict=True):
        machine = _minimize(_compose(machine, Cutter(split, nfa, machine.classes, work), work))
        _check_size("states", max(machine.forward.shape), limits.MAX_PATTERN_STATES)
    return machine


def _check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise LimitExceededError(f"the split patterns need more than {limit:,} {what}; simplify them")


def _partition(sets: Iterable[int]) -> list[int]:
    parts = [ANY]
    for among in sets:
        outside = ANY ^ among
        parts = [piece for part in parts for piece in (part & among, part & outside) if piece]
        _check_size("character classes", len(parts), limits.MAX_PATTERN_CLASSES)
    return [0, *parts]


def _markers_only(classes: list[int]) -> Machine:
    """The machine before any split: each segment is one piece."""
    is_text = np.arange(len(classes)) != MARKER_CLASS
    return Machine(
        classes,
        backward=np.array([is_text, is_text], np.intp),
        forward=np.array([[0, 1], [0, 2], [0, 2]]),
        marks=np.array([Mark.ATOM, Mark.CUT, Mark.JOIN]),
    )


def _explore(start: State, successors: Callable[[State], Iterable[State]]) -> tuple[list[State], Table]:
    """Numbers the states that can be reached, and gives their transitions by number."""
    states, numbers, rows = [start], {start: 0}, []
    for state in states:
        row = []
        for successor in successors(state):
            row.append(numbers.setdefault(successor, len(states)))
            if row[-1] == len(states):
                states.append(successor)
        rows.append(row)
        _check_size("states before they are merged", len(states), limits.MAX_PATTERN_DRAFT_STATES)
    return states, np.array(rows)


def _compose(first: Machine, cutter: Cutter, work: Work) -> Machine:
    """The machine that makes the cuts of `first`, then those of `cutter` inside each piece.

    The cutter's outlook depends on marks that `first` only decides going forward. So a backward state holds one
    outlook for each forward state that `first` might arrive in.
    """
    first_back, first_forward = first.backward.tolist(), first.forward.tolist()
    arrivals = first.forward.T.tolist()
    marks = [Mark(mark) for mark in first.marks]
    kinds = range(len(first.classes))

    def backward(state: tuple[int, tuple[Outlook, ...]]) -> Iterable[tuple[int, tuple[Outlook, ...]]]:
        work.spend(len(kinds) * (30 + 4 * len(marks)))
        for kind in kinds:
            here = first_back[state[0]][kind]
            outlooks = {after: cutter.backward(state[1][after], kind, marks[after]) for after in set(arrivals[here])}
            yield here, tuple(map(outlooks.__getitem__, arrivals[here]))

    def forward(state: tuple[int, Place]) -> Iterable[tuple[int, Place]]:
        work.spend(8 * len(behind))
        before, place = state
        return ((first_forward[before][here], cutter.forward(place, outlooks[before])) for here, outlooks in behind)

    behind, backward_table = _explore((0, (Outlook(Mark.ATOM),) * len(marks)), backward)
    ahead, forward_table = _explore((0, Place(Mark.ATOM)), forward)
    return Machine(first.classes, backward_table, forward_table, np.array([place.mark for _, place in ahead]))


def _minimize(machine: Machine) -> Machine:
    """Merges states that act alike. Fewer states forget a wrong guess, and settle a stream's cuts, sooner."""
    places, kept_places = _equivalents(machine.marks[:, None], machine.forward)
    forward = places[machine.forward[kept_places]]
    outlooks, kept_outlooks = _equivalents(forward.T, machine.backward)
    backward = outlooks[machine.backward[kept_outlooks]]
    return Machine(machine.classes, backward, forward[:, kept_outlooks], machine.marks[kept_places])


def _equivalents(outputs: Table, transitions: Table) -> tuple[Table, Table]:
    """Moore's refinement: each state's group, and each group's first state."""

    def number(rows: Table) -> Table:
        numbers: dict[bytes, int] = {}
        return np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in rows])

    groups = number(outputs)
    while (finer := number(np.column_stack([groups, groups[transitions]]))).max() > groups.max():
        groups = finer
    return groups, np.unique(groups, return_index=True)[1]
