"""Cuts text into pieces with the automata of `pattern.machine`.

Three passes give each byte a symbol, a backward state and a forward state. An ASCII byte is its own symbol;
another character's first byte has its class, and the rest have CONTINUATION, which both automata step over.
A backward state is the offset of its row in both tables, so a step of either is `table[state + symbol]`.

One step must wait for the one before, so each pass runs LANES stretches side by side from a guessed state, then
redoes the start of any stretch whose guess mattered. Passes round up to whole tiles and run over stale symbols
there. That is harmless: the state at the end of the text is unknown anyway, and only cuts that hold for every
such state are given out.
"""

from tokpin_core.kernels.intrinsics import (
    choose,
    clear_lowest,
    count_bits,
    load_vector,
    load_word,
    low_bits,
    lowest_bit,
    registers,
    store_vector,
    where,
)
from tokpin_core.kernels.jit import inline, kernel
from tokpin_core.kernels.joints import is_joined
from tokpin_core.kernels.memory import I32, U8, U16, Struct
from tokpin_core.kernels.text import MARKER_LEAD, MARKER_SIZE, character_start, read_character

CONTINUATION = 0x80
MARKER_SYMBOL = CONTINUATION + 1

LANES = 8
LONG_STRETCH, SHORT_STRETCH = 64, 16
TILE = LANES * SHORT_STRETCH
OVERLAP = 4
"""How far a lane runs on into the next stretch, by when a guess is nearly always forgotten."""
MARGIN = 16
"""Cells before position 0 in the scratch arrays, for the backward pass to run on into."""

Cells = U8 | U16


class SplitTables(Struct):
    symbols: U8
    """By code point."""
    backward: U16
    forward: U8
    endings: U16
    """The backward states that text yet to come could lead to."""
    joints: U8
    start: int
    """The forward state at the start of a text. Forward states are sorted by what they say of their byte:"""
    first_cut: int
    first_dropped: int
    first_uncut: int
    """inside a kept piece, starting a kept piece, starting a dropped one, inside a dropped one."""


class Splitter(Struct):
    tables: SplitTables
    symbols: U8
    outlooks: U16
    places: U8
    candidates: U16
    cuts: I32
    settled: int = 0
    """After `split`, how many bytes are known to be kept or dropped."""
    state: int
    """The forward state before the text's first byte; after `split`, the one before its last cut."""


@kernel
def split(splitter: Splitter, text: U8, size: int) -> int:
    """Finds the pieces of `text[:size]` that no later text can change. Piece k is `cuts[k]` to `cuts[k + 1]`.

    Returns their number. The next call must start with the text from the last cut on.
    """
    splitter.cuts[0] = splitter.settled = 0
    if size == 0:
        return 0
    tables = splitter.tables
    _classify(tables, text, size, splitter.symbols[MARGIN:])
    tiled = (size + TILE - 1) // TILE * TILE
    _scan(tables.backward, splitter.symbols, splitter.outlooks, MARGIN + tiled - 1, tiled, -1, 0, 0)
    _scan(tables.forward, splitter.outlooks, splitter.places, MARGIN, tiled, 1, splitter.state, tables.start)
    settled, cut_there = _settle(splitter, text, size)
    splitter.settled = settled
    count = _list_cuts(splitter, text, settled)
    splitter.cuts[count + 1] = settled
    count += cut_there
    if count:
        splitter.state = splitter.places[MARGIN + splitter.cuts[count] - 1]
    return count


@inline
def is_dropped(splitter: Splitter, start: int) -> bool:
    """Whether the last `split` dropped the piece that starts here."""
    return splitter.places[MARGIN + start] >= splitter.tables.first_dropped


@inline
def _classify(tables: SplitTables, text: U8, size: int, symbols: U8) -> None:
    for base in range(0, size, 64):
        chunk = load_vector(text, base, 64)
        store_vector(symbols, base, where(chunk >= 0x80, CONTINUATION, chunk))
        leads = (chunk >= 0xC0) & low_bits(size - base)
        while leads:
            position = base + lowest_bit(leads)
            leads = clear_lowest(leads)
            word = load_word(text, position)
            lead = word & 0xFF
            if lead < 0xF0:
                two = (lead & 0x1F) << 6 | word >> 8 & 0x3F
                symbols[position] = tables.symbols[choose(lead < 0xE0, two, two << 6 | word >> 16 & 0x3F)]
            elif lead < MARKER_LEAD:
                symbols[position] = tables.symbols[read_character(text, position)]
            else:
                symbols[position] = MARKER_SYMBOL


@inline
def _scan(
    table: Cells, symbols: Cells, states: Cells, origin: int, count: int, step: int, state: int, guess: int
) -> None:
    """Runs an automaton from `state` over `count` symbols, from index `origin` in the direction of `step`."""
    while count:
        if count >= LANES * LONG_STRETCH:
            done = _scan_tile(table, symbols, states, origin, LONG_STRETCH, step, state, guess)
        else:
            done = _scan_tile(table, symbols, states, origin, SHORT_STRETCH, step, state, guess)
        origin, count = origin + step * done, count - done
        state = states[origin - step]


@inline
def _scan_tile(
    table: Cells, symbols: Cells, states: Cells, origin: int, stretch: int, step: int, state: int, guess: int
) -> int:
    lanes = registers(LANES)
    for lane in range(LANES):
        lanes[lane] = guess if lane else state
    for moved in range(stretch + OVERLAP):
        for lane in range(LANES):
            at = origin + step * (moved + lane * stretch)
            lanes[lane] = states[at] = table[lanes[lane] + symbols[at]]
    for lane in range(1, LANES):
        moved = lane * stretch + OVERLAP
        state = states[origin + step * (moved - 1)]
        while moved < LANES * stretch:
            at = origin + step * moved
            state = table[state + symbols[at]]
            if state == states[at]:
                break
            states[at] = state
            moved += 1
    return LANES * stretch


@inline
def _starts_piece(tables: SplitTables, place: int) -> bool:
    return tables.first_cut <= place < tables.first_uncut


@inline
def _settle(splitter: Splitter, text: U8, size: int) -> tuple[int, bool]:
    """The length of the text whose states are certain, and whether a piece is sure to start there.

    Walks back from the end in every state that it could have, until they all agree.
    """
    if size >= MARKER_SIZE and text[size - MARKER_SIZE] >= MARKER_LEAD:
        return size, True
    tables, candidates = splitter.tables, splitter.candidates
    count = len(tables.endings)
    for index in range(count):
        candidates[index] = tables.endings[index]
    while size:
        start = character_start(text, size - 1)
        place = splitter.places[MARGIN + size - 1]
        all_cut, distinct = True, 0
        for index in range(count):
            all_cut &= _starts_piece(tables, tables.forward[place + candidates[index]])
            candidates[distinct] = tables.backward[candidates[index] + splitter.symbols[MARGIN + start]]
            earlier = 0
            while candidates[earlier] != candidates[distinct]:
                earlier += 1
            distinct += earlier == distinct
        if distinct == 1:
            return size, all_cut
        size, count = start, distinct
    return 0, False


@inline
def _list_cuts(splitter: Splitter, text: U8, size: int) -> int:
    """Writes the cuts between 0 and `size`, both left out, from `cuts[1]` on. Returns their number."""
    tables, cuts = splitter.tables, splitter.cuts
    count = wide_before = 0
    for base in range(0, size, 64):
        places = load_vector(splitter.places, MARGIN + base, 64)
        inside = low_bits(size - base) & (-1 if base else -2)
        found = (places - tables.first_cut < tables.first_uncut - tables.first_cut) & inside
        wide = load_vector(text, base, 64) & 0xF0 == 0xE0
        if wide and len(tables.joints):
            gaps = wide & (wide << 3 | wide_before >> 61 & 7) & inside & ~found
            while gaps:
                lane = lowest_bit(gaps)
                gaps = clear_lowest(gaps)
                found |= (1 - is_joined(tables.joints, text, base + lane)) << lane
        wide_before = wide
        written, count = count, count + count_bits(found)
        while written < count:  # eight at a time, spare ones too, so that the loop's length is easy to predict
            for _ in range(8):
                written += 1
                cuts[written] = base + lowest_bit(found)
                found = clear_lowest(found)
    return count
