"""Finds where each token of a block lies in the normalized text, and converts byte offsets to other units."""

from tokpin_core.kernels.intrinsics import count_bits, load_vector
from tokpin_core.kernels.jit import entry, inline, kernel
from tokpin_core.kernels.memory import I32, I64, U8, Struct
from tokpin_core.kernels.text import character_size, character_start, starts_with
from tokpin_core.kernels.words import Block


class Surfaces(Struct):
    """Token k stands for `text[bounds[k]:bounds[k + 1]]`, which is empty for the unknown token."""

    text: U8
    bounds: I32
    word_prefix: U8
    by_character: bool


@entry
def locate_tokens(surfaces: Surfaces, block: Block, starts: I64, ends: I64) -> None:
    """Writes the stream offsets of each of the block's tokens."""
    for word in range(block.count):
        first, last = block.id_ends[word], block.id_ends[word + 1]
        if last - first == 1:
            starts[first], ends[first] = block.offset + block.starts[word], block.offset + block.ends[word]
        elif last > first:
            _locate_in_word(surfaces, block, word, starts, ends)


@kernel
def _locate_in_word(surfaces: Surfaces, block: Block, word: int, starts: I64, ends: I64) -> None:
    first, last = block.id_ends[word], block.id_ends[word + 1]
    position, end = block.starts[word], block.ends[word]
    prefix = surfaces.word_prefix
    unwritten = 0 if starts_with(block.text[position:end], prefix) else len(prefix)
    spelled, has_unknown = -unwritten, False
    for token in range(first, last):
        size = len(_surface(surfaces, block.ids[token]))
        spelled, has_unknown = spelled + size, has_unknown or size == 0
    regular = spelled == end - position and not has_unknown

    after_unknown = False
    for token in range(first, last):
        surface = _surface(surfaces, block.ids[token])
        start, unknown = position, len(surface) == 0
        skipped = min(unwritten, len(surface))
        unwritten -= skipped
        if regular:
            position += len(surface) - skipped
        elif unknown:
            position = min(end, position + _unit(surfaces, block.text[position]))
        else:
            start, position = _find(surfaces, surface[skipped:], block.text, position, end)
            if after_unknown:  # it may stand for more than one character
                ends[token - 1] = block.offset + start
        starts[token], ends[token] = block.offset + start, block.offset + position
        after_unknown = unknown
    if after_unknown:
        ends[last - 1] = block.offset + end


@inline
def _surface(surfaces: Surfaces, token: int) -> U8:
    return surfaces.text[surfaces.bounds[token] : surfaces.bounds[token + 1]]


@inline
def _unit(surfaces: Surfaces, lead: int) -> int:
    return character_size(lead) if surfaces.by_character else 1


@inline
def _find(surfaces: Surfaces, surface: U8, text: U8, position: int, end: int) -> tuple[int, int]:
    """Matches a token's symbols in order, stepping over those that the model had no token for."""
    start, matched = position, 0
    while matched < len(surface) and position < end:
        size = min(_unit(surfaces, text[position]), len(surface) - matched, end - position)
        if starts_with(text[position:end], surface[matched : matched + size]):
            matched += size
            position += size
        else:
            position = min(end, position + _unit(surfaces, text[position]))
            start = start if matched else position
    return start, position


class UnitIndex(Struct):
    """For each 64 bytes of a text: a bit for each byte that starts a character, and the units before them."""

    text: U8
    starts: I64
    doubles: I64
    """The starts of characters that are two units."""
    before: I64


@entry
def index_units(index: UnitIndex, size: int, utf16: bool) -> int:
    """Returns the length of the text in code points or UTF-16 units. NULs must pad it."""
    units = 0
    for row in range(len(index.before)):
        chunk = load_vector(index.text, 64 * row, 64)
        index.starts[row], index.doubles[row] = chunk & 0xC0 != 0x80, (chunk >= 0xF0) if utf16 else 0
        index.before[row] = units
        units += count_bits(index.starts[row]) + count_bits(index.doubles[row])
    return _units_before(index, size)


@entry
def convert_offsets(index: UnitIndex, offsets: I64, are_ends: bool) -> None:
    """Turns byte offsets into units. A span that cuts a character gets all of it."""
    for at in range(len(offsets)):
        offsets[at] = _units_before(index, offsets[at] if are_ends else character_start(index.text, offsets[at]))


@inline
def _units_before(index: UnitIndex, offset: int) -> int:
    row, below = offset >> 6, ~(-1 << (offset & 63))
    return index.before[row] + count_bits(index.starts[row] & below) + count_bits(index.doubles[row] & below)
