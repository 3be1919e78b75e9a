"""Keeps as much of a text as fits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

from tokpin_core import cancellation
from tokpin_core.cutting.measure import CHARACTERS_PER_TOKEN, Measure
from tokpin_core.errors import InvalidArgumentError

Keep = Literal["head", "tail", "ends"]

_LOOK_PAST = 48
"""Characters tried after the first that does not fit: they may complete a token that does."""
_LOOK_PAST_WORK = 1 << 22
"""Fewer are tried where counting them all would read more characters than this."""


@dataclass(frozen=True)
class Truncated:
    text: str
    count: int
    truncated: bool


def truncate(measure: Measure, text: str, max_tokens: int, keep: Keep) -> Truncated:
    if keep not in get_args(Keep):
        raise InvalidArgumentError(f"keep must be one of {', '.join(get_args(Keep))}")
    room = measure.room(max_tokens)
    if (count := measure.count(text, max_tokens)) <= max_tokens:
        return Truncated(text, count, truncated=False)

    def kept(head: int, tail: int) -> str:
        return text[:head] + text[len(text) - tail :]

    def fits(head: int, tail: int, budget: int = max_tokens) -> bool:
        cancellation.check()
        return head + tail < len(text) and measure.count(kept(head, tail), budget) <= budget

    head = tail = 0
    tail_room = {"head": 0, "tail": room, "ends": room // 2}[keep]
    if keep != "tail":
        guess = _guess(measure, text, room - tail_room, from_end=False)
        head = _most(lambda size: fits(size, 0, max_tokens - tail_room), 0, guess, beside=0)
    if keep != "head":
        tail = _most(lambda size: fits(head, size), 0, _guess(measure, text, tail_room, from_end=True), beside=head)
    while keep == "ends" and (fits(head + 1, tail) or fits(head, tail + 1)):
        head = _most(lambda size, tail=tail: fits(size, tail), head, head, beside=tail)  # type: ignore[misc]
        tail = _most(lambda size, head=head: fits(head, size), tail, tail, beside=head)  # type: ignore[misc]
    return Truncated(kept(head, tail), measure.count(kept(head, tail), max_tokens), truncated=True)


def _guess(measure: Measure, text: str, tokens: int, from_end: bool) -> int:
    """The length of the first or last so many tokens, reading little more than that."""
    size = (tokens + 8) * CHARACTERS_PER_TOKEN
    while True:
        window = text[-size:] if from_end else text[:size]
        ends = measure.token_ends(window)
        if len(ends) > tokens:
            return len(window) - int(ends[-tokens - 1]) if from_end else int(ends[tokens - 1]) if tokens else 0
        if size >= len(text):
            return len(text)
        size *= 4


def _most(fits: Callable[[int], bool], low: int, guess: int, beside: int) -> int:
    """A size that fits while the next few do not, given that `low` fits. The nearer the guess, the fewer counts.

    Each count also reads the `beside` characters that are kept at the other end.
    """
    while True:
        high, step = guess, 1
        while high > low and not fits(max(low, high - step)):
            high, step = max(low, high - step), 2 * step
        low, step = max(low, high - step), 1
        while fits(low + step):
            low, step = low + step, 2 * step
        high = low + step
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if fits(middle) else (low, middle)
        further = range(high + min(_LOOK_PAST, _LOOK_PAST_WORK // (high + beside)), high, -1)
        if (size := next(filter(fits, further), None)) is None:
            return low
        low = guess = size
