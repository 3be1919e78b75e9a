"""Bounds the time and memory of compiling patterns, which their sizes alone do not."""

from tokpin_core import limits
from tokpin_core.errors import LimitExceededError


class Work:
    """Counts steps, not seconds, so that every machine accepts the same patterns.

    A step stands for about a tenth of a microsecond, or for eight bytes that are kept.
    """

    def __init__(self) -> None:
        self.steps = 0

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > limits.MAX_PATTERN_WORK:
            raise LimitExceededError(
                f"the split patterns need more than {limits.MAX_PATTERN_WORK:,} steps to compile; simplify them"
            )

    def spend_on_set(self, characters: int, kept: bool) -> None:
        """A set of code points is as large as its highest member, up to 136 KB."""
        self.spend(20 + characters.bit_length() // (64 if kept else 4096))
