"""The BPE model: spells each word in symbols, then merges them.

A merge must wait for two table look-ups, which mostly miss the cache. So a group of words merges in step: in each
round every word makes its best merge, and the look-ups of all of them are in flight together. And since no late
merge can win while an early one is on offer, words first go as far as a small table of early merges takes them.

A word's symbols stay in place in `Misses.ids`, with a bit in `alive` for each one that is left. A *cell* is such a
place, counted from the group's first. `offers[cell]` is `priority << CELL_BITS | cell` for the pair that starts
there, so a word's least offer is its best pair, and of equal pairs the leftmost.
"""

from tokpin_core.kernels.bpe_long import Chain, merge_long
from tokpin_core.kernels.intrinsics import (
    clear_lowest,
    highest_bit,
    load_vector,
    load_word,
    lowest_bit,
    minimum,
    prefetch,
    where,
)
from tokpin_core.kernels.jit import entry, inline, kernel
from tokpin_core.kernels.memory import I32, I64, U8, U32, Struct
from tokpin_core.kernels.merge_table import NO_MERGE, MergeTable, bucket_of, find_merge, outcome_of, pair_of
from tokpin_core.kernels.text import character_size, read_character
from tokpin_core.kernels.whole_words import ABSENT, WholeWords, find_whole_word
from tokpin_core.kernels.words import Misses

CELL_BITS = 10
CELLS = 1 << CELL_BITS
NEVER = NO_MERGE << CELL_BITS
LONG = 64
HALF = LONG // 2
"""A word of LONG symbols or more is merged alone."""


class BpeTables(Struct):
    merges: MergeTable
    first_merges: MergeTable
    """Those of the best priorities: few enough to stay in the CPU's cache."""
    byte_merges: I32
    """The first merges by two bytes of text. Empty unless each byte is one symbol wherever it stands."""
    whole_words: WholeWords
    symbols: I32
    """The token of each byte or code point, or ABSENT."""
    last_symbols: I32
    """The same, at the end of a word."""
    byte_fallback: I32
    by_character: bool
    unknown: int
    fuse_unknown: bool


class Merger(Struct):
    """The tables with one thread's scratch."""

    tables: BpeTables
    chain: Chain
    misses: I32
    starts: I32
    alive: I64
    """These three are by word of the group."""
    active: I32
    best: I32
    """The words that are still merging, and the cell that each will merge."""
    offers: U32
    merged: I32
    pairs: I64
    cells: I32
    """The pairs that wait to be looked up, and where each answer goes."""


@entry
def encode_words(merger: Merger, misses: Misses) -> int:
    tables = merger.tables
    if len(tables.byte_merges):
        for position in range(misses.bounds[misses.count]):
            misses.ids[position] = tables.symbols[misses.text[position]]
    words = base = 0
    for miss in range(misses.count):
        start, end = misses.bounds[miss], misses.bounds[miss + 1]
        size = _spell(tables, misses.text, start, end, misses.ids[start:end])
        if size >= LONG:
            size = merge_long(tables.merges, merger.chain, misses.ids[start : start + size])
        elif size > 1:
            merger.misses[words], merger.starts[words], merger.alive[words] = miss, start - base, ~(-1 << size)
            words += 1
        misses.sizes[miss] = size
        if end + LONG > base + CELLS or miss + 1 == misses.count:
            _merge_group(merger, misses, base, words)
            words, base = 0, end
    return 0


@inline
def _spell(tables: BpeTables, text: U8, start: int, end: int, symbols: U32) -> int:
    whole = find_whole_word(tables.whole_words, text, start, end)
    if whole != ABSENT:
        symbols[0] = whole
        return 1
    if len(tables.byte_merges):
        return end - start
    size, after_unknown = 0, False
    while start < end:
        unit, following = text[start], start + 1
        if tables.by_character and unit >= 0x80:
            unit, following = read_character(text, start), start + character_size(unit)
        known = tables.symbols if following < end else tables.last_symbols
        symbol = known[unit] if unit < len(known) else ABSENT
        if symbol != ABSENT:
            symbols[size] = symbol
            size += 1
        elif len(tables.byte_fallback):
            for position in range(start, following):
                symbols[size] = tables.byte_fallback[text[position]]
                size += 1
        elif tables.unknown != ABSENT and not (after_unknown and tables.fuse_unknown):
            symbols[size] = tables.unknown
            size += 1
        start, after_unknown = following, symbol == ABSENT
    return size


@kernel
def _merge_group(merger: Merger, misses: Misses, base: int, words: int) -> None:
    tables, symbols = merger.tables, misses.ids[base:]
    for late in range(2 if words else 0):
        table = tables.merges if late else tables.first_merges
        if late or not len(tables.byte_merges):
            waiting = _queue_every_pair(merger, table, symbols, words)
        else:
            waiting = 0
            _offer_byte_pairs(merger, misses.text[base:], words)
        _merge_in_step(merger, table, symbols, words, waiting)
    for word in range(words):
        start, alive, size = merger.starts[word], merger.alive[word], 0
        while alive:
            symbols[start + size] = symbols[start + lowest_bit(alive)]
            size, alive = size + 1, clear_lowest(alive)
        misses.sizes[merger.misses[word]] = size


@inline
def _offer_byte_pairs(merger: Merger, text: U8, words: int) -> None:
    tables = merger.tables
    for cell in range(merger.starts[words - 1] + highest_bit(merger.alive[words - 1])):
        priority, token = outcome_of(tables.first_merges, tables.byte_merges[load_word(text, cell) & 0xFFFF])
        merger.offers[cell], merger.merged[cell] = priority << CELL_BITS | cell, token
    for word in range(words):
        merger.offers[merger.starts[word] + highest_bit(merger.alive[word])] = NEVER


@inline
def _queue(merger: Merger, table: MergeTable, index: int, pair: int, cell: int) -> None:
    merger.pairs[index], merger.cells[index] = pair, cell
    prefetch(table.entries, bucket_of(table, pair))


@inline
def _queue_every_pair(merger: Merger, table: MergeTable, symbols: U32, words: int) -> int:
    waiting = 0
    for word in range(words):
        start = left = merger.starts[word]
        later = clear_lowest(merger.alive[word])
        while later:
            right, later = start + lowest_bit(later), clear_lowest(later)
            _queue(merger, table, waiting, pair_of(symbols[left], symbols[right]), left)
            waiting, left = waiting + 1, right
        merger.offers[left] = NEVER
    return waiting


@inline
def _merge_in_step(merger: Merger, table: MergeTable, symbols: U32, active: int, waiting: int) -> None:
    for word in range(active):
        merger.active[word] = word
    while active:
        for index in range(waiting):
            cell = merger.cells[index]
            priority, merger.merged[cell] = find_merge(table, merger.pairs[index])
            merger.offers[cell] = priority << CELL_BITS | cell
        going_on = 0
        for index in range(active):
            word = merger.active[index]
            best = _best_offer(merger.offers[merger.starts[word] :], merger.alive[word])
            merger.active[going_on], merger.best[going_on] = word, best & CELLS - 1
            going_on += best < NEVER
        active, waiting = going_on, 0
        for index in range(active):
            waiting = _merge(merger, table, merger.active[index], merger.best[index], symbols, waiting)


@inline
def _best_offer(offers: U32, alive: int) -> int:
    best = minimum(where(~alive, NEVER, load_vector(offers, 0, HALF)))
    if alive >> HALF:
        best = min(best, minimum(where(~alive >> HALF, NEVER, load_vector(offers, HALF, HALF))))
    return best


@inline
def _merge(merger: Merger, table: MergeTable, word: int, left: int, symbols: U32, waiting: int) -> int:
    """Merges the pair at a cell, and queues the pairs that this makes. One with no neighbour is not counted."""
    start, alive = merger.starts[word], merger.alive[word]
    earlier = alive & ~(-1 << left - start)
    later = clear_lowest(clear_lowest(alive ^ earlier))
    merger.alive[word] = earlier | 1 << left - start | later
    symbols[left] = token = merger.merged[left]
    merger.offers[left] = NEVER

    _queue(merger, table, waiting, pair_of(token, symbols[start + lowest_bit(later)]), left)
    waiting += later != 0
    previous = start + highest_bit(earlier | 1)
    _queue(merger, table, waiting, pair_of(symbols[previous], token), previous)
    return waiting + (earlier != 0)
