"""The pieces that Unigram training starts from, and where in the words each of them occurs."""

from collections.abc import Set
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tokpin_core.kernels.memory import I32, I64
from tokpin_core.kernels.piece_lattice import Lattice
from tokpin_core.kernels.piece_seeds import GROUP_SIZE, NO_PIECE, STOP, Seeds, find_seeds
from tokpin_core.kernels.text import PADDING
from tokpin_core.training.job import Job
from tokpin_core.training.words import Words

SEEDS_A_TOKEN = 5


@dataclass(frozen=True)
class Pieces:
    """Pieces in the order of their bytes, after an empty one that stands for none."""

    lattice: Lattice
    spellings: NDArray[np.object_]

    @property
    def characters(self) -> NDArray[np.bool_]:
        return np.asarray(self.lattice.prefixes == NO_PIECE)

    def only(self, keep: NDArray[np.bool_]) -> "Pieces":
        """The chosen pieces, which must include all `characters`. This one is not to be used again."""
        kept = np.flatnonzero(keep)
        return Pieces(_renumbered(self.lattice, kept), self.spellings[kept])


def first_pieces(words: Words, job: Job, taken: Set[bytes]) -> tuple[Pieces, I64]:
    """Every character and the substrings that cover the most text, with how often each occurs."""
    seeds = _search(words, job)
    found = slice(seeds.piece_count)
    places, sizes, counts, prefixes = (
        seeds.places[found],
        seeds.sizes[found],
        seeds.counts[found],
        seeds.prefixes[found],
    )
    text, lattice = seeds.text.tobytes(), Lattice(longest=seeds.longest, places=places, sizes=sizes, prefixes=prefixes)
    del seeds

    chosen = prefixes == NO_PIECE
    chosen[_highest(counts * sizes, SEEDS_A_TOKEN * job.options.vocab_size)] = True
    kept = np.flatnonzero(chosen)
    rows = zip(places[kept].tolist(), sizes[kept].tolist(), strict=True)
    spellings = np.array([text[place : place + size] for place, size in rows], object)
    usable = (prefixes[kept] == NO_PIECE) | [spelling not in taken for spelling in spellings]
    return Pieces(_renumbered(lattice, kept[usable]), spellings[usable]), counts[kept[usable]]


def _highest(values: I64, count: int) -> NDArray[np.intp]:
    """The indices of the highest values, and on a tie the first."""
    surplus = max(len(values) - count, 0)
    least = np.partition(values, surplus)[surplus]
    return np.concatenate([np.flatnonzero(values > least), np.flatnonzero(values == least)])[:count]


def stopped_bounds(words: Words) -> I64:
    """Where the words start in the lattice, which has a place for the stop after each."""
    return words.bounds + np.arange(len(words.bounds))


def _search(words: Words, job: Job) -> Seeds:
    text = np.concatenate([np.insert(words.joined, words.bounds[1:], STOP), np.full(PADDING, STOP, np.uint8)])
    order = np.flatnonzero((text & 0xC0 != 0x80) & (text != STOP)).astype(np.int32)
    max_size = job.options.token_bytes
    pieces = 3 * len(order) + 1  # a suffix tree's nodes and the characters; only those found take memory
    seeds = Seeds(
        text=text,
        weights=np.repeat(words.counts, np.diff(words.bounds) + 1),
        order=order,
        longest=np.zeros(len(text), np.int32),
        places=np.zeros(pieces, np.int32),
        sizes=np.zeros(pieces, np.int32),
        counts=np.zeros(pieces, np.int64),
        prefixes=np.zeros(pieces, np.int32),
        spare=np.zeros(len(order), np.int32),
        groups=np.zeros((max_size + 8) * 256 * GROUP_SIZE, np.int64),
        next_bytes=np.zeros(257, np.uint8),
        members=np.zeros(256, np.int32),
        totals=np.zeros(256, np.int64),
        min_count=max(job.min_count, 2),
        max_size=max_size,
    )
    find_seeds(seeds)
    return seeds


def _renumbered(lattice: Lattice, kept: NDArray[np.intp]) -> Lattice:
    """Piece `kept[k]` becomes piece k. Wherever another stood, its longest kept prefix takes its place."""
    numbers: I32 = np.full(len(lattice.sizes), -1, np.int32)
    numbers[kept] = np.arange(len(kept))
    pending = np.flatnonzero(numbers < 0)
    while len(pending):
        numbers[pending] = numbers[lattice.prefixes[pending]]
        pending = pending[numbers[pending] < 0]
    longest = lattice.longest
    for first in range(0, len(longest), 1 << 16):  # in place, since it is the largest array
        longest[first : first + (1 << 16)] = numbers.take(longest[first : first + (1 << 16)])
    prefixes = numbers[lattice.prefixes[kept]]
    return Lattice(longest=longest, places=lattice.places[kept], sizes=lattice.sizes[kept], prefixes=prefixes)
