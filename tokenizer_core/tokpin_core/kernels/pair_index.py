"""The distinct words of a corpus as tokens, with the count and the places of every adjacent pair.

Each first symbol of a word has a *cell*, and a token covers the cells of the symbols that it was made from. A
token's first cell holds the number of the pair that starts there, or WORD_END. Its other cells are negative, and
the last of them is minus the distance to the first.
Words stand in order of their counts, so a place tells its word's count: its *weight*.

A pair is born in the merge that makes the newer of its two tokens, and from then on only loses occurrences. So its
list of places is written once, in order, and a place is stale if its cell holds another number. No pair is ever
looked up by hash: an old one is read from its cell, and a new one is found by its other token.
"""

from tokpin_core.kernels.intrinsics import prefetch
from tokpin_core.kernels.jit import entry, inline, kernel
from tokpin_core.kernels.memory import I32, I64, U32, Struct

WORD_END = 0
"""The number of no pair. Its row takes the updates that would otherwise need a branch."""

BLOCK_BITS = 8

AHEAD = 32
"""How many places ahead a cell is fetched."""


class PairIndex(Struct):
    cells: I32
    weights: I64
    """Each distinct weight. Its words end at the same index of `weight_ends`."""
    weight_ends: I64
    block_weights: I32
    """For each block of places, the index of its first weight."""
    places: I32
    """Every pair's list: `places[starts[pair]:][:sizes[pair]]`."""
    # By pair:
    keys: I64
    """The left token above the right one, so that the order of keys is the order of ties."""
    counts: I64
    starts: U32
    sizes: I32
    # By token:
    spans: I32
    """How many cells it covers."""
    frequencies: I64
    before: I32
    """The newest pair that has this token on the left of the newer one."""
    after: I32
    min_count: int
    """A rarer pair can never merge, and gets no list."""
    pair_count: int = 1
    place_count: int = 0


@inline
def left_token(index: PairIndex, pair: int) -> int:
    return index.keys[pair] >> 32


@inline
def right_token(index: PairIndex, pair: int) -> int:
    return index.keys[pair] & 0xFFFFFFFF


@inline
def _weight(index: PairIndex, place: int) -> int:
    number = index.block_weights[place >> BLOCK_BITS]
    while place >= index.weight_ends[number]:
        number += 1
    return index.weights[number]


@inline
def _new_pair(index: PairIndex, left: int, right: int) -> int:
    pair = index.pair_count
    index.keys[pair], index.counts[pair], index.sizes[pair] = left << 32 | right, 0, 0
    index.pair_count += 1
    return pair


@inline
def _hold(index: PairIndex, place: int, pair: int, weight: int) -> None:
    index.cells[place] = pair
    index.counts[pair] += weight
    index.sizes[pair] += 1


@inline
def _previous(index: PairIndex, place: int) -> int:
    """Where the token before this one starts. Cell 0 belongs to no word, so there always is one."""
    return place - 1 + min(index.cells[place - 1], 0)


@inline
def _open_lists(index: PairIndex, first: int) -> None:
    """Gives each pair from `first` on an empty list with room for its size."""
    for pair in range(first, index.pair_count):
        if index.counts[pair] >= index.min_count:
            index.starts[pair] = index.place_count
            index.place_count += index.sizes[pair]
        index.sizes[pair] = 0


@inline
def _list(index: PairIndex, place: int, first: int) -> None:
    pair = index.cells[place]
    if pair >= first and index.counts[pair] >= index.min_count:
        index.places[index.starts[pair] + index.sizes[pair]] = place
        index.sizes[pair] += 1


@entry
def size_lists(index: PairIndex) -> None:
    """Sets each pair's size to the number of places that still hold it."""
    for pair in range(index.pair_count):
        index.sizes[pair] = 0
    for place in range(len(index.cells)):
        index.sizes[max(index.cells[place], WORD_END)] += 1


@entry
def list_places(index: PairIndex) -> None:
    """Writes every list anew, from the cells and the sizes."""
    index.place_count = 0
    _open_lists(index, WORD_END + 1)
    for place in range(len(index.cells)):
        _list(index, place, WORD_END + 1)


@entry
def number_pairs(index: PairIndex, symbols: I32, bounds: I64, order: I64, slots: I32) -> None:
    """Fills the cells with the words `symbols[bounds[k]:bounds[k + 1]]`, for each k of `order`.

    `slots` is a zeroed hash table with room for every distinct pair.
    """
    place = 1
    for number in range(len(order)):
        prefetch(bounds, order[min(number + 2 * AHEAD, len(order) - 1)])
        prefetch(symbols, bounds[order[min(number + AHEAD, len(order) - 1)]])
        word = symbols[bounds[order[number]] : bounds[order[number] + 1]]
        weight = _weight(index, place) if len(word) else 0
        for offset in range(len(word)):
            pair = WORD_END if offset == len(word) - 1 else _first_pair(index, word[offset], word[offset + 1], slots)
            index.frequencies[word[offset]] += weight
            _hold(index, place + offset, pair, weight)
        place += len(word)


@inline
def _first_pair(index: PairIndex, left: int, right: int, slots: I32) -> int:
    slot = (left * 0x9E3779B1 + right * 0x85EBCA6B) >> 8
    while True:
        slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] == WORD_END:
            slots[slot] = _new_pair(index, left, right)
        if index.keys[slots[slot]] == left << 32 | right:
            return slots[slot]


@kernel
def merge_pair(index: PairIndex, pair: int, token: int) -> None:
    """Makes each occurrence of the pair, from left to right, the new token."""
    places = index.places[index.starts[pair] : index.starts[pair] + index.sizes[pair]]
    first = index.pair_count
    index.spans[token] = index.spans[left_token(index, pair)] + index.spans[right_token(index, pair)]
    for number in range(min(AHEAD, len(places))):
        prefetch(index.cells, places[number])
    merged = 0
    for number in range(len(places)):
        prefetch(index.cells, places[min(number + AHEAD, len(places) - 1)])
        place = places[number]
        if index.cells[place] == pair:
            _merge_at(index, place, pair, token, first)
            places[merged] = place
            merged += 1
    index.frequencies[left_token(index, pair)] -= index.frequencies[token]
    index.frequencies[right_token(index, pair)] -= index.frequencies[token]
    index.counts[pair] = 0

    _open_lists(index, first)
    for number in range(merged):
        prefetch(index.cells, places[min(number + AHEAD, merged - 1)])
        place = places[number]
        previous = _previous(index, place)
        if number == 0 or previous != places[number - 1]:
            _list(index, previous, first)
        _list(index, place, first)


@inline
def _merge_at(index: PairIndex, place: int, pair: int, token: int, first: int) -> None:
    cells = index.cells
    weight = _weight(index, place)
    index.frequencies[token] += weight

    previous = _previous(index, place)
    old = cells[previous]
    if old != WORD_END:
        index.counts[old] -= weight
        neighbour = left_token(index, old)
        if index.before[neighbour] < first:
            index.before[neighbour] = _new_pair(index, neighbour, token)
        _hold(index, previous, index.before[neighbour], weight)

    second = place + index.spans[left_token(index, pair)]
    old = cells[second]
    cells[place] = WORD_END
    cells[second] = cells[place + index.spans[token] - 1] = 1 - index.spans[token]
    if old != WORD_END:
        index.counts[old] -= weight
        neighbour = right_token(index, old)
        if index.after[neighbour] < first:
            index.after[neighbour] = _new_pair(index, token, neighbour)
        _hold(index, place, index.after[neighbour], weight)
