"""Whether a token could span the gap between two three-byte characters. Where none can, a word may be cut.

Scripts without spaces make long words that never recur, but their parts do. The table is a hashed bit set of
(left character, right character) and of (last byte of the left one, right character), for tokens that start
inside a character. A stray bit only loses a cut.
"""

from tokpin_core.kernels.hashing import slot_of
from tokpin_core.kernels.intrinsics import load_word
from tokpin_core.kernels.jit import entry, inline
from tokpin_core.kernels.memory import I64, U8

TABLE_BITS = 20


@inline
def _bit(joints: U8, key: int) -> int:
    slot = slot_of(key, TABLE_BITS)
    return joints[slot >> 3] >> (slot & 7) & 1


@inline
def is_joined(joints: U8, text: U8, position: int) -> int:
    both = load_word(text, position - 3) & 0xFFFF_FFFF_FFFF
    return _bit(joints, both) | _bit(joints, both >> 16)


@entry
def add_joints(joints: U8, keys: I64) -> None:
    """A key is six bytes, or the last four of them, read as a little-endian integer."""
    for index in range(len(keys)):
        slot = slot_of(keys[index], TABLE_BITS)
        joints[slot >> 3] |= 1 << (slot & 7)
