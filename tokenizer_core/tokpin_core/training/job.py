"""What every step of one training run needs to know."""

import ctypes
import sys
from dataclasses import dataclass
from typing import Literal

from tokpin_core.errors import InvalidCorpusError, LimitExceededError
from tokpin_core.training.options import MAX_MEMORY, Options, Progress, Report

BYTES_A_WORD = 64
BYTES_A_BYTE = {"bpe": 32, "wordpiece": 32, "unigram": 64}
"""What a distinct word, and each of its bytes, is reckoned to cost over a whole run."""

MAX_DISTINCT_BYTES = 1 << 30
"""Kernels keep places in 32 bits."""


def return_free_memory() -> None:
    """glibc keeps what one phase has freed, and does not use it for the next one's large arrays."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


@dataclass(frozen=True)
class Job:
    options: Options
    threads: int = 1
    max_memory: int = MAX_MEMORY
    progress: Report | None = None

    @property
    def min_count(self) -> int:
        return max(self.options.min_frequency, 1)

    def report(self, phase: Literal["counting", "merging", "pruning"], done: int, total: int = 0) -> None:
        if self.progress:
            self.progress(Progress(phase, done, total))

    def check_memory(self, words: int, size: int) -> None:
        """Refuses distinct words, of `size` bytes in all, that the rest of the run could not afford."""
        if words * BYTES_A_WORD + size * BYTES_A_BYTE[self.options.algorithm] > self.max_memory:
            raise self.out_of_memory()
        if words + size > MAX_DISTINCT_BYTES:
            raise LimitExceededError(
                f"The corpus has over {MAX_DISTINCT_BYTES >> 20:,} MiB of distinct words. Train on a sample of it."
            )

    def out_of_memory(self) -> LimitExceededError:
        return LimitExceededError(
            f"The corpus's distinct words need more than the {self.max_memory / (1 << 20):,.0f} MiB that training may "
            "use. Train on a sample, use a pattern that cuts shorter words, or raise the memory cap."
        )

    def check_size(self, least: int, what: str, otherwise: str = "") -> None:
        if self.options.vocab_size < least:
            raise InvalidCorpusError(
                f"A vocabulary of {self.options.vocab_size:,} cannot hold {what}. "
                f"Ask for at least {least:,}{otherwise}."
            )
