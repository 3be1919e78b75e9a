"""Splits a text into slices that each fit a budget."""

import bisect
from collections.abc import Iterator
from dataclasses import dataclass

from tokpin_core import limits
from tokpin_core.cutting.boundaries import first_boundary, last_boundary
from tokpin_core.cutting.measure import CHARACTERS_PER_TOKEN, Measure
from tokpin_core.errors import BudgetTooSmallError, InvalidArgumentError

_WINDOW = 1 << 17


@dataclass(frozen=True, slots=True)
class Chunk:
    text: str
    start: int
    end: int
    count: int


class _Ruler:
    """Where tokens end, for a window that slides along the text."""

    def __init__(self, measure: Measure, text: str) -> None:
        self._measure, self._text = measure, text
        self._start = self._end = 0
        self._ends = memoryview(b"")

    def move(self, position: int, tokens: int) -> int:
        """The place so many tokens after a position, or before it if they are negative."""
        size = max(_WINDOW, 4 * tokens * CHARACTERS_PER_TOKEN)
        while True:
            index = bisect.bisect_right(self._ends, position - self._start) + tokens - 1
            if index < 0:
                return self._start
            if index + 1 < len(self._ends) or tokens <= 0 < len(self._ends):
                return self._start + self._ends[index]
            if self._end == len(self._text):
                return self._end
            self._start, self._end = position, min(position + size, len(self._text))
            self._ends = self._measure.token_ends(self._text[self._start : self._end]).data
            size *= 4


def chunk(measure: Measure, text: str, max_tokens: int, overlap: int) -> Iterator[Chunk]:
    room = measure.room(max_tokens)
    if not 0 <= overlap <= room * limits.MAX_OVERLAP_SHARE:
        raise InvalidArgumentError(
            f"overlap must be from 0 to {int(room * limits.MAX_OVERLAP_SHARE)} when max_tokens is {max_tokens}"
        )
    ruler = _Ruler(measure, text)
    start = done = 0
    while done < len(text):
        found = _next_chunk(measure, ruler, text, start, done, max_tokens)
        if found:
            yield found
            done = found.end
            start = _overlap_start(measure, ruler, text, found, overlap) if overlap else done
        elif start < done:
            start = (start + done + 1) // 2  # the overlap left no room for new text
        else:
            raise BudgetTooSmallError(
                f"max_tokens is {max_tokens}, but the character at {done} alone takes"
                f" {measure.count(text[done], max_tokens)}; raise max_tokens"
            )


def _next_chunk(measure: Measure, ruler: _Ruler, text: str, start: int, done: int, max_tokens: int) -> Chunk | None:
    """The best slice from `start` that fits and goes past `done`."""
    limit = ruler.move(start, max(1, max_tokens - measure.frame))
    while True:
        end = last_boundary(text, done, max(limit, done + 1))
        count = measure.count(part := text[start:end], 2 * max_tokens)
        if count <= max_tokens:
            return Chunk(part, start, end, count)
        if end == done + 1:
            return None
        limit = min(end - 1, max(ruler.move(end, max_tokens - count), (done + end) // 2))


def _overlap_start(measure: Measure, ruler: _Ruler, text: str, before: Chunk, overlap: int) -> int:
    """Where the last whole words that take at most `overlap` tokens begin."""
    budget = overlap + measure.frame
    start = min(max(ruler.move(before.end, -overlap), before.start + 1), before.end)
    while True:
        start = first_boundary(text, start, before.end)
        if measure.count(text[start : before.end], budget) <= budget:
            return start
        start += 1 + (before.end - start) // (2 * overlap)
