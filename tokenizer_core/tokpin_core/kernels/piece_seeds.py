"""Finds the substrings that Unigram training starts from, by sorting the words' suffixes a byte at a time.

A *group* is a range of `order`: the suffixes that agree in their first `depth` bytes. Only groups that are frequent
enough are split further. Whole characters become a piece if they are one character, or if the same character
does not always follow them. Each piece records the longest piece that is a prefix of it, and each place the longest
piece that starts there: the chain from it is all the pieces at that place, so later passes search nothing.
Pieces are found in the order of their bytes.
"""

from tokpin_core.kernels.intrinsics import prefetch
from tokpin_core.kernels.jit import entry, inline, kernel
from tokpin_core.kernels.memory import I32, I64, U8, Struct
from tokpin_core.kernels.text import character_size, is_continuation

STOP = 0xFF
"""Follows each word. UTF-8 never has it."""
NO_PIECE = 0
GROUP_SIZE = 5
AHEAD = 16


class Seeds(Struct):
    text: U8
    weights: I64
    """By place, the count of its word."""
    order: I32
    """The place of every character."""
    longest: I32
    # By piece:
    places: I32
    sizes: I32
    counts: I64
    prefixes: I32
    # Scratch:
    spare: I32
    groups: I64
    """A stack of (start, end, depth, count, longest piece so far)."""
    next_bytes: U8
    """The distinct bytes that follow in the group being split. The next two arrays are by byte."""
    members: I32
    totals: I64
    min_count: int
    max_size: int
    piece_count: int = 1
    group_count: int = 0


@inline
def _push(seeds: Seeds, start: int, end: int, depth: int, count: int, piece: int) -> None:
    row = seeds.groups[seeds.group_count * GROUP_SIZE :]
    row[0], row[1], row[2], row[3], row[4] = start, end, depth, count, piece
    seeds.group_count += 1


@kernel
def _always_extends(seeds: Seeds, group: I32, depth: int) -> bool:
    """Whether one character follows every suffix of the group, and a piece has room for it."""
    text, first = seeds.text, group[0] + depth
    size = character_size(text[first])
    if text[first] == STOP or depth + size > seeds.max_size:
        return False
    for member in range(1, len(group)):
        for offset in range(size):
            if text[group[member] + depth + offset] != text[first + offset]:
                return False
    return True


@inline
def _sort_falling(values: U8) -> None:
    for count in range(1, len(values)):
        value, index = values[count], count
        while index and values[index - 1] < value:
            values[index] = values[index - 1]
            index -= 1
        values[index] = value


@kernel
def _split(seeds: Seeds, start: int, end: int, depth: int, piece: int) -> None:
    """Sorts the group by its next byte, and stacks the parts."""
    text, order, members = seeds.text, seeds.order, seeds.members
    distinct = 0
    for member in range(start, end):
        ahead = order[min(member + AHEAD, end - 1)]
        prefetch(text, ahead + depth)
        prefetch(seeds.weights, ahead)
        place = seeds.spare[member] = order[member]
        byte = text[place + depth]
        seeds.next_bytes[distinct] = byte
        distinct += members[byte] == 0
        members[byte] += 1
        seeds.totals[byte] += seeds.weights[place]
    _sort_falling(seeds.next_bytes[:distinct])  # so that the lowest byte ends on top of the stack
    position = start
    for number in range(distinct):
        byte = seeds.next_bytes[number]
        size, members[byte] = members[byte], position
        _push(seeds, position, position + size, depth + 1, 0 if byte == STOP else seeds.totals[byte], piece)
        position += size
    for member in range(start, end):
        byte = text[seeds.spare[member] + depth]
        order[members[byte]] = seeds.spare[member]
        members[byte] += 1
    for number in range(distinct):
        members[seeds.next_bytes[number]] = seeds.totals[seeds.next_bytes[number]] = 0


@entry
def find_seeds(seeds: Seeds) -> None:
    _split(seeds, 0, len(seeds.order), 0, NO_PIECE)
    while seeds.group_count:
        seeds.group_count -= 1
        row = seeds.groups[seeds.group_count * GROUP_SIZE :]
        start, end, depth, count, piece = row[0], row[1], row[2], row[3], row[4]
        group = seeds.order[start:end]
        # Every character is a piece, however rare, so that every word has a split.
        if piece != NO_PIECE and (count < seeds.min_count or depth > seeds.max_size):
            for member in range(len(group)):
                seeds.longest[group[member]] = piece
            continue
        whole = not is_continuation(seeds.text[group[0] + depth])
        if whole and (piece == NO_PIECE or not _always_extends(seeds, group, depth)):
            new = seeds.piece_count
            seeds.places[new], seeds.sizes[new], seeds.counts[new], seeds.prefixes[new] = group[0], depth, count, piece
            seeds.piece_count, piece = new + 1, new
        _split(seeds, start, end, depth, piece)
