"""What cutting needs of a tokenizer."""

from collections.abc import Callable
from dataclasses import dataclass

from tokpin_core.errors import BudgetTooSmallError
from tokpin_core.kernels.memory import I64

CHARACTERS_PER_TOKEN = 6
"""A first guess at how much text to look at."""


@dataclass(frozen=True)
class Measure:
    """A tokenizer with its options fixed."""

    count: Callable[[str, int], int]
    """(text, limit), with BOS and EOS."""
    token_ends: Callable[[str], I64]
    """Without BOS and EOS."""
    frame: int
    """The number of BOS and EOS tokens."""

    def room(self, max_tokens: int) -> int:
        if max_tokens < self.frame:
            raise BudgetTooSmallError(
                f"max_tokens is {max_tokens}, but even an empty text takes {self.frame} with this tokenizer"
            )
        return max_tokens - self.frame
