"""The stage that works on the ends of each segment: it strips them, and adds a prefix to what is left.

`source.state` holds the two flags below, and above them the length of the run that was held back in case it ends
the segment. That run is not read again.
"""

from tokpin_core.kernels.characters import (
    drop,
    fitting_end,
    keep_padded,
    next_marker,
    skip_back,
    skip_forward,
    substitute,
)
from tokpin_core.kernels.intrinsics import clear_lowest, load_vector, lowest_bit, wrapping_add
from tokpin_core.kernels.jit import entry, kernel
from tokpin_core.kernels.memory import U8, Struct
from tokpin_core.kernels.sieve import LANES
from tokpin_core.kernels.text import END, MARKER_SIZE, Text, keep, read_character, room

_SPACE = 0x20
_AFTER_TOKEN, _STARTED = 1, 2
_FLAG_BITS = 2


class Edges(Struct):
    left: U8
    right: U8
    """The sets of characters to strip."""
    prefix: U8
    unless_present: bool
    first_only: bool
    squeeze: bool
    """Whether each run of spaces shrinks to one. If so, `right` must hold the space."""


@kernel
def _start_segment(edges: Edges, source: Text, start: int, target: Text) -> bool:
    """Adds the prefix if it is due. False if that needs more text or more room."""
    prefix = edges.prefix
    if len(prefix) == 0 or (edges.first_only and source.state & _AFTER_TOKEN):
        return True
    if edges.unless_present:
        same = 0
        while same < len(prefix) and start + same < source.size and source.data[start + same] == prefix[same]:
            same += 1
        if same == len(prefix) or start + same == source.size:
            return same == len(prefix)
    return substitute(source, start, start, target, prefix)


@kernel
def _keep_squeezed(source: Text, position: int, end: int, target: Text) -> int:
    """Appends what fits of the text up to `end`, without the spaces that another follows. Returns where it got to."""
    data, end = source.data, fitting_end(source, position, end, target)
    for block in range(position, end, LANES):
        stop = min(block + LANES, end)
        bits = (load_vector(data, block, LANES) == _SPACE) & (load_vector(data, block + 1, LANES) == _SPACE)
        while block + lowest_bit(bits) < stop:
            start = block + lowest_bit(bits)
            keep_padded(source, position, start, target)
            bits = wrapping_add(bits, 1 << start - block)  # the carry runs to the end of these spaces
            position = drop(source, start, min(block + lowest_bit(bits), stop), target)
            bits = clear_lowest(bits)
        position = keep_padded(source, position, stop, target)
    return end


@entry
def rewrite_edges(edges: Edges, source: Text, target: Text) -> int:
    data, size = source.data, source.size
    position, held = 0, source.state >> _FLAG_BITS
    source.state &= _AFTER_TOKEN | _STARTED
    while position < size:
        end = next_marker(data, max(position, held), size)
        if not source.state & _STARTED:
            position = drop(source, position, skip_forward(edges.left, data, position, end), target)
        stop = skip_back(edges.right, data, position, end, held)
        if position < stop:
            if not (source.state & _STARTED or _start_segment(edges, source, position, target)):
                break
            source.state = _STARTED
            if edges.squeeze:
                position = _keep_squeezed(source, position, stop, target)
            else:
                position = keep_padded(source, position, fitting_end(source, position, stop, target), target)
            if position < stop:
                break
        if end == size or room(target) < MARKER_SIZE:
            source.state |= (end - stop) << _FLAG_BITS
            break
        drop(source, stop, end, target)
        position = end + MARKER_SIZE
        keep(source, end, position, target)
        source.state = 0 if read_character(data, end) == END else _AFTER_TOKEN
    return position
