"""Moves text through the stages and the splitter, and hands the words to a sink.

    input -> texts[0] -> stages[0] -> texts[1] -> ... -> texts[-1] -> splitter -> block -> sink

Each round fills the first buffer and lets every stage take what it can. What a stage leaves stays at the front of
its buffer, so the buffers and a few integers are all that a stream remembers. A sink is a closure
`(tables, block: Block) -> int`; by returning nonzero it pauses the pipeline.
"""

from tokpin_core.kernels.intrinsics import copy
from tokpin_core.kernels.jit import Closure, entry, inline, invoke
from tokpin_core.kernels.memory import Struct
from tokpin_core.kernels.split import Splitter, is_dropped, split
from tokpin_core.kernels.text import END, MARKER_SIZE, Text, character_start, room, write_marker
from tokpin_core.kernels.words import Block

LAST = 1
"""A bit of `options`: END follows the data."""
RESUMED = 8
"""A bit of `options`: go on from `Pipeline.position`, with what the buffers hold."""

PAUSED, STALLED = -1, -2
SLACK = 1 << 13
"""With this much room in every buffer, a stage that takes nothing is waiting for text, not for room."""


class Pipeline(Struct):
    texts: tuple[Text, ...]
    stages: tuple[Closure, ...]
    splitter: Splitter
    block: Block
    sink: Closure
    drops: bool
    """Whether the splitter can drop a piece. If not, the block's starts and ends are views of its cuts."""
    stepwise: bool
    """Pause after every round, so that Python can read the block and empty the edit logs."""
    taken: int = 0
    """Bytes at the front of the last buffer that the block has used up."""
    position: int = 0
    """In the data, with END counted as one more byte."""


@entry
def advance(pipeline: Pipeline, data: bytes, options: int) -> int:
    """Returns PAUSED, STALLED if the buffers are too small, or else the sink's `ids_out`."""
    texts, block = pipeline.texts, pipeline.block
    words = texts[len(texts) - 1]
    if not options & RESUMED:
        _reset(pipeline)
    block.options, block.ids_out, block.texts_out = options, 0, 0
    while True:
        _discard(words, pipeline.taken)
        moved = _fill(pipeline, data, options & LAST)
        for index in range(len(pipeline.stages)):
            moved += _discard(texts[index], invoke(pipeline.stages[index], (texts[index], texts[index + 1])))
        pipeline.taken = _find_words(pipeline, words)
        pause = invoke(pipeline.sink, (block,)) if block.count else 0
        held = words.size - pipeline.taken
        for index in range(len(pipeline.stages)):
            held = max(held, texts[index].size)
        fed = pipeline.position == len(data) + (options & LAST)
        if fed and not held:
            return block.ids_out
        if not (moved or pipeline.taken):
            return block.ids_out if fed and not options & LAST and held < texts[0].capacity - SLACK else STALLED
        if pause or pipeline.stepwise:
            return PAUSED


@entry
def ignore_block(_: Struct, block: Block) -> int:
    """The sink of a pipeline that is only read step by step."""
    return 0


@inline
def _reset(pipeline: Pipeline) -> None:
    for index in range(len(pipeline.texts)):
        text = pipeline.texts[index]
        text.size = text.offset = text.state = text.edit_count = 0
    pipeline.splitter.state = pipeline.splitter.tables.start
    pipeline.position = pipeline.taken = pipeline.block.state = pipeline.block.text_ids = 0


@inline
def _fill(pipeline: Pipeline, data: bytes, last: int) -> int:
    text, start = pipeline.texts[0], pipeline.position
    if start < len(data):
        end = start + room(text)
        end = character_start(data, end) if end < len(data) else len(data)
        copy(text.data, text.size, data, start, end - start)
        text.size += end - start
        pipeline.position = end
    if last and pipeline.position == len(data) and room(text) >= MARKER_SIZE:
        write_marker(text.data, text.size, END)
        text.size += MARKER_SIZE
        pipeline.position += 1
    return pipeline.position - start


@inline
def _discard(text: Text, taken: int) -> int:
    text.size -= taken
    text.offset += taken
    if taken and text.size:
        copy(text.data, 0, text.data, taken, text.size)
    return taken


@inline
def _find_words(pipeline: Pipeline, text: Text) -> int:
    """Fills the block from the last buffer, and returns how many bytes that uses up."""
    splitter, block = pipeline.splitter, pipeline.block
    count = pieces = split(splitter, text.data, text.size)
    if pipeline.drops:
        count = 0
        for piece in range(pieces):
            block.starts[count], block.ends[count] = splitter.cuts[piece], splitter.cuts[piece + 1]
            count += not is_dropped(splitter, splitter.cuts[piece])
    block.count, block.offset = count, text.offset
    return splitter.cuts[pieces]
