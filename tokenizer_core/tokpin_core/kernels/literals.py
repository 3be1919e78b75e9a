"""Finds which of a set of strings starts at a place in the text.

The set is a graph with one byte on each edge: a trie, or a character map's graph, which shares its endings too.
Edge e leads to the edges `firsts[e]:lasts[e]`, and ends the string numbered `values[e]` unless that is NONE.
Edge 0 leads to the root.
"""

from collections.abc import Sequence

import numpy as np

from tokpin_core.errors import LimitExceededError
from tokpin_core.kernels.intrinsics import load_vector, lowest_bit
from tokpin_core.kernels.jit import inline, kernel
from tokpin_core.kernels.memory import I32, U8, Struct
from tokpin_core.kernels.sieve import LANES
from tokpin_core.kernels.text import is_continuation

MAX_LITERAL_BYTES = 4096
"""The longest string that can be found. A failed match may read this far, so it bounds the work for each byte."""

NONE = -1
UNDECIDED = -2
"""The text ends while a longer string could still match."""


class Literals(Struct):
    labels: U8
    """Padded by a vector."""
    firsts: I32
    lasts: I32
    values: I32


def build_literals(strings: Sequence[bytes]) -> Literals:
    """A trie of strings that are not empty. Of two equal ones, the first is found."""
    if any(len(string) > MAX_LITERAL_BYTES for string in strings):
        raise LimitExceededError(
            f"An added token, or a string to replace, is over {MAX_LITERAL_BYTES:,} bytes long. Shorten or remove it."
        )
    numbers = {string: number for number, string in reversed(list(enumerate(strings)))}
    ordered = sorted(numbers)
    labels, firsts, lasts, values = [0], [], [], []
    edges = [(0, 0, len(ordered))]  # a depth, and the run of strings that pass through the edge
    for depth, start, end in edges:
        ends_here = start < end and len(ordered[start]) == depth
        values.append(numbers[ordered[start]] if ends_here else NONE)
        firsts.append(len(edges))
        start += ends_here
        for index in range(start + 1, end + 1):
            if index == end or ordered[index][depth] != ordered[start][depth]:
                labels.append(ordered[start][depth])
                edges.append((depth + 1, start, index))
                start = index
        lasts.append(len(edges))
    return Literals(
        labels=np.array(labels + [0] * LANES, np.uint8),
        firsts=np.array(firsts, np.int32),
        lasts=np.array(lasts, np.int32),
        values=np.array(values, np.int32),
    )


@inline
def _follow(literals: Literals, edge: int, byte: int) -> int:
    """The edge after `edge` that has this byte, or 0."""
    first, last = literals.firsts[edge], literals.lasts[edge]
    while first < last:
        if literals.labels[first] == byte:  # most edges have one successor, and this branch predicts it
            return first
        first += lowest_bit(load_vector(literals.labels, first, LANES) == byte)
    return 0


@kernel
def longest_match(literals: Literals, data: U8, position: int, size: int) -> tuple[int, int]:
    """The number and the end of the longest string at `position`. The number may be NONE or UNDECIDED."""
    edge, found, end = 0, NONE, position
    furthest = position + MAX_LITERAL_BYTES  # a damaged character map can have a cycle
    while position < size:
        edge = _follow(literals, edge, data[position])
        if edge == 0 or position == furthest:
            return found, end
        position += 1
        if literals.values[edge] != NONE and (position == size or not is_continuation(data[position])):
            found, end = literals.values[edge], position
    return (UNDECIDED if literals.firsts[edge] < literals.lasts[edge] else found), end


@kernel
def shortest_match(literals: Literals, data: U8, position: int, end: int) -> int:
    """The number of the shortest string that `data[position:end]` starts with, or NONE."""
    edge = 0
    for index in range(position, end):
        edge = _follow(literals, edge, data[index])
        if edge == 0 or literals.values[edge] != NONE:
            break
    return literals.values[edge]
