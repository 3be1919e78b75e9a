"""The stage behind every rule that replaces characters. Text that it leaves alone moves 64 bytes at a time.

A `CharacterTable` has an entry for each code point: KEPT, JOINS, or the place and size of its replacement in a pool.
A character marked JOINS may be rewritten together with the one before it, or with those after it. The stage steps
back one character and asks a *resolver*, `(tables, source, start, target) -> end`, to rewrite one unit from there,
which may be that character alone. A resolver that needs more text or more room writes nothing and returns `start`.
"""

from tokpin_core.kernels.characters import code_point, copy_padded
from tokpin_core.kernels.intrinsics import clear_lowest, load_vector, lowest_bit, store_vector
from tokpin_core.kernels.jit import Closure, entry, inline, invoke, kernel
from tokpin_core.kernels.memory import U8, U32, Struct
from tokpin_core.kernels.sieve import LANES, sift
from tokpin_core.kernels.text import MARKER_LEAD, Text, character_size, character_start, log_edit

KEPT = 0
JOINS = 1
SIZE_BITS = 10
SIZE_MASK = (1 << SIZE_BITS) - 1


class CharacterTable(Struct):
    entries: U32
    """The last is KEPT, and stands for all later code points."""
    pool: U8
    """Padded by a vector. Its first byte is unused, so no replacement's entry is KEPT or JOINS."""
    sieve: U8


class Rewriter(Struct):
    table: CharacterTable
    resolvers: tuple[Closure, ...]
    """One if any character JOINS, and otherwise none."""


@inline
def look_up(table: CharacterTable, point: int) -> int:
    return table.entries[min(point, len(table.entries) - 1)]


@kernel
def replace_characters(table: CharacterTable, source: Text, block: int, size: int, target: Text) -> int:
    """Goes on from `block` to `size`, unless a character JOINS or the room ends. Returns where it stopped.

    The text is copied ahead by whole vectors, and again after each replacement. Byte i lands at i + shift.
    """
    data, out, capacity = source.data, target.data, target.capacity
    shift = target.size - block
    while block < min(size, capacity - shift):
        store_vector(out, block + shift, load_vector(data, block, LANES))
        bits, after = sift(table.sieve, data, block), block
        while bits:
            position = block + lowest_bit(bits)
            bits = clear_lowest(bits)
            if position >= size:
                break
            lead = data[position]
            found = look_up(table, lead if lead < 0x80 else code_point(data, position))
            if found == KEPT:
                continue
            start, end = position + shift, position + shift + (found & SIZE_MASK)
            if found == JOINS or end > capacity:
                size = position
                break
            after = position + (1 if lead < 0x80 else character_size(lead))
            copy_padded(out, start, table.pool, found >> SIZE_BITS, end - start)
            store_vector(out, end, load_vector(data, after, LANES))
            log_edit(source, position, after, target, start, end)
            shift = end - after
        block = max(block + LANES, after)
    if capacity - shift < size:
        size = character_start(data, capacity - shift)
    target.size = size + shift
    return size


@inline
def _take_back(table: CharacterTable, source: Text, end: int, target: Text) -> int:
    """Undoes the character before `end` and returns its start. A marker stays: nothing joins it."""
    start = character_start(source.data, end - 1)
    if source.data[start] >= MARKER_LEAD:
        return end
    found = look_up(table, code_point(source.data, start))
    target.size -= end - start if found == KEPT else found & SIZE_MASK
    if found != KEPT and len(target.edits):
        target.edit_count -= 1
    return start


@entry
def rewrite(rewriter: Rewriter, source: Text, target: Text) -> int:
    position = 0
    while position < source.size:
        start = replace_characters(rewriter.table, source, position, source.size, target)
        if len(rewriter.resolvers) == 0:
            return start
        if start > position:
            start = _take_back(rewriter.table, source, start, target)
        if start > 0:
            source.state = 0  # it is the resolver's note on the unit that was left unfinished at 0
        if start == source.size or source.data[start] >= MARKER_LEAD:
            return start
        position = invoke(rewriter.resolvers[0], (source, start, target))
        if position == start:
            break
    return position
