"""The BPE model: spells each word in symbols, then merges them.

A merge must wait for two table look-ups, which mostly miss the cache. So up to GROUP words merge in step: in each
round every word makes its best merge, and the look-ups of all of them are in flight together. And since no late
merge can win while an early one is on offer, words first go as far as a small table of early merges takes them.

A word's symbols stay in place in `Misses.ids`, with a bit in `alive` for each one that is left. Its row of `offers`
has `priority << 6 | position` for each pair, so the row's minimum is the best pair, and of equal pairs the leftmost.
"""

from tokpin_core.kernels.bpe_long import Chain, merge_long
from tokpin_core.kernels.hashing import hash_bytes, same_bytes, slot_of
from tokpin_core.kernels.intrinsics import (
    clear_lowest,
    highest_bit,
    load_vector,
    lowest_bit,
    minimum,
    prefetch,
    store_vector,
)
from tokpin_core.kernels.jit import entry, inline, kernel
from tokpin_core.kernels.memory import I32, I64, U8, U32, Struct
from tokpin_core.kernels.merge_table import NO_MERGE, MergeTable, bucket_of, find_merge, pair_of
from tokpin_core.kernels.text import character_size, read_character
from tokpin_core.kernels.words import Misses

GROUP = 64
ROW_BITS = 6
ROW = 1 << ROW_BITS
NEVER = NO_MERGE << ROW_BITS
ABSENT = -1


class WholeWords(Struct):
    """Tokens that merging cannot reach: token k is `text[bounds[k]:bounds[k + 1]]`, and `slots` hold such k."""

    text: U8
    bounds: I32
    ids: I32
    slots: I32
    slot_bits: int


class BpeTables(Struct):
    merges: MergeTable
    first_merges: MergeTable
    """Those of the best priorities: few enough to stay in the CPU's cache."""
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
    """The tables with one thread's scratch. Words are numbered within the group; a cell is `word << 6 | position`."""

    tables: BpeTables
    chain: Chain
    misses: I32
    starts: I32
    alive: I64
    active: I32
    best: I32
    offers: U32
    merged: I32
    pairs: I64
    cells: I32
    """The pairs that wait to be looked up, and where each answer goes."""


@entry
def encode_words(merger: Merger, misses: Misses) -> int:
    tables = merger.tables
    words = 0
    for miss in range(misses.count):
        start, end = misses.bounds[miss], misses.bounds[miss + 1]
        symbols = misses.ids[start:end]
        size = _spell(tables, misses.text, start, end, symbols)
        if size >= ROW:
            size = merge_long(tables.merges, merger.chain, symbols[:size])
        elif size > 1:
            merger.starts[words], merger.misses[words] = start, miss
            words += 1
        misses.sizes[miss] = size
        if words == GROUP or miss + 1 == misses.count:
            for table in (tables.first_merges, tables.merges):
                _merge_group(merger, table, misses, words)
            words = 0
    return 0


@inline
def _find_slot(words: WholeWords, text: U8, start: int, end: int) -> int:
    slot = slot_of(hash_bytes(text, start, end), words.slot_bits)
    while words.slots[slot] != ABSENT:
        word = words.slots[slot]
        at = words.bounds[word]
        if words.bounds[word + 1] - at == end - start and same_bytes(words.text, at, text, start, end - start):
            break
        slot = (slot + 1) & (len(words.slots) - 1)
    return slot


@entry
def index_whole_words(words: WholeWords) -> None:
    for word in range(len(words.ids)):
        words.slots[_find_slot(words, words.text, words.bounds[word], words.bounds[word + 1])] = word


@inline
def _spell(tables: BpeTables, text: U8, start: int, end: int, symbols: U32) -> int:
    whole = tables.whole_words
    word = whole.slots[_find_slot(whole, text, start, end)] if len(whole.ids) else ABSENT
    if word != ABSENT:
        symbols[0] = whole.ids[word]
        return 1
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


@inline
def _enlist(merger: Merger, word: int, symbols: U32, waiting: int) -> int:
    row = word << ROW_BITS
    store_vector(merger.offers, row, load_vector(merger.offers, row, ROW) & 0 | NEVER)
    merger.alive[word] = ~(-1 << len(symbols))
    merger.active[word] = word
    for position in range(len(symbols) - 1):
        merger.pairs[waiting + position] = pair_of(symbols[position], symbols[position + 1])
        merger.cells[waiting + position] = row + position
    return waiting + len(symbols) - 1


@kernel
def _merge_group(merger: Merger, table: MergeTable, misses: Misses, words: int) -> None:
    active, waiting = words, 0
    for word in range(words):
        waiting = _enlist(merger, word, misses.ids[merger.starts[word] :][: misses.sizes[merger.misses[word]]], waiting)
    while active:
        for index in range(waiting):
            prefetch(table.entries, bucket_of(table, merger.pairs[index]))
        for index in range(waiting):
            cell = merger.cells[index]
            priority, merger.merged[cell] = find_merge(table, merger.pairs[index])
            merger.offers[cell] = priority << ROW_BITS | cell & ROW - 1
        going_on = 0
        for index in range(active):
            word = merger.active[index]
            best = minimum(load_vector(merger.offers, word << ROW_BITS, ROW))
            merger.active[going_on], merger.best[going_on] = word, best & ROW - 1
            going_on += best < NEVER
        active, waiting = going_on, 0
        for index in range(active):
            word = merger.active[index]
            symbols = misses.ids[merger.starts[word] :]
            waiting = _merge(merger, word, merger.best[index], symbols, waiting)

    for word in range(words):
        symbols = misses.ids[merger.starts[word] :]
        size, alive = 0, merger.alive[word]
        while alive:
            symbols[size] = symbols[lowest_bit(alive)]
            size, alive = size + 1, clear_lowest(alive)
        misses.sizes[merger.misses[word]] = size


@inline
def _merge(merger: Merger, word: int, left: int, symbols: U32, waiting: int) -> int:
    """Merges the pair at `left`, and queues the pairs that this makes. One with no neighbour is not counted."""
    row, alive = word << ROW_BITS, merger.alive[word]
    later = alive & -2 << left
    right = lowest_bit(later)
    later, earlier = clear_lowest(later), alive & ~(-1 << left)
    merger.alive[word] = alive ^ 1 << right
    symbols[left] = token = merger.merged[row + left]
    merger.offers[row + left] = merger.offers[row + right] = NEVER

    merger.pairs[waiting], merger.cells[waiting] = pair_of(token, symbols[lowest_bit(later)]), row + left
    waiting += later != 0
    previous = highest_bit(earlier | 1)
    merger.pairs[waiting], merger.cells[waiting] = pair_of(symbols[previous], token), row + previous
    return waiting + (earlier != 0)
