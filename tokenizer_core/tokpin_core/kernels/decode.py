"""IDs to bytes: one table look-up and one vector copy for each ID.

A *place* is `start << 32 | size`, a stretch of `Spellings.text`, or UNKNOWN. All that a decoder does to a token
is done when the tables are built. Only the start of a text is special, and has a table of its own.
"""

from numba import types

from tokpin_core.kernels.intrinsics import copy, load_vector, store_vector
from tokpin_core.kernels.jit import entry, kernel
from tokpin_core.kernels.memory import I64, U8, U32, Struct
from tokpin_core.kernels.objects import Object, as_object, gil_entry, new_str, on_stack, read_ids

UNKNOWN = -1
SIZE_MASK = (1 << 32) - 1
STRIDE = 16
"""Bytes copied for a short token. `text` has this many spare at its end."""
_SHORT_IDS, _SHORT_BYTES = 1 << 12, 1 << 15


class Spellings(Struct):
    text: U8
    places: I64
    first_places: I64
    """For a token that stands at the start of the text."""
    keeps_start: U8
    """Whether the token after this one, at the start, still counts as the first."""


@kernel
def _spell(spellings: Spellings, ids: U32, at_start: bool, out: U8) -> int:
    text, places = spellings.text, spellings.places
    size = index = 0
    while at_start and index < len(ids) and ids[index] < len(places) and places[ids[index]] != UNKNOWN:
        place = spellings.first_places[ids[index]]
        if size + (place & SIZE_MASK) <= len(out):
            copy(out, size, text, place >> 32, place & SIZE_MASK)
        size += place & SIZE_MASK
        at_start = spellings.keeps_start[ids[index]]
        index += 1
    for position in range(index, len(ids)):
        token = ids[position]
        if token >= len(places) or places[token] == UNKNOWN:
            return ~position
        start, length = places[token] >> 32, places[token] & SIZE_MASK
        if length <= STRIDE and size + STRIDE <= len(out):
            store_vector(out, size, load_vector(text, start, STRIDE))
        elif size + length <= len(out):
            copy(out, size, text, start, length)
        size += length
    return size


@entry
def spell(spellings: Spellings, ids: U32, at_start: bool, out: U8) -> int:
    """The size of the text, which is in `out` if it fits, or `~index` of the first unknown ID."""
    return _spell(spellings, ids, at_start, out)


@gil_entry
def pack(ids: Object, out: U32) -> int:
    """Several times as fast as `array("I", ids)`, which alone takes longer than decoding."""
    return read_ids(ids, out)


@gil_entry
def short_text(spellings: Spellings, ids: Object, at_start: bool) -> Object:
    """The usual call from end to end: a str, or None if the IDs are many, in another form, or need any care."""
    numbers, out = on_stack(types.uint32, _SHORT_IDS), on_stack(types.uint8, _SHORT_BYTES)
    count = read_ids(ids, numbers)
    size = _spell(spellings, numbers[0:count], at_start, out) if count >= 0 else -1
    return new_str(out[0:size]) if 0 <= size <= len(out) else as_object(0)
