"""Learns merges over words that are already spelled in some first tokens. BPE and WordPiece share this."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokpin_core.kernels.memory import I64
from tokpin_core.kernels.merge_learning import EXHAUSTED, PAIRS_FULL, PLACES_FULL, Learner, Tokens, learn_merges
from tokpin_core.kernels.pair_heap import PairHeap
from tokpin_core.kernels.pair_index import BLOCK_BITS, PairIndex, list_places, number_pairs, size_lists
from tokpin_core.kernels.text import PADDING
from tokpin_core.training.job import Job, return_free_memory
from tokpin_core.training.words import Words, added, new_table

STEPS = 100
"""How often the kernel returns, to report progress and to let an interrupt through."""

BYTES_A_SYMBOL = 16
BYTES_A_PAIR = 32


@dataclass(frozen=True)
class Start:
    """Where merging starts. Word k is `symbols[bounds[k]:bounds[k + 1]]`, and occurs `counts[k]` times."""

    vocabulary: Sequence[bytes]
    """A token that is empty here never merges."""
    symbols: NDArray[Any]
    bounds: I64
    counts: I64
    continuation: bytes = b""
    """The mark of a token that does not start a word. With one, pairs are scored as WordPiece scores them."""
    end_of_word: bytes = b""


def learn(
    start: Start, size: int, job: Job, taken: Iterable[bytes]
) -> tuple[tuple[bytes, ...], tuple[tuple[int, int], ...]]:
    """A vocabulary of up to `size` tokens, and the merges that it took. No merge spells one of `taken`."""
    # Each merge uses up a symbol, so a small corpus needs no tables for a large vocabulary.
    known, size = start.vocabulary, min(size, len(start.vocabulary) + len(start.symbols))
    tokens = _first_tokens(start, size, job.options.token_bytes, taken)
    first_word, learner = tokens.spellings.size, _learner(start, tokens, job)
    del start  # the index has the words now, and its tables are about to grow
    return_free_memory()
    _merge(learner, size, job)
    del learner
    lefts, rights = np.divmod(tokens.merges[len(known) : tokens.count], 1 << 32)
    vocabulary = (*known, *Words.in_table(tokens.spellings).spellings(first_word))
    return vocabulary, tuple(zip(lefts.tolist(), rights.tolist(), strict=True))


def _merge(learner: Learner, size: int, job: Job) -> None:
    tokens = learner.tokens
    while tokens.count < size:
        status = learn_merges(learner, min(size, tokens.count + size // STEPS + 1))
        if status == EXHAUSTED:
            break
        if status == PAIRS_FULL:
            raise job.out_of_memory()
        if status == PLACES_FULL:
            size_lists(learner.index)
            list_places(learner.index)
        job.report("merging", tokens.count, size)


def _first_tokens(start: Start, size: int, max_width: int, taken: Iterable[bytes]) -> Tokens:
    spellings = dict.fromkeys((*start.vocabulary, *taken), 1)
    numbers = {spelling: number for number, spelling in enumerate(spellings)}
    known, first = Words.of(spellings), len(start.vocabulary)
    longest = max_width + len(start.continuation + start.end_of_word)
    words, widths = np.zeros((2, size), np.int32)
    words[:first] = [numbers[token] for token in start.vocabulary]
    widths[:first] = [
        len(token.removeprefix(start.continuation).removesuffix(start.end_of_word) or token) or max_width + 1
        for token in start.vocabulary
    ]
    return Tokens(
        spellings=added(new_table(len(known) + size, len(known.joined) + (size - first) * longest), known),
        words=words,
        widths=widths,
        merges=np.zeros(size, np.int64),
        scratch=np.zeros(longest + PADDING, np.uint8),
        max_width=max_width,
        continuation=len(start.continuation),
        count=first,
    )


def _learner(start: Start, tokens: Tokens, job: Job) -> Learner:
    index = _index(start, len(tokens.words), job)
    pairs = len(index.keys)
    heap = PairHeap(
        scores=np.zeros(pairs, np.float64),
        keys=np.zeros(pairs, np.int64),
        pairs=np.zeros(pairs, np.int32),
        places=np.zeros(pairs, np.int32),
    )
    # WordPiece's score favours rare pairs so strongly that, with no floor, common words would never be reached.
    # For BPE the floor changes no choice, and only keeps the heap small.
    floor = 1 if job.options.min_frequency == 1 else max(int(start.counts.sum()) // job.options.vocab_size, 1)
    floor = max(floor, job.min_count)
    return Learner(
        index=index,
        heap=heap,
        tokens=tokens,
        chains=np.zeros(len(tokens.words), np.int32),
        links=np.zeros(2 * pairs if start.continuation else 0, np.int32),
        floor=2 * floor,  # the heap starts empty, so this is halved at once
        place_limit=_place_limit(start),
    )


def _place_limit(start: Start) -> int:
    """Past this many places, the stale ones are cleared out. One merge adds at most as many as there are symbols."""
    return len(start.symbols) * 5 // 4


def _index(start: Start, size: int, job: Job) -> PairIndex:
    """The arrays are sized for the worst case, but only what is used of them takes memory."""
    symbols = len(start.symbols)
    first_pairs = min(symbols, len(start.vocabulary) ** 2)
    affordable = min((job.max_memory - BYTES_A_SYMBOL * symbols) // BYTES_A_PAIR, 1 << 29)
    pairs = max(first_pairs, min(first_pairs + 2 * symbols, affordable)) + 2 * size + 4
    order = np.argsort(start.counts)
    counts, ends = start.counts[order], 1 + np.cumsum(np.diff(start.bounds)[order])
    last = np.flatnonzero(np.diff(counts, append=0))
    index = PairIndex(
        cells=np.zeros(symbols + 1, np.int32),
        weights=counts[last],
        weight_ends=ends[last],
        block_weights=np.searchsorted(ends[last], np.arange(0, symbols + 1, 1 << BLOCK_BITS), "right").astype(np.int32),
        places=np.zeros(_place_limit(start) + symbols + 1, np.int32),
        keys=np.zeros(pairs, np.int64),
        counts=np.zeros(pairs, np.int64),
        starts=np.zeros(pairs, np.uint32),
        sizes=np.zeros(pairs, np.int32),
        spans=np.ones(size, np.int32),
        frequencies=np.zeros(size, np.int64),
        before=np.zeros(size, np.int32),
        after=np.zeros(size, np.int32),
        min_count=job.min_count,
    )
    index.places[:symbols] = start.symbols  # until there are lists, their memory is free
    number_pairs(index, index.places, start.bounds, order, np.zeros(1 << (first_pairs * 3 // 2).bit_length(), np.int32))
    list_places(index)
    return index
