"""Each token's place in the original text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from tokpin_core.errors import InvalidArgumentError
from tokpin_core.kernels.memory import I64, U32
from tokpin_core.kernels.output import KEEP_IDS
from tokpin_core.kernels.spans import Surfaces, UnitIndex, convert_offsets, index_units, locate_tokens
from tokpin_core.kernels.text import EDIT_SIZE
from tokpin_core.models.packing import end_to_end
from tokpin_core.runtime.engine import Engine
from tokpin_core.runtime.flow import Flow
from tokpin_core.spec import Bpe, Spec, WordPiece
from tokpin_core.utf8 import Text, to_utf8

Unit = Literal["code_points", "bytes", "utf16"]

_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")


class Span(NamedTuple):
    id: int
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Spans:
    """A sequence of `Span`, kept as three arrays."""

    ids: U32
    starts: I64
    ends: I64

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> Span:
        return Span(int(self.ids[index]), int(self.starts[index]), int(self.ends[index]))

    def __iter__(self) -> Iterator[Span]:
        return map(Span, self.ids.tolist(), self.starts.tolist(), self.ends.tolist())


def surfaces_of(spec: Spec) -> Surfaces:
    model, tokens = spec.model, list(spec.vocabulary)
    if isinstance(model, WordPiece):
        tokens = [token.removeprefix(model.continuation.encode()) or token for token in tokens]
    else:
        if isinstance(model, Bpe) and model.end_of_word:
            tokens = [token.removesuffix(model.end_of_word.encode()) for token in tokens]
        for byte, token in enumerate(model.byte_fallback):
            tokens[token] = bytes([byte])
    if model.unknown is not None:
        tokens[model.unknown : model.unknown + 1] = [b""]
    text, bounds = end_to_end(tokens)
    return Surfaces(
        text=text,
        bounds=bounds,
        word_prefix=np.frombuffer(spec.word_prefix.encode(), np.uint8),
        by_character=not (isinstance(model, Bpe) and model.alphabet == "bytes"),
    )


def find_spans(engine: Engine, surfaces: Surfaces, text: Text, unit: Unit, framed: bool) -> Spans:
    if unit not in get_args(Unit):
        raise InvalidArgumentError(f"unit must be one of {', '.join(get_args(Unit))}")
    data = to_utf8(text)
    bos, eos = (engine.program.spec.bos, engine.program.spec.eos) if framed else ((), ())
    ids, starts, ends = _in_bytes(engine, surfaces, data)
    if bos or eos:
        ids = np.concatenate([np.array(bos, np.uint32), ids, np.array(eos, np.uint32)])
        starts, ends = (np.pad(side, (len(bos), len(eos)), constant_values=(0, len(data))) for side in (starts, ends))
    if unit != "bytes" and not data.isascii():
        rows = np.empty((3, len(data) // 64 + 1), np.int64)
        index = UnitIndex(
            text=np.frombuffer(data + bytes(64), np.uint8), starts=rows[0], doubles=rows[1], before=rows[2]
        )
        length = index_units(index, len(data), unit == "utf16")
        convert_offsets(index, starts, False)
        convert_offsets(index, ends, True)
        if isinstance(text, str) and len(text) > length:
            # A surrogate pair is one character to the engine, and two places in the str.
            pairs = [found.start() - index for index, found in enumerate(_SURROGATE_PAIR.finditer(text))]
            starts, ends = starts + np.searchsorted(pairs, starts), ends + np.searchsorted(pairs, ends)
    return Spans(ids, starts, ends)


def _in_bytes(engine: Engine, surfaces: Surfaces, data: bytes) -> tuple[U32, I64, I64]:
    ids, places = [], []
    edits: list[list[I64]] = [[] for _ in engine.program.stages]
    for workspace in engine.run(Flow(KEEP_IDS), data, True, engine.program._replace(tracked=True)):
        block = workspace.pipeline.block
        ids.append(block.ids[: block.id_ends[block.count]].copy())
        places.append(np.empty((2, len(ids[-1])), np.int64))
        locate_tokens(surfaces, block, *places[-1])
        for log, text in zip(edits, workspace.pipeline.texts[1:], strict=True):
            log.append(text.edits[: text.edit_count * EDIT_SIZE].copy())
            text.edit_count = 0
    starts, ends = np.concatenate(places, axis=1)
    for log in reversed(edits):
        starts, ends = _before_edits(np.concatenate(log), starts, ends)
    return np.concatenate(ids), starts, ends


def _before_edits(edits: I64, starts: I64, ends: I64) -> tuple[I64, I64]:
    """Maps spans back through one stage. A span that touches part of an edit gets all that the edit replaced."""
    if not len(edits):
        return starts, ends
    old_start, old_end, new_start, new_end = np.append([-1, 0, -1, 0], edits).reshape(-1, EDIT_SIZE).T.copy()
    shift = old_end - new_end
    edit = np.searchsorted(new_start, starts, side="right") - 1
    starts = np.where(starts < new_end[edit], old_start[edit], starts + shift[edit])
    edit = np.searchsorted(new_start, ends, side="left") - 1
    return starts, np.maximum(starts, np.maximum(ends, new_end[edit]) + shift[edit])
