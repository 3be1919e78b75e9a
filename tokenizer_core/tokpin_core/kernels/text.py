"""The text that flows between stages, and what a stage may do with it.

Text is whole UTF-8 characters, mixed with *markers*: four bytes shaped like a character but led by 0xF8 or
more, which UTF-8 never has. A marker holds a 21-bit value: the ID of an added token, or END after each text.
So a batch is one stream, a segment is the run between two markers, and "the end" needs no flag.

A stage is an `@entry` function `(tables, source: Text, target: Text) -> int`, bound to its tables. It appends
to `target` what it makes of a prefix of `source`, and returns that prefix's length. It must
  - pass markers on unchanged, and take all that comes before one if there is room;
  - leave in `source` any tail whose result later text could change: it will see that tail again;
  - stop, on a whole character, when `room(target)` is too small;
  - keep what it remembers in `source.state`, which is zero at the start of a text.
A stage that can take nothing from a full buffer is given a larger one.
"""

import numpy as np

from tokpin_core.kernels.intrinsics import copy
from tokpin_core.kernels.jit import inline
from tokpin_core.kernels.memory import I64, U8, Struct, aligned

MARKER_LEAD = 0xF8
MARKER_SIZE = 4
END = (1 << 21) - 1
END_MARKER = b"\xff\xbf\xbf\xbf"

PADDING = 128
"""Spare elements after a buffer, so that a vector may be read or written anywhere in it."""

EDIT_SIZE = 4


class Text(Struct):
    data: U8
    capacity: int
    edits: I64
    """Rows of source start, source end, start, end, in stream offsets. Empty unless spans are wanted."""
    size: int = 0
    offset: int = 0
    """The stream offset of `data[0]`."""
    state: int = 0
    edit_count: int = 0


def new_text(capacity: int, tracked: bool) -> Text:
    # An edit takes or makes at least one byte, and the log is emptied after each round.
    edits = np.empty(2 * capacity * EDIT_SIZE if tracked else 0, np.int64)
    return Text(data=aligned(capacity + PADDING, np.uint8, cleared=0), capacity=capacity, edits=edits)


@inline
def room(text: Text) -> int:
    return text.capacity - text.size


@inline
def keep(source: Text, start: int, end: int, target: Text) -> None:
    """Appends `source.data[start:end]` unchanged."""
    copy(target.data, target.size, source.data, start, end - start)
    target.size += end - start


@inline
def log_edit(source: Text, start: int, end: int, target: Text, new_start: int, new_end: int) -> None:
    """Notes that `source.data[start:end]` became `target.data[new_start:new_end]`. Either may be empty.

    Edits are logged in order. One character changed into another of the same size needs none.
    """
    if len(target.edits):
        row = target.edits[target.edit_count * EDIT_SIZE :]
        row[0], row[1] = source.offset + start, source.offset + end
        row[2], row[3] = target.offset + new_start, target.offset + new_end
        target.edit_count += 1


@inline
def starts_with(text: U8, prefix: U8) -> bool:
    matched = 0
    while matched < min(len(text), len(prefix)) and text[matched] == prefix[matched]:
        matched += 1
    return matched == len(prefix)


@inline
def is_continuation(byte: int) -> bool:
    return byte & 0xC0 == 0x80


@inline
def character_size(lead: int) -> int:
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


@inline
def character_start(data: U8 | bytes, position: int) -> int:
    while is_continuation(data[position]):
        position -= 1
    return position


@inline
def read_character(data: U8, position: int) -> int:
    """The code point that starts at `position`, or the value of the marker there."""
    lead: int = data[position]
    size = character_size(lead)
    value = lead if size == 1 else lead & (0x7F >> size)
    for index in range(position + 1, position + size):
        value = value << 6 | data[index] & 0x3F
    return value


@inline
def write_marker(data: U8, position: int, value: int) -> None:
    data[position] = MARKER_LEAD | value >> 18
    for index in range(1, MARKER_SIZE):
        data[position + index] = 0x80 | value >> (18 - 6 * index) & 0x3F
