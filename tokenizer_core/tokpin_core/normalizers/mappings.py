"""Rules that replace one character at a time, as arrays, so that a run of them can be fused into one table."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tokpin_core.errors import LimitExceededError
from tokpin_core.kernels.memory import I32, U8
from tokpin_core.kernels.rewrite import JOINS, SIZE_BITS, CharacterTable
from tokpin_core.kernels.sieve import LANES, build_sieve

MAX_REPLACEMENT_BYTES = (1 << SIZE_BITS) - 1
"""What one character may grow to. Unicode's longest is 33 bytes."""

MAX_TABLE_BYTES = (1 << 32 - SIZE_BITS) - 1
"""All of one table's replacements together. BERT's take 0.5 MB."""

NO_POINTS: I32 = np.empty(0, np.int32)


def points_of(text: str) -> I32:
    return np.frombuffer(text.encode("utf-32-le"), "<i4")


def padded(data: bytes) -> U8:
    return np.frombuffer(data + bytes(LANES), np.uint8)


def runs(starts: I32, sizes: I32) -> I32:
    """The numbers in each `range(start, start + size)`, end to end."""
    ends = np.cumsum(sizes, dtype=np.int32)
    numbers = np.arange(sizes.sum(), dtype=np.int32)
    numbers += np.repeat(starts - ends + sizes, sizes)
    return numbers


def dense(points: I32, values: np.ndarray | int, dtype: type) -> np.ndarray:
    """A table by code point that is zero but at `points`. Its last entry stands for all later ones."""
    table: np.ndarray = np.zeros(points.max(initial=0) + 2, dtype)
    table[points] = values
    return table


def among(points: I32, members: I32) -> np.ndarray:
    """`np.isin` for code points, without its sort."""
    return dense(members, True, np.bool_).take(points, mode="clip")


@dataclass(frozen=True)
class Mapping:
    """Code point `keys[k]` becomes the next `sizes[k]` of `points`. Keys are distinct, in any order."""

    keys: I32
    sizes: I32
    points: I32

    @classmethod
    def of(cls, changes: dict[str, str]) -> Self:
        sizes = np.array([len(new) for new in changes.values()], np.int32)
        return cls(points_of("".join(changes)), sizes, points_of("".join(changes.values())))

    @classmethod
    def of_rows(cls, keys: I32, *columns: I32 | int) -> Self:
        """Each key becomes one code point from each column."""
        points = np.stack(np.broadcast_arrays(keys, *columns), axis=1)[:, 1:].astype(np.int32)
        return cls(keys, np.full(len(keys), len(columns), np.int32), points.ravel())

    def __or__(self, other: "Mapping") -> "Mapping":
        """Both mappings, which must share no key."""
        return Mapping(*(np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True)))

    def select(self, chosen: np.ndarray) -> "Mapping":
        return Mapping(self.keys[chosen], self.sizes[chosen], self.points[np.repeat(chosen, self.sizes)])

    def totals(self, numbers: np.ndarray) -> I32:
        """For each key, the sum of the numbers given for its points."""
        sums = np.concatenate(([0], np.cumsum(numbers)), dtype=np.int64)
        return np.diff(sums[np.cumsum(self.sizes)], prepend=0).astype(np.int32)

    def then(self, after: "Mapping") -> "Mapping":
        """This mapping followed by `after`."""
        if not (len(self.keys) and len(after.keys)):
            return self if len(self.keys) else after
        rows = dense(after.keys, np.arange(1, len(after.keys) + 1), np.int32).take(self.points, mode="clip")
        # Row 0 stands for a point that `after` keeps. Such points are read from behind its replacements.
        row_sizes = np.concatenate(([1], after.sizes), dtype=np.int32)
        sizes, starts = row_sizes[rows], (np.cumsum(row_sizes, dtype=np.int32) - row_sizes - 1)[rows]
        starts[rows == 0] = len(after.points) + np.flatnonzero(rows == 0)
        check_size(sizes.sum(), MAX_TABLE_BYTES, "its replacements take")
        points = np.concatenate((after.points, self.points))[runs(starts, sizes)]
        untouched = after.select(~among(after.keys, self.keys))
        return Mapping(self.keys, self.totals(sizes), points) | untouched

    def table(self, joining: I32 = NO_POINTS) -> CharacterTable:
        """The mapping as kernels read it, with the characters in `joining` left to a resolver."""
        points = self.points
        sizes = self.totals(1 + (points >= 0x80).view(np.int8) + (points >= 0x800) + (points >= 0x10000))
        pool = b"\0" + points.astype("<i4").tobytes().decode("utf-32-le").encode()
        check_size(sizes.max(initial=0), MAX_REPLACEMENT_BYTES, "one character becomes")
        check_size(len(pool), MAX_TABLE_BYTES, "its replacements take")
        entries = np.concatenate((np.cumsum(sizes) - sizes + 1 << SIZE_BITS | sizes, np.full(len(joining), JOINS)))
        keys = np.concatenate((self.keys, joining))
        return CharacterTable(entries=dense(keys, entries, np.uint32), pool=padded(pool), sieve=_sieve(keys))


IDENTITY = Mapping.of({})


def check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise LimitExceededError(f"The normalizer is too large: {what} over {limit:,} bytes. Use shorter replacements.")


def _sieve(points: I32) -> U8:
    pairs = np.zeros((256, 256), np.bool_)
    pairs[points[points < 0x80]] = True
    # The first two bytes of a character spell all but its lowest 0, 6 or 12 bits.
    for first, stop, lead, shift in (0x80, 0x800, 0xC0, 0), (0x800, 0x10000, 0xE0, 6), (0x10000, 0x110000, 0xF0, 12):
        heads = np.flatnonzero(np.bincount(points[(points >= first) & (points < stop)] >> shift))
        pairs[lead | heads >> 6, 0x80 | heads & 0x3F] = True
    return build_sieve(pairs)
