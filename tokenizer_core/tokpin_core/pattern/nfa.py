"""A pattern as an NFA in which every choice is a question: "can that node still reach a match from here?"

Given the *live* steps at a position (those that take its character and go on to a match) and the character
before it, each question has an answer, so the path that a backtracking matcher would end up on is known at once.
Ordered alternatives, lookahead and atomic groups are all the same node, `Branch`.
"""

import graphlib
from typing import NamedTuple

from tokpin_core import limits
from tokpin_core.errors import LimitExceededError, UnsupportedError
from tokpin_core.pattern import parser
from tokpin_core.pattern.work import Work

FAIL, ACCEPT = 0, 1


class Step(NamedTuple):
    among: int
    then: int


class Branch(NamedTuple):
    test: int
    yes: int
    no: int


class After(NamedTuple):
    among: int
    yes: int
    no: int


class Nfa:
    def __init__(self, pattern: str, work: Work) -> None:
        self._work = work
        self.nodes: list[Step | Branch | After | None] = [None, None]
        self._visits = 0
        self.start = self._build(parser.Parser(pattern, work).tree, ACCEPT)
        self.steps = {index: node for index, node in enumerate(self.nodes) if isinstance(node, Step)}
        self.lookbehinds = {index: node for index, node in enumerate(self.nodes) if isinstance(node, After)}
        needs: dict[int, tuple[int, ...]] = {index: node[1:] for index, node in self.lookbehinds.items()}
        needs |= {index: node for index, node in enumerate(self.nodes) if isinstance(node, Branch)}
        try:
            self._order = [index for index in graphlib.TopologicalSorter(needs).static_order() if index in needs]
        except graphlib.CycleError:
            raise UnsupportedError(
                "the pattern repeats something that can be empty, which tokpin does not support"
            ) from None

    def resolve(self, behind: frozenset[int], live: frozenset[int]) -> list[int]:
        """Where each node leads without taking a character: a live step, ACCEPT or FAIL.

        `behind` holds the lookbehinds that the previous character satisfies.
        """
        self._work.spend(len(self.nodes) + 8 * len(self._order))
        ends = [index if index in live or index == ACCEPT else FAIL for index in range(len(self.nodes))]
        for index in self._order:
            match self.nodes[index]:
                case Branch(test, yes, no):
                    ends[index] = ends[yes if ends[test] != FAIL else no]
                case After(_, yes, no):
                    ends[index] = ends[yes if index in behind else no]
        return ends

    def _add(self, node: Step | Branch | After | None) -> int:
        self._check_size(len(self.nodes))
        self.nodes.append(node)
        return len(self.nodes) - 1

    def _check_size(self, size: int) -> None:
        if size > limits.MAX_PATTERN_NODES:
            raise LimitExceededError(
                f"a pattern may have at most {limits.MAX_PATTERN_NODES:,} parts once its repeats are written out"
            )

    def _build(self, tree: parser.Node, then: int) -> int:
        self._visits += 1  # a repeat of nothing adds no node, but takes time
        self._check_size(self._visits)
        match tree:
            case parser.Character(among):
                self._work.spend_on_set(among, kept=False)
                return self._add(Step(among, then))
            case parser.Sequence(items):
                for item in reversed(items):
                    then = self._build(item, then)
                return then
            case parser.Choice(options):
                start = self._build(options[-1], then)
                for option in reversed(options[:-1]):
                    start = self._add(_prefer(self._build(option, then), start))
                return start
            case parser.Repeat():
                return self._repeat(tree, then)
            case parser.Atomic(item):
                return self._atomic(item, then)
            case parser.Ahead(item, negated):
                return self._add(Branch(self._build(item, ACCEPT), *((FAIL, then) if negated else (then, FAIL))))
            case parser.Behind(among, negated):
                return self._add(After(among, *((FAIL, then) if negated else (then, FAIL))))

    def _repeat(self, repeat: parser.Repeat, then: int) -> int:
        def optional(after: int) -> Branch:
            again = self._build(repeat.item, after)
            return _prefer(then, again) if repeat.lazy else _prefer(again, then)

        start = then
        if repeat.most is None:
            start = self._add(None)
            self.nodes[start] = optional(start)
        else:
            for _ in range(repeat.most - repeat.least):
                start = self._add(optional(start))
        for _ in range(repeat.least):
            start = self._build(repeat.item, start)
        return start

    def _atomic(self, item: parser.Node, then: int) -> int:
        """A copy of the group whose choices are made as if the pattern ended with the group."""
        copies = {FAIL: FAIL, ACCEPT: then}
        pending = [start := self._build(item, ACCEPT)]
        while pending:
            if (index := pending.pop()) not in copies:
                copies[index] = self._add(None)
                pending += (self.nodes[index] or ())[1:]
        for index, copy in copies.items():
            if node := self.nodes[index]:
                self.nodes[copy] = type(node)(node[0], *(copies[successor] for successor in node[1:]))
        return copies[start]


def _prefer(first: int, second: int) -> Branch:
    return Branch(first, first, second)
