"""Builds pipelines, and carries one stream through them.

Between two parts a stream holds only its `Carry`. So it keeps no pipeline while it waits, and it can move to a
larger one when a long run needs it.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tokpin_core import limits
from tokpin_core.errors import LimitExceededError
from tokpin_core.kernels.jit import Closure
from tokpin_core.kernels.memory import Struct, aligned
from tokpin_core.kernels.pipeline import LAST, PAUSED, RESUMED, STALLED, Pipeline, advance, ignore_block
from tokpin_core.kernels.split import SplitTables
from tokpin_core.kernels.text import PADDING, new_text
from tokpin_core.kernels.words import Block
from tokpin_core.models.compiled import Factory
from tokpin_core.pattern.tables import new_splitter

CAPACITY = 1 << 14
"""Bytes in each buffer, unless a run is longer: small enough for all scratch to stay in the CPU's cache."""

_MOST_CAPACITY = limits.MAX_RUN_BYTES + CAPACITY


def new_pipeline(
    stages: Sequence[Factory],
    tables: SplitTables,
    capacity: int,
    *,
    sink: Closure | None = None,
    id_capacity: int = 0,
    tracked: bool = False,
) -> Pipeline:
    """With no sink, or with edits tracked, the pipeline pauses at each block for the caller to read it."""
    texts = tuple(new_text(capacity, tracked and index > 0) for index in range(len(stages) + 1))
    splitter = new_splitter(tables, capacity)
    drops = tables.first_dropped < tables.first_uncut
    block = Block(
        text=texts[-1].data,
        starts=np.empty_like(splitter.cuts) if drops else splitter.cuts,
        ends=np.empty_like(splitter.cuts) if drops else splitter.cuts[1:],
        ids=aligned(id_capacity + PADDING, np.uint32, cleared=0),
        id_ends=aligned(capacity + PADDING, np.int32, cleared=1),
    )
    return Pipeline(
        texts=texts,
        stages=tuple(stage(capacity) for stage in stages),
        splitter=splitter,
        block=block,
        sink=sink or ignore_block.bind(Struct()),
        drops=drops,
        stepwise=tracked or sink is None,
    )


class Carry(NamedTuple):
    """What a pipeline's buffers hold between two parts."""

    held: tuple[bytes, ...]
    states: tuple[int, ...]
    splitter_state: int
    reviser_state: int


class Flow:
    """One stream. `options` are bits for the sink."""

    def __init__(self, options: int = 0) -> None:
        self.options = options
        self.carry: Carry | None = None
        self.text_ids = 0
        self._waiting = bytearray()
        self._offsets: list[int] = []
        self._held = 0

    def push(self, data: bytes, last: bool, pipeline_for: Callable[[int], Pipeline]) -> Iterator[Pipeline]:
        """Feeds whole UTF-8 characters, and yields the pipeline each time that its sink should be emptied.

        `pipeline_for(capacity)` gives a pipeline with buffers at least that large.
        """
        if self._held >= CAPACITY // 2:
            # Each try reads a long run from its start, so tries must grow apart for the time to stay linear.
            self._waiting += data
            if not last and len(self._waiting) < min(self._held, _MOST_CAPACITY - self._held):
                return
            data, self._waiting = bytes(self._waiting), bytearray()
        options = self.options | (LAST if last else 0)
        capacity = CAPACITY if self._held < CAPACITY // 2 else 2 * self._held + len(data) + 1
        position = 0
        while True:
            pipeline = pipeline_for(min(capacity, _MOST_CAPACITY))
            status = advance(pipeline, data, options | self._restore(pipeline, position))
            yield pipeline
            while status == PAUSED:
                status = advance(pipeline, data, options | RESUMED)
                yield pipeline
            if last and status != STALLED:
                self.text_ids = 0
                return
            self._save(pipeline)
            if self._held > limits.MAX_RUN_BYTES or (status == STALLED and capacity >= _MOST_CAPACITY):
                raise LimitExceededError(
                    f"the text has a run of more than {limits.MAX_RUN_BYTES >> 20} MiB with no place where this"
                    " tokenizer can cut it; is it text?"
                )
            if status != STALLED:
                return
            position, capacity = pipeline.position, 4 * pipeline.texts[0].capacity

    @property
    def held_bytes(self) -> int:
        return self._held + len(self._waiting)

    def outlook(self) -> tuple[Carry | None, bytes]:
        """Equal for two streams that will go on alike."""
        return self.carry, bytes(self._waiting)

    def _save(self, pipeline: Pipeline) -> None:
        texts = pipeline.texts
        used = [0] * len(pipeline.stages) + [pipeline.taken]
        held = tuple([text.data[start : text.size].tobytes() for text, start in zip(texts, used, strict=True)])
        self.carry = Carry(held, tuple([text.state for text in texts]), pipeline.splitter.state, pipeline.block.state)
        self._offsets = [text.offset + start for text, start in zip(texts, used, strict=True)]
        self._held = max(map(len, held))
        self.text_ids = pipeline.block.text_ids

    def _restore(self, pipeline: Pipeline, position: int) -> int:
        """Returns the option that makes the pipeline go on from the carry."""
        if self.carry is None:
            return 0
        held, states, pipeline.splitter.state, pipeline.block.state = self.carry
        for text, data, state, offset in zip(pipeline.texts, held, states, self._offsets, strict=True):
            text.data.data[: len(data)] = data
            text.size, text.state, text.offset = len(data), state, offset
        pipeline.position, pipeline.taken = position, 0
        pipeline.block.text_ids = self.text_ids
        return RESUMED
