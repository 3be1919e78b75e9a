"""Sets of code points, each an int with one bit for every member, and the Unicode 16 properties as such sets."""

import functools
import json
import operator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

CODE_POINTS = 0x110000
ANY = (1 << CODE_POINTS) - 1


def between(first: int, last: int) -> int:
    return (1 << last + 1) - (1 << first)


def members(characters: int) -> NDArray[np.bool_]:
    """For each code point, whether it is in the set."""
    packed = np.frombuffer(characters.to_bytes(CODE_POINTS // 8, "little"), np.uint8)
    return np.unpackbits(packed, bitorder="little").view(np.bool_)


@functools.cache
def _run_lengths() -> dict[str, list[int]]:
    runs: dict[str, list[int]] = json.loads(Path(__file__).with_name("classes.json").read_bytes())
    return runs


def has_property(name: str) -> bool:
    return name in _run_lengths() or name in tuple("LMNPSZC")


@functools.cache
def with_property(name: str) -> int:
    """A general category such as "L" or "Lu", a script such as "Han", "Alphabetic" or "White_Space"."""
    if len(name) == 1:
        categories = [other for other in _run_lengths() if len(other) == 2 and other[0] == name]
        return functools.reduce(operator.or_, map(with_property, categories))
    runs = _run_lengths()[name]
    flags = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


@functools.cache
def word_characters() -> int:
    r"""What `\w` matches in tiktoken's dialect."""
    parts = map(with_property, ("Alphabetic", "M", "Nd", "Pc"))
    return functools.reduce(operator.or_, parts, between(0x200C, 0x200D))
