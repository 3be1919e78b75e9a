"""Small steps over text that the rewriting stages share.

A *set* of characters is a flag for each code point up to its last member. No marker is in a set.
"""

from tokpin_core.kernels.intrinsics import choose, copy, load_vector, load_word, lowest_bit, store_vector
from tokpin_core.kernels.jit import inline, kernel
from tokpin_core.kernels.memory import I64, U8
from tokpin_core.kernels.sieve import LANES
from tokpin_core.kernels.text import MARKER_LEAD, Text, character_size, character_start, log_edit, room


@inline
def code_point(data: U8, position: int) -> int:
    """The character at `position`, read with no branch on its size, which mixed scripts would mispredict."""
    word = load_word(data, position)
    lead = word & 0xFF
    size = character_size(lead)
    tail = (word & 0x3F00) << 4 | word >> 10 & 0xFC0 | word >> 24 & 0x3F
    return choose(lead < 0x80, lead, ((lead & 0x7F >> size) << 18 | tail) >> 24 - 6 * size)


@kernel
def is_in(members: U8, data: U8, position: int) -> bool:
    point = code_point(data, position)
    return data[position] < MARKER_LEAD and point < len(members) and members[point] != 0


@kernel
def skip_forward(members: U8, data: U8, position: int, end: int) -> int:
    """Where the run of members from `position` stops, or `end`."""
    while position < end and is_in(members, data, position):
        position += character_size(data[position])
    return position


@kernel
def skip_back(members: U8, data: U8, start: int, position: int, known: int) -> int:
    """Where the run of members up to `position` starts, or `start`. All before `known` are known to be members."""
    while position > max(start, known):
        previous = character_start(data, position - 1)
        if not is_in(members, data, previous):
            return position
        position = previous
    return start


@kernel
def next_marker(data: U8, position: int, end: int) -> int:
    while position < end:
        bits = load_vector(data, position, LANES) >= MARKER_LEAD
        if bits:
            return min(position + lowest_bit(bits), end)
        position += LANES
    return end


@kernel
def rank(ordered: I64, value: int) -> int:
    """How many of the sorted numbers are less than `value`."""
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) >> 1
        low, high = choose(ordered[middle] < value, middle + 1, low), choose(ordered[middle] < value, high, middle)
    return low


@inline
def copy_padded(target: U8, to: int, source: U8, start: int, count: int) -> None:
    """A copy that is quick when short. It may read and write a vector past the end."""
    if count <= LANES:
        store_vector(target, to, load_vector(source, start, LANES))
    else:
        copy(target, to, source, start, count)


@inline
def keep_padded(source: Text, start: int, end: int, target: Text) -> int:
    """As `keep`, but it may write a vector past the new end. Returns `end`."""
    copy_padded(target.data, target.size, source.data, start, end - start)
    target.size += end - start
    return end


@inline
def fitting_end(source: Text, start: int, end: int, target: Text) -> int:
    """The end of the whole characters in `source.data[start:end]` that `target` has room for."""
    return end if end - start <= room(target) else character_start(source.data, start + room(target))


@inline
def drop(source: Text, start: int, end: int, target: Text) -> int:
    """Leaves `source.data[start:end]` out, and returns `end`."""
    if start < end:
        log_edit(source, start, end, target, target.size, target.size)
    return end


@kernel
def substitute(source: Text, start: int, end: int, target: Text, new: U8) -> bool:
    """Appends `new` in place of `source.data[start:end]`, if there is room."""
    if len(new) > room(target):
        return False
    copy(target.data, target.size, new, 0, len(new))
    log_edit(source, start, end, target, target.size, target.size + len(new))
    target.size += len(new)
    return True
