"""A text as the model receives it: normalized, and cut by the tokenizer's own patterns and nothing else.

The engine makes further cuts that change no ID, so that words fit its table. They are not made here.
"""

import functools
import weakref
from typing import NamedTuple

from tokpin_core.kernels.split import SplitTables
from tokpin_core.kernels.text import END_MARKER, MARKER_LEAD
from tokpin_core.models.compiled import Factory
from tokpin_core.normalizers.stages import compile_stages
from tokpin_core.pattern.tables import split_tables
from tokpin_core.runtime.flow import Flow, new_pipeline
from tokpin_core.tokenizer import Tokenizer
from tokpin_core.utf8 import Text, to_utf8

_compiled: weakref.WeakKeyDictionary[Tokenizer, dict[bool, tuple[list[Factory], SplitTables]]]
_compiled = weakref.WeakKeyDictionary()


class Word(NamedTuple):
    text: str
    added_id: int | None = None
    """Set for an added token, which is cut out whole and which the model never sees."""


def split_words(tokenizer: Tokenizer, text: Text, *, parse_special: bool = False) -> list[Word]:
    spec, modes = tokenizer.spec, _compiled.setdefault(tokenizer, {})
    if parse_special not in modes:
        modes[parse_special] = compile_stages(spec, parse_special=parse_special), split_tables(spec.splits)
    contents = {token.id: token.content for token in reversed(spec.added_tokens)}

    @functools.cache
    def as_word(piece: bytes) -> Word:
        if piece[0] >= MARKER_LEAD:
            added_id = functools.reduce(lambda value, byte: value << 6 | byte & 0x3F, piece[1:], piece[0] & 7)
            return Word(contents[added_id], added_id)
        return Word(spec.word_prefix + piece.decode().removeprefix(spec.word_prefix))

    words: list[Word] = []
    for pipeline in Flow().push(to_utf8(text), True, functools.partial(new_pipeline, *modes[parse_special])):
        block = pipeline.block
        data = block.text.tobytes()
        places = zip(block.starts[: block.count].tolist(), block.ends[: block.count].tolist(), strict=True)
        words += [as_word(data[start:end]) for start, end in places if data[start:end] != END_MARKER]
    return words
