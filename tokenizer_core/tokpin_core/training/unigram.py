"""Unigram: fits the pieces' probabilities by EM, drops those whose loss the corpus would feel least, and repeats.

Counts and scores are integers, and logarithms come from a series, so no result depends on the CPU or its libraries.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from tokpin_core.kernels.memory import F64, I64
from tokpin_core.kernels.piece_lattice import UNIT, Lattice, Paths, expect_pieces, score_alternatives
from tokpin_core.kernels.piece_seeds import NO_PIECE
from tokpin_core.spec import Spec, Unigram
from tokpin_core.training.job import Job
from tokpin_core.training.outline import BYTE_NAMES, special_tokens, with_unknown
from tokpin_core.training.seeds import Pieces, first_pieces, stopped_bounds
from tokpin_core.training.words import Words

EM_STEPS = 2
KEPT_PERCENT = 75
SCORE_UNIT = 1 << 10
"""Scores are whole multiples of 1 / SCORE_UNIT, which every file format and every sum keeps exactly."""
TOKEN_COST = 16 * SCORE_UNIT
"""What one more token adds to the loss. By likelihood alone, rare long pieces would crowd out ones that save tokens."""
LEAST_COUNT = UNIT // 16
LN_2 = 0.6931471805599453


def train_unigram(outline: Spec, words: Words, job: Job) -> Spec:
    specials, unknown = with_unknown(job.options, "<unk>")
    reserved = len(specials) + len(BYTE_NAMES)
    scores = fit(words, job.options.vocab_size - reserved, job, {*BYTE_NAMES, *map(str.encode, specials)})
    model = Unigram((0.0,) * reserved + tuple(scores.values()), unknown, tuple(range(len(specials), reserved)))
    vocabulary = (b"",) * reserved + tuple(scores)
    return replace(outline, vocabulary=vocabulary, model=model, added_tokens=special_tokens(specials, 0))


def fit(words: Words, size: int, job: Job, taken: set[bytes]) -> dict[bytes, float]:
    """Up to `size` pieces with their scores, the best first.

    A character that loses its place in the vocabulary stays in the lattice: the fallback will spell it.
    """
    pieces, occurrences = first_pieces(words, job, taken)
    allowed = (occurrences >= job.min_count) & [spelling not in taken for spelling in pieces.spellings]
    first = int(allowed.sum())
    chosen = allowed
    counts = _refit(pieces.lattice, occurrences * UNIT, words, job.threads)
    while (remaining := int(chosen.sum())) > size:
        job.report("pruning", first - remaining, first - size)
        ranked = np.argsort(-_losses(pieces, counts, job.options.vocab_size), kind="stable")
        chosen = np.zeros_like(allowed)
        chosen[ranked[allowed[ranked]][: max(size, remaining * KEPT_PERCENT // 100)]] = True
        keep = chosen | pieces.characters
        pieces, allowed, chosen = pieces.only(keep), allowed[keep], chosen[keep]
        counts = _refit(pieces.lattice, counts[keep], words, job.threads)
    job.report("pruning", first - remaining, first - remaining)
    scores = _scores(_probabilities(counts)[chosen]) / SCORE_UNIT
    order = np.argsort(-scores, kind="stable")
    return dict(zip(pieces.spellings[chosen][order], scores[order].tolist(), strict=True))


def _refit(lattice: Lattice, counts: I64, words: Words, threads: int) -> I64:
    for _ in range(EM_STEPS):
        counts = _expect(lattice, _probabilities(counts), words, threads)
    return counts


def _probabilities(counts: I64) -> F64:
    """Taking a half from each count starves the pieces that are hardly used, as a sparse prior would."""
    discounted = np.maximum(counts - UNIT // 2, LEAST_COUNT)
    return np.asarray(discounted / float(discounted[NO_PIECE + 1 :].sum()))


def _expect(lattice: Lattice, probabilities: F64, words: Words, threads: int) -> I64:
    bounds = stopped_bounds(words)

    def expect(first: int, last: int) -> I64:
        size = int(np.diff(bounds[first : last + 1]).max(initial=0))
        paths = Paths(fractions=np.zeros(size), levels=np.zeros(size, np.int32), flows=np.zeros(size))
        expected = np.zeros(len(probabilities), np.int64)
        expect_pieces(lattice, probabilities, bounds[first : last + 1], words.counts[first:last], paths, expected)
        return expected

    cuts = np.searchsorted(bounds, bounds[-1] * np.arange(threads + 1) // threads).tolist()
    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(expect, cuts, cuts[1:]), np.zeros(len(probabilities), np.int64))


def _losses(pieces: Pieces, counts: I64, vocab_size: int) -> F64:
    """What the corpus would lose, in log-likelihood and in tokens, if each piece gave way to its best alternative."""
    lattice, scores = pieces.lattice, _scores(_probabilities(counts)) - TOKEN_COST
    # What replaces a character is its bytes, each reckoned as likely as the average token.
    alternatives = lattice.sizes * (_scores(np.array([1 / vocab_size])) - TOKEN_COST)
    score_alternatives(lattice, scores, np.zeros(lattice.sizes.max() + 1, np.int64), alternatives)
    return np.asarray(counts.astype(np.float64) * (scores - alternatives))


def _scores(probabilities: F64) -> I64:
    """Natural logarithms in SCORE_UNITs, from ln(x) = 2 artanh((x - 1) / (x + 1))."""
    fractions, exponents = np.frexp(probabilities)
    ratio = (fractions - 1) / (fractions + 1)
    series = np.zeros_like(ratio)
    for power in range(21, 0, -2):
        series = series * ratio * ratio + 1 / power
    return np.asarray(np.rint((2 * ratio * series + exponents * LN_2) * SCORE_UNIT), np.int64)
