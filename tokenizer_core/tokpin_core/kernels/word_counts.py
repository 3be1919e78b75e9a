"""A table of distinct byte strings with a count for each: a corpus's words, or a vocabulary's spellings.

Word k is `text[bounds[k]:bounds[k + 1]]`, in the order of arrival. A slot is a key and k + 1, or zeros. The key
of a short word is the word itself with its size; that of a longer one is a negative hash. Python keeps at least
half of the slots free, and makes room before it adds.
"""

from tokpin_core.kernels.hashing import GOLDEN, same_bytes
from tokpin_core.kernels.intrinsics import copy, load_word, prefetch, shift_right, wrapping_multiply
from tokpin_core.kernels.jit import entry, inline, kernel
from tokpin_core.kernels.memory import I64, U8, Struct
from tokpin_core.kernels.text import MARKER_LEAD, PADDING
from tokpin_core.kernels.words import Block

SHORT_WORD = 7
SIGN = -(1 << 63)


class WordCounts(Struct):
    slots: I64
    text: U8
    """Padded, as is any text that words are added from."""
    bounds: I64
    counts: I64
    keys: I64
    """Scratch: the keys of the words whose slots are being fetched."""
    seed: int
    """Random, so that no corpus can be slow on every run. It has no effect on the order of words."""
    size: int = 0
    refused: bool = False
    """The last block was not counted."""


@inline
def _mix(bits: int) -> int:
    bits = wrapping_multiply(bits, GOLDEN)
    return bits ^ shift_right(bits, 32)


@inline
def _key(table: WordCounts, data: U8, start: int, end: int) -> int:
    size = end - start
    if size <= SHORT_WORD:
        return load_word(data, start) & ((1 << 8 * size) - 1) | size << 56
    key = table.seed ^ size
    while start < end - 8:
        key = _mix(key ^ load_word(data, start))
        start += 8
    return _mix(key ^ load_word(data, end - 8)) | SIGN


@inline
def _home(table: WordCounts, key: int) -> int:
    return _mix(_mix(key ^ table.seed)) & (len(table.slots) - 2)


@inline
def _is_word(table: WordCounts, word: int, data: U8, start: int, end: int) -> bool:
    stored, size = table.bounds[word], end - start
    return table.bounds[word + 1] - stored == size and same_bytes(data, start, table.text, stored, size)


@inline
def _add(table: WordCounts, key: int, data: U8, start: int, end: int, count: int) -> None:
    slots, slot = table.slots, _home(table, key)
    while slots[slot + 1]:
        word = slots[slot + 1] - 1
        if slots[slot] == key and (key >= 0 or _is_word(table, word, data, start, end)):
            table.counts[word] += count
            return
        slot = (slot + 2) & (len(slots) - 2)
    word = table.size
    copy(table.text, table.bounds[word], data, start, end - start)
    table.bounds[word + 1] = table.bounds[word] + end - start
    table.counts[word] = count
    slots[slot], slots[slot + 1] = key, word + 1
    table.size += 1


@kernel
def add_if_new(table: WordCounts, data: U8, size: int) -> bool:
    """Adds `data[:size]`, and tells whether the table lacked it."""
    before = table.size
    _add(table, _key(table, data, 0, size), data, 0, size, 1)
    return table.size > before


@inline
def _fetch(table: WordCounts, data: U8, start: int, end: int) -> int:
    key = _key(table, data, start, end)
    prefetch(table.slots, _home(table, key))
    return key


@entry
def count_block(table: WordCounts, block: Block) -> int:
    """A pipeline's sink: counts each word, markers aside. If they might not fit, it takes none and pauses."""
    text, starts, ends, keys = block.text, block.starts, block.ends, table.keys
    text_end = table.bounds[table.size] + ends[block.count - 1] + PADDING
    table.refused = table.size + block.count > len(table.counts) or text_end > len(table.text)
    if table.refused:
        return 1
    for first in range(0, block.count, len(keys)):
        last = min(first + len(keys), block.count)
        for word in range(first, last):
            keys[word - first] = _fetch(table, text, starts[word], ends[word])
        for word in range(first, last):
            if text[starts[word]] < MARKER_LEAD:
                _add(table, keys[word - first], text, starts[word], ends[word], 1)
    return 0


@entry
def add_counts(table: WordCounts, text: U8, bounds: I64, counts: I64) -> None:
    """Adds `counts[k]` to the count of each `text[bounds[k]:bounds[k + 1]]`."""
    keys = table.keys
    for first in range(0, len(counts), len(keys)):
        last = min(first + len(keys), len(counts))
        for word in range(first, last):
            keys[word - first] = _fetch(table, text, bounds[word], bounds[word + 1])
        for word in range(first, last):
            _add(table, keys[word - first], text, bounds[word], bounds[word + 1], counts[word])
