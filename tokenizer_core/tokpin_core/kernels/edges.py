"""The stage that works on the ends of each segment: it strips them, and adds a prefix to what is left.

`source.state` holds the two flags below, and above them the length of the run that was held back in case it ends
the segment. That run is not read again.
"""

from tokpin_core.kernels.characters import drop, keep_what_fits, next_marker, skip_back, skip_forward, substitute
from tokpin_core.kernels.intrinsics import load_vector, lowest_bit
from tokpin_core.kernels.jit import entry, kernel
from tokpin_core.kernels.memory import U8, Struct
from tokpin_core.kernels.sieve import LANES, next_sifted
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
    double_space: U8
    """A sieve for two spaces, if runs of them shrink to one. Then `right` must hold the space."""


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
def _keep_body(edges: Edges, source: Text, position: int, end: int, target: Text) -> int:
    while len(edges.double_space) and position < end:
        stop = min(next_sifted(edges.double_space, source.data, position, end) + 1, end)
        position = keep_what_fits(source, position, stop, target)
        if position < stop:
            return position
        while position < end and source.data[position] == _SPACE:
            position += lowest_bit(load_vector(source.data, position, LANES) != _SPACE)
        drop(source, stop, position, target)
    return keep_what_fits(source, position, end, target)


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
            position = _keep_body(edges, source, position, stop, target)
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
