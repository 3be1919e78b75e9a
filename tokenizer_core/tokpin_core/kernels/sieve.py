"""Finds, 64 bytes at a time, the characters at which a stage may have work to do.

A sieve is a few *boxes* in order, each a range for a byte and a range for the byte after it. A box is four bytes:
lowest first byte, width, lowest second byte, width. It may pass a character that needs nothing, but misses none.
"""

from collections.abc import Iterable

import numpy as np

from tokpin_core.kernels.intrinsics import load_vector, lowest_bit
from tokpin_core.kernels.jit import inline
from tokpin_core.kernels.memory import U8

LANES = 64
_BOX_SIZE = 4
_MAX_BOXES = 8


def build_sieve(pairs: np.ndarray) -> U8:
    """From 256 x 256 flags: whether a first and a second byte can start something of interest."""
    firsts = np.flatnonzero(pairs.any(axis=1))
    gaps = np.diff(firsts)
    widest = np.argsort(-gaps, kind="stable")[: _MAX_BOXES - 1]
    boxes = []
    for group in np.split(firsts, np.sort(widest[gaps[widest] > 1]) + 1) if len(firsts) else ():
        seconds = np.flatnonzero(pairs[group].any(axis=0))
        boxes += [group[0], group[-1] - group[0], seconds[0], seconds[-1] - seconds[0]]
    return np.array(boxes, np.uint8)


def sieve_for(strings: Iterable[bytes]) -> U8:
    pairs = np.zeros((256, 256), np.bool_)
    for string in strings:
        pairs[tuple(string[:2])] = True
    return build_sieve(pairs)


@inline
def sift(sieve: U8, data: U8, position: int) -> int:
    """A bit for each of the next 64 bytes that starts a character and is in a box."""
    first, second = load_vector(data, position, LANES), load_vector(data, position + 1, LANES)
    highest = 0xFF if first >= 0x80 else 0x7F
    bits = box = 0
    while box < len(sieve) and sieve[box] <= highest:
        bits |= (first - sieve[box] <= sieve[box + 1]) & (second - sieve[box + 2] <= sieve[box + 3])
        box += _BOX_SIZE
    return bits & (first & 0xC0 != 0x80)


@inline
def next_sifted(sieve: U8, data: U8, position: int, end: int) -> int:
    """The first place before `end` that passes the sieve, or else `end`."""
    while position < end:
        bits = sift(sieve, data, position)
        if bits:
            return min(position + lowest_bit(bits), end)
        position += LANES
    return end
