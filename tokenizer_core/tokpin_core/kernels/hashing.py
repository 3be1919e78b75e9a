"""Multiplicative hashes. Their high bits are the well-mixed ones, so a slot is taken from the top."""

from tokpin_core.kernels.intrinsics import load_word, shift_right, wrapping_multiply
from tokpin_core.kernels.jit import inline
from tokpin_core.kernels.memory import U8

GOLDEN = 0x9E3779B97F4A7C15 - (1 << 64)


@inline
def slot_of(key: int, bits: int) -> int:
    return shift_right(wrapping_multiply(key, GOLDEN), 64 - bits)


@inline
def hash_bytes(data: U8, start: int, end: int) -> int:
    """Reads up to seven bytes past `end`, and ignores them."""
    value = end - start
    for position in range(start, end, 8):
        value = wrapping_multiply(value ^ load_word(data, position) << 8 * max(0, position + 8 - end), GOLDEN)
        value ^= shift_right(value, 29)
    return value


@inline
def same_bytes(first: U8, first_start: int, second: U8, second_start: int, size: int) -> bool:
    """Reads up to seven bytes past each end, and ignores them."""
    for done in range(0, size, 8):
        difference = load_word(first, first_start + done) ^ load_word(second, second_start + done)
        if difference << 8 * max(0, done + 8 - size):
            return False
    return True
