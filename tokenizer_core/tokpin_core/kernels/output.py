"""The end of the encoding pipeline: turns a block of words into IDs, framed by BOS and EOS and counted by text."""

from tokpin_core.kernels.intrinsics import copy
from tokpin_core.kernels.jit import Closure, entry, inline, invoke
from tokpin_core.kernels.memory import I64, U32, Struct
from tokpin_core.kernels.word_table import Lookup, look_up
from tokpin_core.kernels.words import Block

FRAMED = 2
"""A bit of `Block.options`: add BOS and EOS."""
KEEP_IDS = 4
"""A bit of `Block.options`: without it, IDs are only counted."""


class Output(Struct):
    lookup: Lookup
    revisers: tuple[Closure, ...]
    bos: U32
    eos: U32
    ids: U32
    counts: I64
    """The number of IDs of each text that has ended."""
    most: int
    """With more IDs or counts than this, another block might not fit."""


@entry
def write_block(output: Output, block: Block) -> int:
    """A sink. It pauses the pipeline when its buffers must be emptied."""
    lookup = output.lookup
    look_up(lookup, block, block.options & KEEP_IDS | len(output.revisers))
    for index in range(len(output.revisers)):
        invoke(output.revisers[index], (block,))
    start = 0
    for text in range(lookup.text_count + 1):
        ends = text < lookup.text_count
        end = block.id_ends[lookup.text_ends[text] if ends else block.count]
        if block.options & FRAMED and block.text_ids == 0 and (ends or end > start):
            _append(output, block, output.bos)
        _append(output, block, block.ids[start:end])
        start = end
        if ends:
            if block.options & FRAMED:
                _append(output, block, output.eos)
            output.counts[block.texts_out] = block.text_ids
            block.texts_out += 1
            block.text_ids = 0
    return max(block.ids_out, block.texts_out) > output.most


@inline
def _append(output: Output, block: Block, ids: U32) -> None:
    block.text_ids += len(ids)
    if block.options & KEEP_IDS and len(ids):
        copy(output.ids, block.ids_out, ids, 0, len(ids))
        block.ids_out += len(ids)
