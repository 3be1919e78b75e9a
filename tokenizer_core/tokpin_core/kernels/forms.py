"""The resolver for Unicode's normal forms: it decomposes a cluster, orders its marks and composes them again.

A *cell* is a code point with its combining class above it. The rules that come before the form are part of
`decompositions`, and those that come after it are `finish`.
"""

from tokpin_core.kernels.characters import code_point, copy_padded, rank
from tokpin_core.kernels.clusters import Clusters, cluster_end
from tokpin_core.kernels.intrinsics import copy
from tokpin_core.kernels.jit import entry, inline, kernel
from tokpin_core.kernels.memory import I32, I64, U8, Struct
from tokpin_core.kernels.rewrite import KEPT, SIZE_BITS, SIZE_MASK, CharacterTable, look_up
from tokpin_core.kernels.text import Text, character_size, log_edit, starts_with

POINT_BITS = 21
_POINT_MASK = (1 << POINT_BITS) - 1
_ABOVE_ALL_CLASSES = 256
_NO_ROOM = -1


class Form(Struct):
    clusters: Clusters
    decompositions: CharacterTable
    combining_classes: U8
    """By code point. The last stands for all later ones."""
    pairs: I64
    """Sorted: each first code point above its second. Empty if the form does not compose."""
    composites: I32
    finish: CharacterTable


class FormScratch(Struct):
    form: Form
    cells: I32
    spare: I32


@inline
def _cell(form: Form, point: int) -> int:
    return form.combining_classes[min(point, len(form.combining_classes) - 1)] << POINT_BITS | point


@kernel
def _decompose(form: Form, data: U8, position: int, end: int, cells: I32) -> int:
    """Fills `cells` and returns their number, or _NO_ROOM."""
    count = 0
    while position < end:
        found = look_up(form.decompositions, code_point(data, position))
        size = character_size(data[position])
        parts, index, stop = data, position, position + size
        if found != KEPT:
            parts, index, stop = (
                form.decompositions.pool,
                found >> SIZE_BITS,
                (found >> SIZE_BITS) + (found & SIZE_MASK),
            )
        if count + stop - index > len(cells):
            return _NO_ROOM
        while index < stop:
            cells[count] = _cell(form, code_point(parts, index))
            count += 1
            index += character_size(parts[index])
        position += size
    return count


@kernel
def _sort_marks(marks: I32, spare: I32) -> None:
    """A stable sort with one pass for each class present, so it is linear: Unicode has under 60 classes."""
    count = current = 0
    while count < len(marks):
        following = _ABOVE_ALL_CLASSES
        for index in range(len(marks)):
            kind = marks[index] >> POINT_BITS
            if kind == current:
                spare[count] = marks[index]
                count += 1
            elif kind > current:
                following = min(following, kind)
        current = following
    copy(marks, 0, spare, 0, count)


@kernel
def _order(cells: I32, spare: I32) -> None:
    start = 0
    for end in range(len(cells) + 1):
        if end == len(cells) or cells[end] >> POINT_BITS == 0:
            if end - start > 1:
                _sort_marks(cells[start:end], spare)
            start = end + 1


@kernel
def _compose(form: Form, cells: I32) -> int:
    """Composes in place, and returns how many cells are left."""
    count, starter = 0, -1
    for index in range(len(cells)):
        cell = cells[index]
        if starter >= 0 and (count == starter + 1 or cells[count - 1] >> POINT_BITS < cell >> POINT_BITS):
            pair = cells[starter] << POINT_BITS | cell & _POINT_MASK
            place = rank(form.pairs, pair)
            if place < len(form.pairs) and form.pairs[place] == pair:
                cells[starter] = form.composites[place]
                continue
        if cell >> POINT_BITS == 0:
            starter = count
        cells[count] = cell
        count += 1
    return count


@kernel
def _spell(finish: CharacterTable, cells: I32, target: Text) -> int:
    """Writes the cells past the end of `target`, and returns where they end, or _NO_ROOM."""
    out, end = target.data, target.size
    for index in range(len(cells)):
        point = cells[index] & _POINT_MASK
        found = look_up(finish, point)
        size = 1 + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000) if found == KEPT else found & SIZE_MASK
        if end + size > target.capacity:
            return _NO_ROOM
        if found == KEPT:
            out[end] = point if size == 1 else 0xF00 >> size | point >> 6 * (size - 1)
            for place in range(1, size):
                out[end + place] = 0x80 | point >> 6 * (size - 1 - place) & 0x3F
        else:
            copy_padded(out, end, finish.pool, found >> SIZE_BITS, size)
        end += size
    return end


@entry
def resolve_form(scratch: FormScratch, source: Text, start: int, target: Text) -> int:
    form = scratch.form
    end = cluster_end(form.clusters, source, start)
    count = _decompose(form, source.data, start, end, scratch.cells)
    if end == start or count == _NO_ROOM:
        return start
    _order(scratch.cells[0:count], scratch.spare)
    if len(form.pairs):
        count = _compose(form, scratch.cells[0:count])
    new_end = _spell(form.finish, scratch.cells[0:count], target)
    if new_end == _NO_ROOM:
        return start
    if len(target.edits) and not _equal(source.data[start:end], target.data[target.size : new_end]):
        log_edit(source, start, end, target, target.size, new_end)
    target.size = new_end
    return end


@kernel
def _equal(old: U8, new: U8) -> bool:
    return len(old) == len(new) and starts_with(old, new)
