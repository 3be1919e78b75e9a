"""Unigram in the pipeline: words solved alone, words whose score runs on through the text, and sampling.

With no pre-tokenizer the libraries solve a whole segment as one lattice, so the rounding of the score so far
settles near-ties. A word is then cached only if its best split wins by more than rounding can move. Any other is
answered with UNSETTLED, and the reviser, which follows the score, solves it in place.

`block.ids` has room for an ID a byte. A reviser parks the table's answers at its far end and writes from the front.
"""

import numpy as np

from tokpin_core.kernels.intrinsics import copy
from tokpin_core.kernels.jit import entry, inline
from tokpin_core.kernels.memory import F64, U8, U32, Struct
from tokpin_core.kernels.text import END, MARKER_LEAD, read_character, starts_with
from tokpin_core.kernels.viterbi import (
    BEST,
    BEST_SINGLE,
    CHECKED,
    NO_TOKEN,
    RESET,
    SAMPLED,
    Lattice,
    Pieces,
    backward,
    forward,
    is_settled,
)
from tokpin_core.kernels.words import Block, Misses

UNSETTLED = NO_TOKEN
_LONGEST_SETTLED = 48
"""In bytes. A longer word seldom recurs and is seldom settled, so trying would mostly solve it twice."""
_DOUBLE_RANGE = 2.0**45
"""Up to here, float64 rounds no more than float32 does within RESET."""


@entry
def solve(lattice: Lattice, misses: Misses) -> int:
    for word in range(misses.count):
        start, end = misses.bounds[word], misses.bounds[word + 1]
        text, ids = misses.text[start:end], misses.ids[start:end]
        _best_path(lattice, text, ids, 0.0)
        misses.sizes[word] = backward(lattice.pieces, text, ids)
    return 0


@entry
def solve_settled(lattice: Lattice, misses: Misses) -> int:
    for word in range(misses.count):
        start, end = misses.bounds[word], misses.bounds[word + 1]
        text, ids = misses.text[start:end], misses.ids[start:end]
        if len(text) <= _LONGEST_SETTLED:
            forward(lattice, text, ids, 0.0, CHECKED, 1.0)
            if is_settled(lattice.pieces, ids):
                misses.sizes[word] = backward(lattice.pieces, text, ids)
                continue
        ids[0], misses.sizes[word] = UNSETTLED, 1
    return 0


@entry
def revise(lattice: Lattice, block: Block) -> int:
    """`block.state` holds the bits of the score so far."""
    pieces, ids = lattice.pieces, block.ids
    score: float = np.int64(block.state).view(np.float64)
    parked = read = _park(block)
    word = size = 0
    while word < block.count:
        last = _settled_until(pieces, block, parked, read, word, score)
        start = block.starts[word]
        if last == word and block.text[start] < MARKER_LEAD:
            text = block.text[start : block.ends[word]]
            score = _best_path(lattice, text, ids[size:], score)
            size += backward(pieces, text, ids[size:])
            word += 1
            read, block.id_ends[word] = parked + block.id_ends[word], size
            continue
        count = parked + block.id_ends[max(last, word + 1)] - read
        score = _add_scores(pieces, ids[read : read + count], score) if last > word else 0.0
        copy(ids, size, ids, read, count)
        for kept in range(word, max(last, word + 1)):
            block.id_ends[kept + 1] += size - (read - parked)
        word, read, size = max(last, word + 1), read + count, size + count
    block.state = np.float64(score).view(np.int64)  # type: ignore[assignment]
    return 0


@inline
def _best_path(lattice: Lattice, text: U8, links: U32, score: float) -> float:
    if lattice.pieces.single:
        return forward(lattice, text, links, score, BEST_SINGLE, 1.0)
    return forward(lattice, text, links, score, BEST, 1.0)


@inline
def _park(block: Block) -> int:
    count = block.id_ends[block.count]
    copy(block.ids, len(block.ids) - count, block.ids, 0, count)
    return len(block.ids) - count


@inline
def _settled_until(pieces: Pieces, block: Block, parked: int, read: int, word: int, score: float) -> int:
    """The first word from `word` on that is a marker, is unsettled, or could take a score out of range."""
    reach = block.starts[word] + ((RESET if pieces.single else _DOUBLE_RANGE) - abs(score)) / pieces.worst
    while word < block.count and block.ends[word] < reach and block.text[block.starts[word]] < MARKER_LEAD:
        if block.ids[read] == UNSETTLED:
            break
        word += 1
        read = parked + block.id_ends[word]
    return word


@inline
def _add_scores(pieces: Pieces, ids: U32, score: float) -> float:
    if pieces.single:
        single = np.float32(score)
        for index in range(len(ids)):
            single += np.float32(pieces.scores[ids[index] + 1])
        return np.float64(single)
    for index in range(len(ids)):
        score += pieces.scores[ids[index] + 1]
    return score


class Sampler(Struct):
    lattice: Lattice
    alpha: F64
    """One element: the power to which each split's probability is raised."""
    seed: int
    prefix_size: int
    word: U8
    """The word prefix, then room for a word."""


@entry
def sample(sampler: Sampler, block: Block) -> int:
    """A reviser that draws every word anew. `block.state` follows the generator, which restarts with each text."""
    lattice, ids = sampler.lattice, block.ids
    lattice.random = sampler.seed ^ block.state
    size = 0
    for word in range(block.count):
        start = block.starts[word]
        if block.text[start] < MARKER_LEAD:
            text = _with_prefix(sampler, block.text, start, block.ends[word] - start)
            forward(lattice, text, ids[size:], 0.0, SAMPLED, sampler.alpha[0])
            size += backward(lattice.pieces, text, ids[size:])
        elif read_character(block.text, start) == END:
            lattice.random = sampler.seed
        else:
            ids[size] = read_character(block.text, start)
            size += 1
        block.id_ends[word + 1] = size
    block.state = sampler.seed ^ lattice.random
    return 0


@inline
def _with_prefix(sampler: Sampler, text: U8, start: int, size: int) -> U8:
    prefix_size = sampler.prefix_size
    if starts_with(text[start : start + size], sampler.word[0:prefix_size]):
        return text[start : start + size]
    copy(sampler.word, prefix_size, text, start, size)
    return sampler.word[0 : prefix_size + size]
