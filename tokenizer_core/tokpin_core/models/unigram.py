"""Unigram, as in T5 and XLM-R: the most probable split, or one drawn at random."""

import hashlib
import math
import operator
from collections.abc import Callable, Sequence

import numpy as np

from tokpin_core.errors import InvalidArgumentError, UnsupportedError
from tokpin_core.kernels.jit import Closure
from tokpin_core.kernels.text import PADDING
from tokpin_core.kernels.unigram import Sampler, revise, sample, solve, solve_settled
from tokpin_core.kernels.viterbi import RING, Lattice, Pieces
from tokpin_core.models.compiled import CompiledModel, Factory
from tokpin_core.models.joints import cuts_before_spaces
from tokpin_core.models.trie import build_trie
from tokpin_core.spec import Spec, Unigram
from tokpin_core.validation import MAX_SCORE

MAX_ALPHA = 1e6
"""With scores within MAX_SCORE, no sum of scores overflows."""

_UNKNOWN_PENALTY = 10.0


def build(spec: Spec, vocabulary: Sequence[bytes]) -> CompiledModel:
    pieces = _pieces(spec, vocabulary)
    # The score starts again at each of the spec's own cuts, but runs on over those that we add.
    cuts = () if spec.splits or spec.word_prefix else cuts_before_spaces(vocabulary)
    if not cuts:
        return CompiledModel(lambda capacity: solve.bind(_new_lattice(pieces)))
    return CompiledModel(
        solver=lambda capacity: solve_settled.bind(_new_lattice(pieces)),
        reviser=lambda capacity: revise.bind(_new_lattice(pieces)),
        splits=cuts,
    )


def sampler(spec: Spec, vocabulary: Sequence[bytes]) -> Callable[[float, int], Factory]:
    """Given alpha and a seed, a reviser to run in place of the model's own. The word table stays valid.

    It draws from all splits, each in proportion to its probability to the power alpha.
    """
    pieces, prefix = _pieces(spec, vocabulary), spec.word_prefix.encode()

    def with_options(alpha: float, seed: int) -> Factory:
        if not 0 <= alpha <= MAX_ALPHA:
            raise InvalidArgumentError(f"alpha must be from 0 to {MAX_ALPHA:,.0f}, not {alpha}. 0.1 is a usual choice.")
        # Hashed, so that seeds which differ by the generator's step do not share a sequence.
        digest = hashlib.sha256(b"%x" % operator.index(seed)).digest()

        def reviser(capacity: int) -> Closure:
            word = np.empty(len(prefix) + (capacity if prefix else 0) + PADDING, np.uint8)
            word[: len(prefix)] = list(prefix)
            return sample.bind(
                Sampler(
                    lattice=_new_lattice(pieces),
                    alpha=np.array([alpha], np.float64),
                    seed=int.from_bytes(digest[:8], "little", signed=True),
                    prefix_size=len(prefix),
                    word=word,
                )
            )

        return reviser

    return with_options


def _pieces(spec: Spec, vocabulary: Sequence[bytes]) -> Pieces:
    model = spec.model
    assert isinstance(model, Unigram)
    scores = np.array(model.scores, np.float64)
    if not np.abs(scores).max(initial=0) <= MAX_SCORE:
        raise UnsupportedError(f"Unigram scores must lie within {MAX_SCORE:g} of zero.")
    single = model.arithmetic == "sentencepiece"
    scores = scores.astype(np.float32 if single else np.float64)
    unknown_score = (scores.min() if len(scores) else 0.0) - _UNKNOWN_PENALTY
    table = np.full(len(vocabulary) + 2, -math.inf)
    table[1 : len(scores) + 1], table[-1] = scores[: len(vocabulary)], unknown_score
    return Pieces(
        nodes=build_trie(vocabulary[: len(scores)]),
        scores=table,
        byte_fallback=np.array(model.byte_fallback, np.int32),
        unknown=-1 if model.unknown is None else model.unknown,
        single=single,
        worst=min(math.ceil(max(abs(unknown_score), scores.max(initial=0))) + 1, 1 << 62),
    )


def _new_lattice(pieces: Pieces) -> Lattice:
    return Lattice(pieces=pieces, best=np.full(RING, -math.inf), second=np.full(RING, -math.inf))
