"""The two passes of Unigram training: how often each piece is expected, and how well it can be done without.

The pieces that start at a place are `longest[place]` and its chain of `prefixes`. Results are the same on any CPU and
in any order of words: there is no logarithm, only IEEE arithmetic within a word, and sums across words are integers.
A long word's probability would underflow, so it is kept as `fraction * SMALL ** level`.
"""

from tokpin_core.kernels.intrinsics import prefetch
from tokpin_core.kernels.jit import entry, inline
from tokpin_core.kernels.memory import F64, I32, I64, Struct
from tokpin_core.kernels.piece_seeds import NO_PIECE

UNIT = 1 << 16
"""Expected counts are whole multiples of 1 / UNIT."""
SMALL = 2.0**-256
WORST = -(1 << 62)
AHEAD = 24


class Lattice(Struct):
    longest: I32
    """By place. NO_PIECE inside a character and after a word."""
    places: I32
    """By piece, somewhere that it occurs."""
    sizes: I32
    prefixes: I32


class Paths(Struct):
    """Scratch, by offset in a word."""

    fractions: F64
    levels: I32
    """With `fractions`, the probability of the rest of the word."""
    flows: F64
    """How many of the word's occurrences are expected to have a cut here."""


@inline
def _rescale(value: float, levels: int) -> float:
    """`value * SMALL ** levels`, where two levels down is too little to matter."""
    if levels == 0:
        return value
    return value / SMALL if levels < 0 else value * SMALL if levels == 1 else 0.0


@inline
def _sum_backward(lattice: Lattice, probabilities: F64, word: I32, paths: Paths) -> None:
    fractions, levels = paths.fractions, paths.levels
    fractions[len(word)], levels[len(word)] = 1.0, 0
    for offset in range(len(word) - 1, -1, -1):
        piece = word[offset]
        if piece == NO_PIECE:
            continue
        total, level = 0.0, levels[offset + lattice.sizes[piece]]
        while piece != NO_PIECE:
            end = offset + lattice.sizes[piece]
            if levels[end] < level:
                total, level = _rescale(total, level - levels[end]), levels[end]
            total += _rescale(probabilities[piece] * fractions[end], levels[end] - level)
            piece = lattice.prefixes[piece]
        if total < SMALL:
            total, level = total / SMALL, level + 1
        fractions[offset], levels[offset], paths.flows[offset] = total, level, 0.0


@entry
def expect_pieces(lattice: Lattice, probabilities: F64, bounds: I64, counts: I64, paths: Paths, expected: I64) -> None:
    """Adds to `expected` the uses of each piece in all splits of the words, weighed by their probability."""
    fractions, levels, flows = paths.fractions, paths.levels, paths.flows
    for number in range(len(counts)):
        word = lattice.longest[bounds[number] : bounds[number + 1] - 1]
        _sum_backward(lattice, probabilities, word, paths)
        flows[0] = counts[number] * float(UNIT)
        for offset in range(len(word)):
            ahead = lattice.longest[min(bounds[number] + offset + AHEAD, len(lattice.longest) - 1)]
            prefetch(lattice.sizes, ahead)
            prefetch(lattice.prefixes, ahead)
            prefetch(probabilities, ahead)
            piece = word[offset]
            if piece == NO_PIECE or flows[offset] < 1.0:
                continue
            share = flows[offset] / fractions[offset]
            while piece != NO_PIECE:
                end = offset + lattice.sizes[piece]
                flow = _rescale(probabilities[piece] * fractions[end], levels[end] - levels[offset]) * share
                flows[end] += flow
                expected[piece] += int(flow)
                piece = lattice.prefixes[piece]


@entry
def score_alternatives(lattice: Lattice, scores: I64, best: I64, alternatives: I64) -> None:
    """Sets, for each piece of several characters, the best score of a split into other pieces. `best` is scratch."""
    for whole in range(NO_PIECE + 1, len(scores)):
        if lattice.prefixes[whole] == NO_PIECE:
            continue
        size = lattice.sizes[whole]
        best[size] = 0
        for offset in range(size - 1, -1, -1):
            piece, best[offset] = lattice.longest[lattice.places[whole] + offset], WORST
            while piece != NO_PIECE:
                end = offset + lattice.sizes[piece]
                if end <= size and piece != whole:
                    best[offset] = max(best[offset], scores[piece] + best[end])
                piece = lattice.prefixes[piece]
        alternatives[whole] = best[0]
