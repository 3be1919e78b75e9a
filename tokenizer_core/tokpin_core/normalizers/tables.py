"""The Unicode data of the normalizers, as tokenizers 0.23 has it. `scripts/make_normalizer_tables.py` writes it."""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np

from tokpin_core.kernels.memory import I32, U8
from tokpin_core.normalizers.mappings import Mapping, dense, points_of, runs
from tokpin_core.unicode import classes

_SPACE = 0x20

# A Hangul syllable is a leading consonant, a vowel and perhaps a trailing consonant, numbered in that order.
_VOWELS, _ENDINGS = 21, 28
_NUMBERS = np.arange(19 * _VOWELS * _ENDINGS, dtype=np.int32)
SYLLABLES = 0xAC00 + _NUMBERS
IS_OPEN = _NUMBERS % _ENDINGS == 0
_LEADING = 0x1100 + _NUMBERS // (_VOWELS * _ENDINGS)
_VOWEL = 0x1161 + _NUMBERS // _ENDINGS % _VOWELS
_TRAILING = 0x11A7 + _NUMBERS % _ENDINGS


@functools.cache
def _tables() -> Any:
    return json.loads(Path(__file__).with_name("tables.json").read_bytes())


def _members(ranges: list[list[int]]) -> I32:
    firsts, lasts = np.array(ranges, np.int32).reshape(-1, 2).T
    return runs(firsts, lasts - firsts + 1)


def rule(name: str) -> Mapping:
    """What a `CharacterRule` or a normal form makes of each character that stands alone."""
    table = _tables()[name]
    spaced = _members(table["padded"])
    mapping = Mapping.of(table["changed"]) | Mapping.of_rows(_members(table["dropped"]))
    mapping |= Mapping.of_rows(spaced, _SPACE, spaced, _SPACE)
    if name in ("NFD", "NFKD"):
        mapping |= Mapping.of_rows(SYLLABLES, _LEADING, _VOWEL).select(IS_OPEN)
        mapping |= Mapping.of_rows(SYLLABLES, _LEADING, _VOWEL, _TRAILING).select(~IS_OPEN)
    return mapping


def combining_classes() -> U8:
    marks = _tables()["combining_classes"]
    return dense(points_of("".join(marks)), np.array(list(marks.values())), np.uint8)


def composites() -> Mapping:
    """Each character that NFC composes, and the two that it is made of."""
    open_syllables = Mapping.of_rows(SYLLABLES, _LEADING, _VOWEL).select(IS_OPEN)
    closed_syllables = Mapping.of_rows(SYLLABLES, SYLLABLES - _NUMBERS % _ENDINGS, _TRAILING).select(~IS_OPEN)
    return Mapping.of(_tables()["composites"]) | open_syllables | closed_syllables


def grapheme_classes() -> dict[str, I32]:
    """The members of each class that decides grapheme boundaries, but for Hangul syllables."""
    return {name: _members(ranges) for name, ranges in _tables()["graphemes"].items()}


@functools.cache
def white_space() -> U8:
    return np.trim_zeros(classes.members(classes.with_property("White_Space")), "b").view(np.uint8).copy()


@functools.cache
def word_characters() -> U8:
    return classes.members(classes.word_characters()).view(np.uint8)
