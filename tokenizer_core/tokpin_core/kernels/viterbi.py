"""One word's best split under a Unigram model, or a split drawn at random.

The forward pass keeps scores only for the positions that a token can still reach, in rings, and leaves a *link*
in `ids[end - 1]` for the token that ends there: `close << 31 | bytes << 21 | token`. The backward pass turns the
links into IDs in place. So a word of any length needs no memory but its output. Between words the rings hold -inf.

Sums are made in the reference libraries' order and precision, and the earliest start wins a tie, as it does there.
"""

import math

import numpy as np

from tokpin_core.errors import InvalidTextError
from tokpin_core.kernels.hashing import GOLDEN
from tokpin_core.kernels.intrinsics import choose, copy, shift_right, wrapping_add, wrapping_multiply
from tokpin_core.kernels.jit import inline, kernel
from tokpin_core.kernels.memory import F64, I32, I64, U8, U32, Struct
from tokpin_core.kernels.text import character_size
from tokpin_core.kernels.trie import child, is_child, token_of

RING = 1024
"""More than the longest token has bytes."""
NO_TOKEN = (1 << 21) - 2
"""In a link, a character that no token spells. No real ID is this large."""
_TOKEN_BITS, _CLOSE_BIT = 21, 31

RESET = 100_000.0
"""Past this, sentencepiece takes the current score off all that it holds, to keep float32 precise."""
ROUNDING = 2.0**-8 * 1.01
"""A little more than the most that a float32 sum within RESET can be off."""

BEST, BEST_SINGLE, CHECKED, SAMPLED = range(4)
"""Modes: float64; float32 with resets; float64, marking choices that rounding could turn; at random."""

_NEVER = -math.inf
_NO_UNKNOWN_TOKEN = (
    "The text has a character that this Unigram tokenizer cannot spell, and the tokenizer has no unknown token. "
    "Use one that has an unknown token or byte fallback."
)


class Pieces(Struct):
    nodes: I64
    scores: F64
    """Of token k at k + 1. First comes -inf, for a node with no token, and last an unknown character's score."""
    byte_fallback: I32
    unknown: int
    """Or -1."""
    single: bool
    """Whether sums are float32."""
    worst: int
    """No score is further from zero."""


class Lattice(Struct):
    pieces: Pieces
    best: F64
    """A ring, by position: the best score of a path to it. When sampling, the log of all paths' weight."""
    second: F64
    random: int = 0


@inline
def forward(lattice: Lattice, text: U8, links: U32, score: float, mode: int, alpha: float) -> float:
    """Fills `links`, starting from `score`. Returns the score at the end. `mode` should be a constant."""
    nodes, scores = lattice.pieces.nodes, lattice.pieces.scores
    start = characters = 0
    while start < len(text):
        if mode == BEST_SINGLE and abs(score) > RESET:
            _reset(lattice, start, len(text), score)
            score = 0.0
        following = start + character_size(text[start])
        node, covered = nodes[0], False
        for last in range(start, len(text)):
            node = child(nodes, node, text[last])
            if not is_child(node, text[last]):
                break
            token = token_of(node)
            covered |= (last + 1 == following) & (token >= 0)
            _offer(lattice, links, start, last + 1, token, score + alpha * scores[token + 1], mode)
        if not covered:
            _offer(lattice, links, start, following, NO_TOKEN, score + alpha * scores[len(scores) - 1], mode)
        start, slot = following, following & (RING - 1)
        score, lattice.best[slot] = lattice.best[slot], _NEVER
        if mode == CHECKED:
            # Each of two paths is rounded once a token, so at most once a character.
            characters += 1
            links[start - 1] |= (score - lattice.second[slot] <= 2 * characters * ROUNDING) << _CLOSE_BIT
            lattice.second[slot] = _NEVER
    return score


@inline
def _offer(lattice: Lattice, links: U32, start: int, end: int, token: int, score: float, mode: int) -> None:
    slot = end & (RING - 1)
    held = lattice.best[slot]
    if mode == BEST_SINGLE:
        score = _to_single(score)
    if mode == CHECKED:
        lattice.second[slot] = max(lattice.second[slot], min(score, held))
    wins, total = score > held, score if score > held else held
    if mode == SAMPLED and score > _NEVER:
        # Keeping each offer by its share of the weight so far draws one in proportion to all of it.
        total += math.log1p(math.exp(-abs(score - held)))
        wins = _uniform(lattice) < math.exp(score - total)
    lattice.best[slot] = total
    links[end - 1] = choose(wins, (end - start) << _TOKEN_BITS | token, links[end - 1])


@inline
def _to_single(score: float) -> float:
    return np.float64(np.float32(score))


@kernel
def _reset(lattice: Lattice, start: int, end: int, offset: float) -> None:
    for position in range(start + 1, min(end + 1, start + RING)):
        lattice.best[position & (RING - 1)] = _to_single(lattice.best[position & (RING - 1)] - offset)


@inline
def _uniform(lattice: Lattice) -> float:
    """SplitMix64, in [0, 1)."""
    bits = lattice.random = wrapping_add(lattice.random, GOLDEN)
    bits = wrapping_multiply(bits ^ shift_right(bits, 30), 0xBF58476D1CE4E5B9 - (1 << 64))
    bits = wrapping_multiply(bits ^ shift_right(bits, 27), 0x94D049BB133111EB - (1 << 64))
    return shift_right(bits ^ shift_right(bits, 31), 11) * 2.0**-53


@inline
def _token(link: int) -> int:
    return link & ((1 << _TOKEN_BITS) - 1)


@inline
def _length(link: int) -> int:
    return link >> _TOKEN_BITS & (RING - 1)


@inline
def _is_unknown(pieces: Pieces, link: int) -> bool:
    return (_token(link) == NO_TOKEN) | (_token(link) == pieces.unknown)


@inline
def is_settled(pieces: Pieces, links: U32) -> bool:
    """After a CHECKED pass: whether the path wins from any starting score, and its IDs tell its score."""
    end = len(links)
    while end:
        link = links[end - 1]
        if link >> _CLOSE_BIT or _is_unknown(pieces, link):
            return False
        end -= _length(link)
    return True


@kernel
def backward(pieces: Pieces, text: U8, ids: U32) -> int:
    """Turns the links in `ids` into IDs, and returns their number. A run of unknowns is spelled as one."""
    first = end = len(text)
    while end:
        link = ids[end - 1]
        token, start = _token(link), end - _length(link)
        if _is_unknown(pieces, link):
            while start and _is_unknown(pieces, ids[start - 1]):
                token, start = NO_TOKEN, start - _length(ids[start - 1])
        if token != NO_TOKEN or not len(pieces.byte_fallback):
            if token == NO_TOKEN and pieces.unknown < 0:
                raise InvalidTextError(_NO_UNKNOWN_TOKEN)
            first -= 1
            ids[first] = pieces.unknown if token == NO_TOKEN else token
        else:
            first -= end - start
            for offset in range(end - start):
                ids[first + offset] = pieces.byte_fallback[text[start + offset]]
        end = start
    copy(ids, 0, ids, first, len(text) - first)
    return len(text) - first
