"""Spells words in characters, for the models that mark a character's place in its word."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tokpin_core.kernels.memory import I64, U32
from tokpin_core.training.job import Job
from tokpin_core.training.merges import Start
from tokpin_core.training.words import Words
from tokpin_core.unicode.classes import CODE_POINTS

ALPHABETS_END = 0x800
"""Below this a character gets both its forms, whichever was seen. Above it, scripts are too large for that."""


@dataclass(frozen=True)
class Forms:
    """Words as *forms*: a character's code point, plus CODE_POINTS where it carries the mark."""

    forms: U32
    bounds: I64
    totals: I64
    """By form, how often it occurs in the corpus."""
    continuation: bytes
    end_of_word: bytes

    @classmethod
    def of(cls, words: Words, continuation: bytes = b"", end_of_word: bytes = b"") -> "Forms":
        forms = np.frombuffer(str(words.joined.data, "utf-8").encode("utf-32-le"), np.uint32).copy()
        lengths = np.add.reduceat(words.joined & 0xC0 != 0x80, words.bounds[:-1], dtype=np.int32)
        bounds = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        if continuation:
            forms += CODE_POINTS
            forms[bounds[:-1]] -= CODE_POINTS
        elif end_of_word:
            forms[bounds[1:] - 1] += CODE_POINTS
        totals = np.zeros(2 * CODE_POINTS, np.int64)
        np.add.at(totals, forms, np.repeat(words.counts, lengths))
        return cls(forms, bounds, totals, continuation, end_of_word)

    def spell(self, form: int) -> bytes:
        character = chr(form % CODE_POINTS).encode()
        return character if form < CODE_POINTS else self.continuation + character + self.end_of_word


def start_from_characters(
    words: Words, job: Job, reserved: Sequence[str], unknown: int, continuation: bytes = b"", end_of_word: bytes = b""
) -> Start:
    """IDs for the `reserved` tokens, then plain characters by code point, then marked ones."""
    spelled = Forms.of(words, continuation, end_of_word)
    totals = spelled.totals.reshape(2, CODE_POINTS)
    wanted = (totals > 0) & (totals.sum(axis=0) >= job.min_count)
    wanted[:, :ALPHABETS_END] = wanted[:, :ALPHABETS_END].any(axis=0)
    alphabet = np.flatnonzero(wanted)
    job.check_size(
        len(reserved) + len(alphabet),
        "the special tokens and the corpus's characters",
        ", or set min_frequency to leave out rare characters",
    )
    ids = np.full(2 * CODE_POINTS, unknown, np.int32)
    ids[alphabet] = len(reserved) + np.arange(len(alphabet))
    vocabulary = [b""] * len(reserved) + [spelled.spell(form) for form in alphabet.tolist()]
    return Start(vocabulary, ids[spelled.forms], spelled.bounds, words.counts, continuation, end_of_word)
