"""The usual call, one str to its IDs or its count, with no Python between the caller and the pipeline.

For a short text, taking a workspace from a pool and copying its result cost more in Python than tokenizing does.
"""

from tokpin_core.kernels.intrinsics import exchange
from tokpin_core.kernels.jit import Closure, attempt
from tokpin_core.kernels.memory import I64, U32, Struct
from tokpin_core.kernels.objects import (
    Object,
    as_object,
    drop_gil,
    encode_str,
    gil_entry,
    new_array,
    new_int,
    release,
    take_gil,
)
from tokpin_core.kernels.output import KEEP_IDS
from tokpin_core.kernels.pipeline import LAST

_MOST_CHARACTERS = 1 << 15
_KEEP_GIL_BYTES = 512
"""Up to here the work is about as quick as handing the GIL over."""


class Shortcut(Struct):
    """An engine's first workspace, and a flag that is set while any thread uses it."""

    advance: Closure
    ids: U32
    counts: I64
    busy: I64


@gil_entry
def set_busy(shortcut: Shortcut, busy: bool) -> int:
    """Returns whether it was busy."""
    return exchange(shortcut.busy, 0, busy)


@gil_entry
def whole_text(shortcut: Shortcut, text: Object, options: int) -> Object:
    """An array or an int, by the options. None if the workspace is busy, or the text needs any care."""
    result = as_object(0)
    encoded, data = encode_str(text, _MOST_CHARACTERS)
    if encoded and not exchange(shortcut.busy, 0, True):
        thread = drop_gil() if len(data) > _KEEP_GIL_BYTES else 0
        size = attempt(shortcut.advance, (data, options | LAST))
        if thread:
            take_gil(thread)
        if size >= 0:
            result = new_array(shortcut.ids[:size]) if options & KEEP_IDS else new_int(shortcut.counts[0])
        exchange(shortcut.busy, 0, False)
    release(encoded)
    return result
