"""Counts a corpus's words with the pipeline that will serve the result, on several threads.

Each slice is counted apart, and added to the total only once it is known to have started in the right state.
"""

import collections
from collections.abc import Sequence

from tokpin_core.kernels.pipeline import Pipeline
from tokpin_core.kernels.split import SplitTables
from tokpin_core.kernels.word_counts import count_block
from tokpin_core.models.compiled import Factory
from tokpin_core.normalizers.stages import compile_stages
from tokpin_core.pattern.tables import split_tables
from tokpin_core.runtime.flow import CAPACITY, Flow, new_pipeline
from tokpin_core.runtime.parallel import push_on_cores
from tokpin_core.spec import Spec
from tokpin_core.training.corpus import SLICE_BYTES, Corpus
from tokpin_core.training.job import Job
from tokpin_core.training.words import Words, added, new_table

SLICE_WORDS = 1 << 16


def count_words(outline: Spec, corpus: Corpus, job: Job) -> Words:
    """Special tokens are cut out of the text, and no word spans one."""
    stages, tables = compile_stages(outline, parse_special=True), split_tables(outline.splits)
    idle: collections.deque[_Counter] = collections.deque()

    def push(flow: Flow, data: bytes, last: bool) -> list[Words]:
        try:
            counter = idle.pop()
        except IndexError:
            counter = _Counter(stages, tables)
        found = counter.push(flow, data, last)
        idle.append(counter)
        return found

    total = new_table(SLICE_WORDS, SLICE_BYTES)
    for found in push_on_cores(push, corpus.slices(), threads=job.threads):
        for words in found:
            total = added(total, words)
            job.check_memory(total.size, int(total.bounds[total.size]))
        job.report("counting", corpus.size)
    return Words.in_table(total)


class _Counter:
    """One thread's pipeline, and the table that it fills."""

    def __init__(self, stages: Sequence[Factory], tables: SplitTables) -> None:
        self._stages, self._tables = stages, tables
        self._table = new_table(SLICE_WORDS, SLICE_BYTES)
        self._usual = self._new_pipeline(CAPACITY)

    def push(self, flow: Flow, data: bytes, last: bool) -> list[Words]:
        found = []
        for pipeline in flow.push(data, last, self._pipeline_for):
            if self._table.refused:
                block = pipeline.block
                fitting = new_table(block.count, int(block.ends[block.count - 1]))
                count_block(fitting, block)
                found += [Words.in_table(fitting), self._take()]
        return [*found, self._take()]

    def _take(self) -> Words:
        words = Words.in_table(self._table).copy()
        self._table.slots.fill(0)
        self._table.size, self._table.refused = 0, False
        return words

    def _pipeline_for(self, capacity: int) -> Pipeline:
        return self._usual if capacity <= CAPACITY else self._new_pipeline(capacity)

    def _new_pipeline(self, capacity: int) -> Pipeline:
        return new_pipeline(self._stages, self._tables, capacity, sink=count_block.bind(self._table))
