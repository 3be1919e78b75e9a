"""Drives the stages before the splitter with buffers as small as the test likes, and checks their contract."""

import re

import numpy as np

from tokpin_core.kernels.staging import run_stage
from tokpin_core.kernels.text import EDIT_SIZE, END_MARKER, new_text
from tokpin_core.spec import Bpe, Spec

_MARKER = re.compile(rb"([\xf8-\xff]...)", re.DOTALL)


def spec_with(**parts):
    return Spec(vocabulary=(), model=Bpe(), **parts)


def run(stages, texts, *, part=None, capacity=None):
    """For each text, its segments as strings and its added tokens as IDs. Each stage is fed `part` bytes at a time."""
    data = b"".join(text.encode() + END_MARKER for text in texts)
    for stage in stages:
        data = stream(stage, data, part or len(data), capacity or len(data), tracked=part is not None)
    return [_pieces(text) for text in data.split(END_MARKER)[:-1]]


def stream(stage, data, part, capacity, tracked=False):
    source, target, closure = new_text(capacity, tracked), new_text(capacity, tracked), stage(capacity)
    fed, output, edits = 0, bytearray(), []
    while source.offset < len(data):
        end = _whole_characters(data, fed + part, source.offset + capacity)
        source.data[source.size : source.size + end - fed] = np.frombuffer(data[fed:end], np.uint8)
        source.data[end - source.offset :][:4] = 0x80 | end & 0x3F  # what lies past the end must not matter
        source.size, stuck, fed = end - source.offset, end == fed, end
        taken = run_stage(closure, source, target)
        assert 0 <= taken <= source.size and target.size <= capacity
        output += target.data[: target.size].tobytes()
        edits += target.edits[: target.edit_count * EDIT_SIZE].reshape(-1, EDIT_SIZE).tolist()
        stuck = stuck and not taken and not target.size
        target.offset, target.size, target.edit_count = len(output), 0, 0
        if taken:
            source.data[: source.size - taken] = source.data[taken : source.size]
            source.offset, source.size = source.offset + taken, source.size - taken
        if stuck:
            assert capacity < 100 * len(data) + 1000, "the stage never finishes"
            capacity *= 2
            source, target, closure = _grown(source, capacity), _grown(target, capacity), stage(capacity)
    assert source.state == 0
    if tracked:
        _check_edits(data, output, edits)
    return bytes(output)


def _whole_characters(data, wanted, limit):
    end = min(wanted, len(data))
    while end < len(data) and data[end] & 0xC0 == 0x80:
        end += 1
    end = min(end, limit)
    while end < len(data) and data[end] & 0xC0 == 0x80:
        end -= 1
    return end


def _grown(text, capacity):
    larger = new_text(capacity, len(text.edits) > 0)
    larger.data[: text.size] = text.data[: text.size]
    larger.size, larger.offset, larger.state = text.size, text.offset, text.state
    return larger


def _check_edits(old, new, edits):
    """Edits are in order and on whole characters, and all that lies between them is unchanged."""
    done = new_done = 0
    for start, end, new_start, new_end in [*edits, [len(old), len(old), len(new), len(new)]]:
        assert done <= start <= end and new_done <= new_start <= new_end
        assert old[done:start] == new[new_done:new_start]
        _pieces(old[start:end]), _pieces(new[new_start:new_end])
        done, new_done = end, new_end


def _pieces(data):
    return [_marker_value(piece) if piece[0] >= 0xF8 else piece.decode() for piece in _MARKER.split(data) if piece]


def _marker_value(marker):
    return (marker[0] & 7) << 18 | (marker[1] & 63) << 12 | (marker[2] & 63) << 6 | marker[3] & 63
