"""Runs stages over whole texts, away from the pipeline: for added tokens' content, and for places in a prompt."""

from collections.abc import Sequence

import numpy as np

from tokpin_core.kernels.memory import I64
from tokpin_core.kernels.staging import run_stage
from tokpin_core.kernels.text import EDIT_SIZE, END_MARKER, Text, new_text
from tokpin_core.models.compiled import Factory


def run_stages(stages: Sequence[Factory], texts: Sequence[bytes]) -> list[bytes]:
    data = b"".join(text + END_MARKER for text in texts)
    for stage in stages:
        target = _run_whole(stage, data, tracked=False)
        data = target.data[: target.size].tobytes()
    return data.split(END_MARKER)[:-1]


def follow_offsets(stages: Sequence[Factory], text: bytes, offsets: I64) -> I64:
    """Where the characters at `offsets` stand after the stages. One that a stage rewrote is at its edit's start."""
    data = text + END_MARKER
    for stage in stages:
        target = _run_whole(stage, data, tracked=True)
        data = target.data[: target.size].tobytes()
        edits = np.append([0] * EDIT_SIZE, target.edits[: target.edit_count * EDIT_SIZE]).reshape(-1, EDIT_SIZE)
        _, end, new_start, new_end = edits[np.searchsorted(edits[:, 0], offsets, "right") - 1].T
        offsets = np.where(offsets < end, new_start, offsets - end + new_end)
    return offsets


def _run_whole(stage: Factory, data: bytes, *, tracked: bool) -> Text:
    capacity = len(data)
    while True:
        capacity *= 2
        source, target = new_text(len(data), False), new_text(capacity, tracked)
        source.data[: len(data)], source.size = np.frombuffer(data, np.uint8), len(data)
        if run_stage(stage(capacity), source, target) == len(data):
            return target
