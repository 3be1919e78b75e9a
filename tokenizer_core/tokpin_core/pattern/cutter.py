"""One `Split` as two step functions, a backward and a forward one, over what earlier splits have marked."""

import enum
import functools
from typing import NamedTuple

from tokpin_core.errors import UnsupportedError
from tokpin_core.pattern.nfa import ACCEPT, FAIL, Nfa
from tokpin_core.pattern.work import Work
from tokpin_core.spec import Split


class Mark(enum.IntEnum):
    """What becomes of a character. The order is that of the splitter's states."""

    JOIN = 0  # goes on with a kept piece
    CUT = 1  # starts a kept piece
    ATOM = 2  # is a marker: a piece that no split sees
    DROP = 3  # starts a dropped piece
    SKIP = 4  # goes on with a dropped piece


_NONE: frozenset[int] = frozenset()


class Outlook(NamedTuple):
    """The backward state at a character."""

    given: Mark
    live: frozenset[int] = _NONE
    satisfies: frozenset[int] = _NONE


class Place(NamedTuple):
    """The forward state after a character."""

    mark: Mark
    node: int = FAIL
    """Where the match goes on, or FAIL between matches."""
    behind: frozenset[int] = _NONE


class Cutter:
    def __init__(self, split: Split, nfa: Nfa, classes: list[int], work: Work) -> None:
        work.spend(100 * len(classes) * (len(nfa.steps) + len(nfa.lookbehinds)))
        self._split, self._nfa, self._work = split, nfa, work
        self._resolve = functools.cache(nfa.resolve)
        self.backward = functools.cache(self._backward)
        self.forward = functools.cache(self._forward)
        self._takes = [[index for index, step in nfa.steps.items() if step.among & among] for among in classes]
        self._satisfies = [
            frozenset(index for index, look in nfa.lookbehinds.items() if look.among & among) for among in classes
        ]

    def _backward(self, following: Outlook, kind: int, given: Mark) -> Outlook:
        if given >= Mark.ATOM:
            return Outlook(given)
        ends = self._resolve(self._satisfies[kind], following.live if following.given == Mark.JOIN else _NONE)
        self._work.spend(30 + 4 * len(self._takes[kind]))
        live = frozenset(step for step in self._takes[kind] if ends[self._nfa.steps[step].then] != FAIL)
        return Outlook(given, live, self._satisfies[kind])

    def _forward(self, place: Place, outlook: Outlook) -> Place:
        if outlook.given >= Mark.ATOM:
            return Place(outlook.given)
        self._work.spend(30)
        first = outlook.given == Mark.CUT
        ends = self._resolve(_NONE if first else place.behind, outlook.live)
        step = FAIL if first else ends[place.node]
        if step > ACCEPT:
            starts_piece = False
        else:
            step = ends[self._nfa.start]
            starts_piece = first or self._cuts(after_match=place.node != FAIL, found=step)
        matched = step > ACCEPT
        if self._split.behavior == "removed" and matched != self._split.invert:
            mark = Mark.DROP if starts_piece else Mark.SKIP
        else:
            mark = Mark.CUT if starts_piece else Mark.JOIN
        return Place(mark, self._nfa.steps[step].then if matched else FAIL, outlook.satisfies)

    def _cuts(self, after_match: bool, found: int) -> bool:
        """Whether a piece ends where a search for the next match has `found` a step, ACCEPT or FAIL."""
        behavior = self._split.behavior
        if found == FAIL and not after_match:
            return False
        if behavior in ("isolated", "removed"):
            return True
        if found == ACCEPT:
            raise UnsupportedError(f"a '{behavior}' split whose pattern can match nothing is not supported")
        before, after = after_match != self._split.invert, (found != FAIL) != self._split.invert
        if behavior == "contiguous":
            return before != after
        return before or not after if behavior == "merged_with_previous" else after or not before
