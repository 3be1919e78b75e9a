"""A compiled tokenizer for one setting of `parse_special`: shared tables, and a pool of workspaces that use them."""

import collections
import hashlib
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tokpin_core.flow import CAPACITY, Flow, new_pipeline
from tokpin_core.kernels import word_table
from tokpin_core.kernels.memory import I32, U32, aligned
from tokpin_core.kernels.output import KEEP_IDS, Output, write_block
from tokpin_core.kernels.pipeline import LAST, Pipeline, advance
from tokpin_core.kernels.split import SplitTables
from tokpin_core.kernels.text import MARKER_SIZE, PADDING
from tokpin_core.kernels.word_table import Lookup, WordTable
from tokpin_core.kernels.words import Misses
from tokpin_core.models.compiled import CompiledModel, Factory
from tokpin_core.spec import Spec

SLOT_BITS = 18
"""A word table has 2 ** SLOT_BITS slots of 64 bytes."""

_MULTIPLIERS = np.tile(np.frombuffer(hashlib.sha256(b"word table").digest(), np.uint32) | 1, 8)
_OUTPUT_IDS = 1 << 16
_IDLE_WORKSPACES = max(4, os.cpu_count() or 1)


def join_ids(parts: Sequence[U32]) -> U32:
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, np.uint32), *parts])


class Variant(NamedTuple):
    """How one call's pipeline differs from the engine's usual one."""

    stages: Sequence[Factory] | None = None
    reviser: Factory | None = None
    tracked: bool = False


USUAL = Variant()


class Workspace:
    """A pipeline that ends in IDs."""

    def __init__(self, engine: "Engine", table: WordTable, capacity: int, variant: Variant) -> None:
        spec, model = engine.spec, engine.model
        reviser = variant.reviser or model.reviser
        prefix = np.frombuffer(spec.word_prefix.encode(), np.uint8)
        most_ids = capacity * (1 + len(prefix))
        most_texts = capacity // MARKER_SIZE + 1

        def by_word() -> I32:
            return aligned(capacity + PADDING, np.int32)

        lookup = Lookup(
            table=table,
            model=model.solver(most_ids),
            misses=Misses(
                text=aligned(most_ids + PADDING, np.uint8),
                bounds=by_word(),
                ids=aligned(most_ids + PADDING, np.uint32),
                sizes=by_word(),
            ),
            word_prefix=prefix,
            fillers=np.repeat(np.array([0, 0xFF], np.uint8), word_table.KEY_BYTES),
            multipliers=_MULTIPLIERS,
            staged=aligned(word_table.STAGED * word_table.KEY, np.uint32),
            filler_starts=by_word(),
            homes=by_word(),
            answers=by_word(),
            doubts=by_word(),
            recent=np.zeros(word_table.RECENT, np.int32),
            text_ends=by_word(),
        )
        self.ids = np.empty(_OUTPUT_IDS + most_ids + most_texts * len(spec.bos + spec.eos), np.uint32)
        self.counts = np.empty(_OUTPUT_IDS + most_texts, np.int64)
        output = Output(
            lookup=lookup,
            revisers=(reviser(most_ids),) if reviser else (),
            bos=np.array(spec.bos, np.uint32),
            eos=np.array(spec.eos, np.uint32),
            ids=self.ids,
            counts=self.counts,
            most=_OUTPUT_IDS,
        )
        self.table = table
        self.pipeline = new_pipeline(
            engine.stages if variant.stages is None else variant.stages,
            engine.split_tables,
            capacity,
            sink=write_block.bind(output),
            id_capacity=most_ids,
            tracked=variant.tracked,
        )

    def new_ids(self) -> U32:
        """A view, valid until the pipeline next runs."""
        return self.ids[: self.pipeline.block.ids_out]

    def new_counts(self) -> list[int]:
        counts: list[int] = self.counts[: self.pipeline.block.texts_out].tolist()
        return counts


class Engine:
    """Thread-safe: each call takes a workspace, with its word table, for itself. No call waits for another."""

    def __init__(self, spec: Spec, stages: Sequence[Factory], split_tables: SplitTables, model: CompiledModel) -> None:
        self.spec, self.stages, self.split_tables, self.model = spec, stages, split_tables, model
        self._idle: collections.deque[Workspace] = collections.deque(maxlen=_IDLE_WORKSPACES)
        self._advance = advance.compiled

    def encode(self, data: bytes, options: int) -> U32:
        """The IDs of a text of moderate size: in one kernel call, unless it has a long run."""
        workspace = self._take()
        size = self._advance(workspace.pipeline, data, options | KEEP_IDS | LAST)
        ids = workspace.ids[:size].copy() if size >= 0 else None
        self._idle.append(workspace)
        return self.encode_joined(data, options | KEEP_IDS)[0] if ids is None else ids

    def count(self, data: bytes, options: int) -> int:
        workspace = self._take()
        count = workspace.counts.item(0) if self._advance(workspace.pipeline, data, options | LAST) >= 0 else None
        self._idle.append(workspace)
        return self.encode_joined(data, options)[1][0] if count is None else count

    def encode_joined(self, data: bytes, options: int, variant: Variant = USUAL) -> tuple[U32, list[int]]:
        """The IDs and counts of texts joined by END_MARKER."""
        ids, counts = [], []
        for workspace in self.run(Flow(options), data, True, variant):
            ids.append(workspace.new_ids().copy())
            counts += workspace.new_counts()
        return join_ids(ids), counts

    def push(self, flow: Flow, data: bytes, last: bool) -> tuple[list[U32], int]:
        """The IDs that the next part of a stream makes final, and their number."""
        ids, size = [], -flow.text_ids
        for workspace in self.run(flow, data, last):
            ids.append(workspace.new_ids().copy())
            size += sum(workspace.new_counts())
        return ids, size + flow.text_ids

    def run(self, flow: Flow, data: bytes, last: bool, variant: Variant = USUAL) -> Iterator[Workspace]:
        """Feeds a stream, and yields a workspace each time that it has output to take."""
        current = usual = self._take()

        def pipeline_for(capacity: int) -> Pipeline:
            nonlocal current
            if capacity > CAPACITY or variant is not USUAL:
                current = Workspace(self, usual.table, capacity, variant)
            return current.pipeline

        try:
            for _ in flow.push(data, last, pipeline_for):
                yield current
        finally:
            self._idle.append(usual)

    def _take(self) -> Workspace:
        try:
            return self._idle.pop()
        except IndexError:
            return self._new_workspace()

    def _new_workspace(self) -> Workspace:
        slots = aligned(word_table.SLOT << SLOT_BITS, np.uint32)
        slots.fill(word_table.EMPTY)
        spill = (4 << SLOT_BITS) + 8 * word_table.LONGEST_WORD
        table = WordTable(
            slots=slots,
            slot_bits=SLOT_BITS,
            spilled=np.empty(spill, np.uint32),
            spelled=np.empty(2 * spill, np.uint8),
        )
        return Workspace(self, table, CAPACITY, USUAL)
