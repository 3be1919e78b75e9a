"""Answers words that were seen before, and asks the model about the rest.

A slot is one cache line of sixteen uint32:

    [0:8]   the key: a word of under 32 bytes, filled up with 0xFF, which UTF-8 never has, and then inverted
    [8:15]  up to seven IDs
    [15]    their number

A longer word's key is its start, and its bytes are compared in `spelled`. IDs that do not fit are in `spilled`.
A word lives in its *home*, the slot that its key hashes to, or else in that slot's neighbour until it is next met. An
empty slot is zeros, so a table takes memory only as it fills. An answer is only ever what the model said of the same
bytes, so losing one costs time and nothing else. A table belongs to one thread at a time.

Each pass over a block does one thing to every word, with no hard-to-predict branch and no store whose place depends
on a slot, so memory waits overlap. The few words that this leaves in *doubt* have passes of their own.
"""

from tokpin_core.kernels.hashing import hash_bytes, same_bytes, slot_of
from tokpin_core.kernels.intrinsics import (
    Vector,
    add_pairs,
    choose,
    clear_lowest,
    copy,
    load_vector,
    low_bits,
    lowest_bit,
    prefetch,
    reinterpret,
    store_vector,
    where,
)
from tokpin_core.kernels.jit import Closure, inline, invoke, kernel
from tokpin_core.kernels.memory import I32, U8, U32, Struct
from tokpin_core.kernels.text import END, MARKER_LEAD, PADDING, read_character, starts_with
from tokpin_core.kernels.words import Block, Misses

KEY_BYTES = 32
KEY = 8
SLOT = 16
IDS, SIZE = 8, 15
MOST_IDS = SIZE - IDS
SPILLED_AT, SPELLED_AT, WORD_BYTES = IDS, IDS + 1, IDS + 2
"""In place of the IDs, where SIZE has the SPILLED bit."""
SPILLED = 1 << 30
LONGEST_WORD = 1024

RECENT = 1024
MARKER = -1
"""In `answers`. Below it, `~1 - k` stands for miss k."""

GROUP = 64
"""Words are hashed a group at a time, and a group's slots are fetched while the group before it is checked."""
STAGED = 2 * GROUP
HASHED = 8 * KEY


class WordTable(Struct):
    slots: U32
    slot_bits: int
    spilled: U32
    spelled: U8
    spilled_size: int = 0
    spelled_size: int = 0


class Lookup(Struct):
    """A word table with the scratch for one block."""

    table: WordTable
    model: Closure
    misses: Misses
    word_prefix: U8
    fillers: U8
    """KEY_BYTES zeros, then as many 0xFF."""
    multipliers: U32
    """An odd number for each lane of a key, repeated for eight keys."""
    staged: U32
    """The keys of two groups."""
    filler_starts: I32
    homes: I32
    """By word, the slot that it hashes to."""
    doubts: I32
    """The words whose IDs are not simply those in their home."""
    answers: I32
    """By doubt: its slot, MARKER or its miss."""
    missed: I32
    """By miss, its word."""
    recent: I32
    """By hash, the latest miss: a new word often comes twice in a block."""
    displaced: I32
    """The words that were found in their second slot."""
    text_ends: I32
    """The words that are END."""
    text_count: int = 0
    displaced_count: int = 0


@kernel
def look_up(lookup: Lookup, block: Block, with_ids: int) -> None:
    """Fills `block.id_ends` and `lookup.text_ends`, and `block.ids` unless they are only to be counted."""
    slots, homes, doubts = lookup.table.slots, lookup.homes, lookup.doubts
    doubted = _find_doubts(lookup, block)
    for doubt in range(doubted):
        word = doubts[doubt]
        if lookup.filler_starts[word]:
            prefetch(slots, _second_slot(slots, homes[word]))
        else:
            hashed = hash_bytes(block.text, block.starts[word], block.ends[word])
            homes[word] = slot_of(hashed, lookup.table.slot_bits) * SLOT
            prefetch(slots, homes[word])
    lookup.misses.count = lookup.text_count = lookup.displaced_count = 0
    for doubt in range(doubted):
        lookup.answers[doubt] = _look_further(lookup, block, doubts[doubt])
    if lookup.misses.count:
        invoke(lookup.model, (lookup.misses,))
    _size_doubts(lookup, block, doubted)
    if with_ids:
        _write_ids(lookup, block, doubted)
    else:
        for word in range(block.count):
            block.id_ends[word + 1] += block.id_ends[word]
    for index in range(lookup.displaced_count):
        word = lookup.displaced[index]
        if not _differs(slots, homes[word] ^ SLOT, _key(lookup, block, word)):  # unless it has just been moved
            _swap(slots, homes[word])
    for miss in range(lookup.misses.count):
        _remember(lookup, block, lookup.missed[miss], miss)


@inline
def _find_doubts(lookup: Lookup, block: Block) -> int:
    """Notes in `block.id_ends` how many IDs each word's home has, and counts the words for which that is wrong."""
    slots, count, sizes = lookup.table.slots, block.count, block.id_ends[1:]
    for word in range(0, count, 16):
        unfilled = (load_vector(block.starts, word, 16) + KEY_BYTES) - load_vector(block.ends, word, 16)
        store_vector(lookup.filler_starts, word, where(unfilled < 0, 0, unfilled))
    doubted = hashed = 0
    for first in range(0, count, GROUP):
        while hashed < min(first + STAGED, count):
            _find_homes(lookup, block, hashed, min(GROUP, count - hashed))
            hashed += GROUP
        staged, size, wrong = lookup.staged[first % STAGED * KEY :], min(GROUP, count - first), 0
        for index in range(size - 1, -1, -1):
            home = lookup.homes[first + index]
            wrong = wrong << 1 | _differs(slots, home, load_vector(staged, index * KEY, KEY))
            sizes[first + index] = slots[home + SIZE]
        wrong |= (load_vector(sizes, first, GROUP) > MOST_IDS) & low_bits(size)
        while wrong:
            lookup.doubts[doubted] = first + lowest_bit(wrong)
            doubted, wrong = doubted + 1, clear_lowest(wrong)
    return doubted


@inline
def _short_key(lookup: Lookup, block: Block, word: int) -> Vector:
    """A long word gets no filler here, and so a key that no slot has."""
    filler = load_vector(lookup.fillers, lookup.filler_starts[word], KEY_BYTES)
    return (load_vector(block.text, block.starts[word], KEY_BYTES) | filler) ^ 0xFF


@inline
def _differs(slots: U32, slot: int, key: Vector) -> bool:
    return (reinterpret(load_vector(slots, slot, KEY), key) != key) != 0


@inline
def _second_slot(slots: U32, home: int) -> int:
    """No word has been moved out of an empty slot, so its neighbour, which is seldom in the cache, is left alone."""
    return choose(slots[home + SIZE], home ^ SLOT, home)


@inline
def _find_homes(lookup: Lookup, block: Block, first: int, count: int) -> None:
    """A key's hash is the sum of its lanes, each times a multiplier."""
    staged = lookup.staged[first % STAGED * KEY :]
    for index in range(count):
        store_vector(staged, index * KEY, _short_key(lookup, block, first + index))
    multipliers, shift = load_vector(lookup.multipliers, 0, HASHED), 32 - lookup.table.slot_bits
    for index in range(0, count, 8):
        hashes = add_pairs(add_pairs(add_pairs(load_vector(staged, index * KEY, HASHED) * multipliers)))
        store_vector(lookup.homes, first + index, (hashes >> shift) * SLOT)
    for index in range(count):
        prefetch(lookup.table.slots, lookup.homes[first + index])


@inline
def _key(lookup: Lookup, block: Block, word: int) -> Vector:
    """A long word's key ends in 1, which no short one does."""
    last_lane = 0 if lookup.filler_starts[word] else 1 << KEY_BYTES - 1
    return where(last_lane, 1, _short_key(lookup, block, word))


@inline
def _look_further(lookup: Lookup, block: Block, word: int) -> int:
    table, misses = lookup.table, lookup.misses
    start = block.starts[word]
    size = block.ends[word] - start
    if block.text[start] >= MARKER_LEAD:
        return MARKER
    key = _key(lookup, block, word)
    home = lookup.homes[word]
    for slot in (home, _second_slot(table.slots, home)):
        if not _differs(table.slots, slot, key) and (size < KEY_BYTES or _spells(table, slot, block, start, size)):
            lookup.displaced[lookup.displaced_count] = word
            lookup.displaced_count += slot != home
            return slot
    recent = home // SLOT % RECENT
    miss = lookup.recent[recent]
    if miss >= misses.count or not _same_word(block, lookup.missed[miss], start, size):
        miss = lookup.recent[recent] = misses.count
        lookup.missed[miss] = word
        _add_miss(misses, lookup.word_prefix, block.text, start, size)
    return ~1 - miss


@inline
def _spells(table: WordTable, slot: int, block: Block, start: int, size: int) -> bool:
    stored = table.slots[slot + SPELLED_AT]
    return table.slots[slot + WORD_BYTES] == size and same_bytes(table.spelled, stored, block.text, start, size)


@inline
def _same_word(block: Block, word: int, start: int, size: int) -> bool:
    other = block.starts[word]
    return block.ends[word] - other == size and same_bytes(block.text, other, block.text, start, size)


@inline
def _add_miss(misses: Misses, prefix: U8, text: U8, start: int, size: int) -> None:
    end = misses.bounds[misses.count]
    if not starts_with(text[start : start + size], prefix):
        copy(misses.text, end, prefix, 0, len(prefix))
        end += len(prefix)
    if size <= KEY_BYTES:
        store_vector(misses.text, end, load_vector(text, start, KEY_BYTES))
    else:
        copy(misses.text, end, text, start, size)
    misses.count += 1
    misses.bounds[misses.count] = end + size


@inline
def _size_doubts(lookup: Lookup, block: Block, doubted: int) -> None:
    sizes = block.id_ends[1:]
    for doubt in range(doubted):
        word, answer = lookup.doubts[doubt], lookup.answers[doubt]
        if answer < MARKER:
            sizes[word] = lookup.misses.sizes[~1 - answer]
        elif answer == MARKER:
            sizes[word] = read_character(block.text, block.starts[word]) != END
            lookup.text_ends[lookup.text_count] = word
            lookup.text_count += not sizes[word]
        else:
            sizes[word] = lookup.table.slots[answer + SIZE] & ~SPILLED


@inline
def _write_ids(lookup: Lookup, block: Block, doubted: int) -> None:
    """Turns the sizes into ends while it copies from every word's home, and then writes over the IDs of the doubts."""
    slots, misses, ids, ends = lookup.table.slots, lookup.misses, block.ids, block.id_ends
    end = 0
    for word in range(block.count):
        store_vector(ids, end, load_vector(slots, lookup.homes[word] + IDS, KEY))  # spare lanes are overwritten next
        end = ends[word + 1] = end + ends[word + 1]
    for doubt in range(doubted):
        word, answer = lookup.doubts[doubt], lookup.answers[doubt]
        start, size = ends[word], ends[word + 1] - ends[word]
        if answer < MARKER:
            _put(ids, start, misses.ids, misses.bounds[~1 - answer], size)
        elif answer == MARKER:
            if size:
                ids[start] = read_character(block.text, block.starts[word])
        elif slots[answer + SIZE] > MOST_IDS:
            copy(ids, start, lookup.table.spilled, slots[answer + SPILLED_AT], size)
        else:
            _put(ids, start, slots, answer + IDS, size)


@inline
def _put(ids: U32, to: int, source: U32, start: int, size: int) -> None:
    """`copy`, with no call for a few IDs."""
    if size > KEY:
        copy(ids, to, source, start, size)
    else:
        store_vector(ids, to, where(low_bits(size), load_vector(source, start, KEY), load_vector(ids, to, KEY)))


@inline
def _remember(lookup: Lookup, block: Block, word: int, miss: int) -> None:
    table, misses = lookup.table, lookup.misses
    slots, start = table.slots, block.starts[word]
    length, size = block.ends[word] - start, misses.sizes[miss]
    if length > LONGEST_WORD:
        return
    spills = size > MOST_IDS or length >= KEY_BYTES
    if spills and (
        table.spilled_size + size > len(table.spilled) or table.spelled_size + length + PADDING > len(table.spelled)
    ):
        _forget_spilled(table)
    key = _key(lookup, block, word)
    slot = lookup.homes[word]
    if slots[slot + SIZE] and not slots[(slot ^ SLOT) + SIZE]:
        _swap(slots, slot)
    store_vector(slots, slot, key)
    store_vector(slots, slot + IDS, load_vector(misses.ids, misses.bounds[miss], KEY))
    slots[slot + SIZE] = size
    if spills:
        slots[slot + SIZE] += SPILLED
        slots[slot + SPILLED_AT], slots[slot + SPELLED_AT] = table.spilled_size, table.spelled_size
        slots[slot + WORD_BYTES] = length
        copy(table.spilled, table.spilled_size, misses.ids, misses.bounds[miss], size)
        copy(table.spelled, table.spelled_size, block.text, start, length)
        table.spilled_size += size
        table.spelled_size += length


@inline
def _swap(slots: U32, slot: int) -> None:
    here, there = load_vector(slots, slot, SLOT), load_vector(slots, slot ^ SLOT, SLOT)
    store_vector(slots, slot, there)
    store_vector(slots, slot ^ SLOT, here)


@kernel
def _forget_spilled(table: WordTable) -> None:
    for slot in range(0, len(table.slots), SLOT):
        if table.slots[slot + SIZE] > MOST_IDS:
            store_vector(table.slots, slot, load_vector(table.slots, slot, SLOT) & 0)
    table.spilled_size = table.spelled_size = 0
