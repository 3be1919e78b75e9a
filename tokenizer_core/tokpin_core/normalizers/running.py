"""Runs stages over a few whole texts, away from the pipeline: for the content of added tokens."""

from collections.abc import Sequence

import numpy as np

from tokpin_core.kernels.staging import run_stage
from tokpin_core.kernels.text import END_MARKER, new_text
from tokpin_core.models.compiled import Factory


def run_stages(stages: Sequence[Factory], texts: Sequence[bytes]) -> list[bytes]:
    data = b"".join(text + END_MARKER for text in texts)
    for stage in stages:
        data = _run_whole(stage, data)
    return data.split(END_MARKER)[:-1]


def _run_whole(stage: Factory, data: bytes) -> bytes:
    capacity = len(data)
    while True:
        source, target = new_text(capacity, False), new_text(capacity, False)
        source.data[: len(data)], source.size = np.frombuffer(data, np.uint8), len(data)
        if run_stage(stage(capacity), source, target) == len(data):
            return target.data[: target.size].tobytes()
        capacity *= 2
