"""A corpus's distinct words with their counts, which is all that a trainer sees of it."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tokpin_core.kernels.memory import I64, U8
from tokpin_core.kernels.text import PADDING
from tokpin_core.kernels.word_counts import WordCounts, add_counts
from tokpin_core.models.packing import end_to_end

KEYS_AHEAD = 128


@dataclass
class Words:
    """Word k is `text[bounds[k]:bounds[k + 1]]`. The order is arbitrary, so no result may depend on it."""

    text: U8
    """Padded."""
    bounds: I64
    counts: I64

    @classmethod
    def of(cls, counts: Mapping[bytes, int]) -> "Words":
        text, bounds = end_to_end(list(counts))
        return cls(text, bounds.astype(np.int64), np.array(list(counts.values()), np.int64))

    @classmethod
    def in_table(cls, table: WordCounts) -> "Words":
        return cls(table.text, table.bounds[: table.size + 1], table.counts[: table.size])

    def copy(self) -> "Words":
        return Words(self.text[: self.bounds[-1] + PADDING].copy(), self.bounds.copy(), self.counts.copy())

    def take(self) -> tuple[U8, I64, I64]:
        """Gives up `joined`, `bounds` and `counts`, so that their memory goes when the taker is done with them."""
        taken = self.joined, self.bounds, self.counts
        self.text, self.bounds, self.counts = np.zeros(PADDING, np.uint8), np.zeros(1, np.int64), np.zeros(0, np.int64)
        return taken

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def joined(self) -> U8:
        return self.text[: self.bounds[-1]]

    def spellings(self, start: int = 0, end: int | None = None) -> list[bytes]:
        bounds = self.bounds[start : None if end is None else end + 1]
        text = self.text[bounds[0] : bounds[-1]].tobytes()
        return [text[first:last] for first, last in pairwise((bounds - bounds[0]).tolist())]


def new_table(words: int, size: int) -> WordCounts:
    """An empty table with room for at least this many words, of this many bytes in all."""
    words = 1 << (words - 1).bit_length()
    return WordCounts(
        slots=np.zeros(4 * words, np.int64),
        text=np.zeros(size + PADDING, np.uint8),
        bounds=np.zeros(words + 1, np.int64),
        counts=np.zeros(words, np.int64),
        keys=np.zeros(KEYS_AHEAD, np.int64),
        seed=secrets.randbits(62),
    )


def added(table: WordCounts, words: Words) -> WordCounts:
    """The table, or a larger copy of it, with the words' counts added."""
    old = Words.in_table(table)
    if len(old) + len(words) > len(table.counts) or len(old.joined) + len(words.joined) + PADDING > len(table.text):
        # Text is touched only as it is used, so room for it costs nothing.
        table = added(new_table(len(old) + len(words), 4 * (len(old.joined) + len(words.joined))), old)
    add_counts(table, words.text, words.bounds, words.counts)
    return table
