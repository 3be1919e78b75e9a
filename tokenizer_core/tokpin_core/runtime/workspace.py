"""The buffers that one thread needs to turn text into IDs."""

import copy
import functools
import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokpin_core.kernels import word_table
from tokpin_core.kernels.jit import Closure
from tokpin_core.kernels.memory import I32, U8, U32, aligned
from tokpin_core.kernels.output import Output, write_block
from tokpin_core.kernels.split import SplitTables
from tokpin_core.kernels.text import MARKER_SIZE, PADDING
from tokpin_core.kernels.word_table import Lookup, WordTable
from tokpin_core.kernels.words import Misses
from tokpin_core.models.compiled import CompiledModel, Factory
from tokpin_core.runtime.flow import new_pipeline
from tokpin_core.spec import Spec

_MULTIPLIERS = np.tile(np.frombuffer(hashlib.sha256(b"word table").digest(), np.uint32) | 1, 8)
_OUTPUT_IDS = 1 << 16


class Program(NamedTuple):
    """What a workspace runs. Its tables are shared by every thread."""

    spec: Spec
    stages: Sequence[Factory]
    split_tables: SplitTables
    model: CompiledModel
    tracked: bool = False


class Workspace:
    """A pipeline that ends in IDs."""

    def __init__(self, program: Program, table: WordTable, capacity: int) -> None:
        spec, model = program.spec, program.model
        prefix = np.frombuffer(spec.word_prefix.encode(), np.uint8)
        most_ids = capacity * (1 + len(prefix))
        most_texts = capacity // MARKER_SIZE + 1
        self.table = table
        self.ids = np.empty(_OUTPUT_IDS + most_ids + most_texts * len(spec.bos + spec.eos), np.uint32)
        self.counts = np.empty(_OUTPUT_IDS + most_texts, np.int64)
        output = Output(
            lookup=_new_lookup(table, model.solver(most_ids), prefix, capacity, most_ids),
            revisers=(model.reviser(most_ids),) if model.reviser else (),
            bos=np.array(spec.bos, np.uint32),
            eos=np.array(spec.eos, np.uint32),
            ids=self.ids,
            counts=self.counts,
            most=_OUTPUT_IDS,
        )
        self._program, self._capacity = program, capacity
        self._new_pipeline = functools.partial(
            new_pipeline,
            tables=program.split_tables,
            capacity=capacity,
            sink=write_block.bind(output),
            id_capacity=most_ids,
        )
        self.pipeline = self._new_pipeline(program.stages, tracked=program.tracked)

    def adapted(self, program: Program, capacity: int) -> "Workspace":
        """A workspace with the same word table, and as much else of this one as it can use."""
        if capacity > self._capacity or program.model is not self._program.model:
            return Workspace(program, self.table, capacity)
        if program.stages is self._program.stages:
            return self._tracked if program.tracked else self
        return self._with_pipeline(program)

    @functools.cached_property
    def _tracked(self) -> "Workspace":
        return self._with_pipeline(self._program._replace(tracked=True))

    def _with_pipeline(self, program: Program) -> "Workspace":
        other = copy.copy(self)
        other.pipeline = self._new_pipeline(program.stages, tracked=program.tracked)
        return other

    def new_ids(self) -> U32:
        return self.ids[: self.pipeline.block.ids_out].copy()

    def new_counts(self) -> list[int]:
        counts: list[int] = self.counts[: self.pipeline.block.texts_out].tolist()
        return counts


def new_word_table(slot_bits: int) -> WordTable:
    spill = (1 << slot_bits) + 8 * word_table.LONGEST_WORD
    return WordTable(
        slots=aligned(word_table.SLOT << slot_bits, np.uint32),
        slot_bits=slot_bits,
        # Written at once. They fill slowly, which from outside would look like a leak.
        spilled=np.full(spill, 0, np.uint32),
        spelled=np.full(4 * spill, 0, np.uint8),
    )


def _new_lookup(table: WordTable, model: Closure, prefix: U8, words: int, size: int) -> Lookup:
    def by_word() -> I32:
        return aligned(words + PADDING, np.int32, cleared=1)

    text, ids = aligned(size + PADDING, np.uint8, cleared=0), aligned(size + PADDING, np.uint32, cleared=0)
    return Lookup(
        table=table,
        model=model,
        misses=Misses(text=text, bounds=by_word(), ids=ids, sizes=by_word()),
        word_prefix=prefix,
        fillers=np.repeat(np.array([0, 0xFF], np.uint8), word_table.KEY_BYTES),
        multipliers=_MULTIPLIERS,
        staged=aligned(word_table.STAGED * word_table.KEY, np.uint32),
        filler_starts=by_word(),
        homes=by_word(),
        answers=by_word(),
        doubts=by_word(),
        missed=by_word(),
        recent=np.zeros(word_table.RECENT, np.int32),
        displaced=by_word(),
        text_ends=by_word(),
    )
