"""Compiles a list of normalizers into as few stages as it can."""

import functools
from collections.abc import Iterator

import numpy as np

from tokpin_core.errors import UnsupportedError
from tokpin_core.kernels.edges import Edges, rewrite_edges
from tokpin_core.kernels.jit import Closure
from tokpin_core.kernels.memory import U8
from tokpin_core.models.compiled import Factory
from tokpin_core.normalizers import tables
from tokpin_core.normalizers.charsmap import read_charsmap
from tokpin_core.normalizers.dictionaries import grapheme_stage, literal_stage, longest_match_stage, table_stage
from tokpin_core.normalizers.forms import compile_form
from tokpin_core.normalizers.mappings import IDENTITY, Mapping, dense, points_of
from tokpin_core.normalizers.patterns import pattern_stage
from tokpin_core.normalizers.spec import (
    CharacterRule,
    Normalizer,
    Precompiled,
    Prepend,
    Replace,
    SentencePiece,
    Strip,
    UnicodeForm,
)

_METASPACE = "▁"
_NOTHING: U8 = np.empty(0, np.uint8)


def shared(stage: Closure) -> Factory:
    """The factory of a stage that has no scratch."""
    return lambda _: stage


# A tokenizer asks for the same chain for each value of parse_special, and for prompts.
@functools.lru_cache(maxsize=4)
def compile_chain(normalizers: tuple[Normalizer, ...]) -> tuple[Factory, ...]:
    """Character rules fuse with each other, and with one normal form among them."""
    steps, stages = list(normalizers), []
    while steps:
        before = _take_character_rules(steps)
        if steps and isinstance(form := steps[0], UnicodeForm):
            del steps[0]
            stages.append(compile_form(before, form.form, _take_character_rules(steps)))
        elif len(before.keys):
            stages.append(shared(table_stage(before)))
        elif steps:
            stages.extend(_compile_alone(steps.pop(0)))
    return tuple(stages)


def _take_character_rules(steps: list[Normalizer]) -> Mapping:
    """Removes the steps at the front that replace single characters, and returns their joint effect."""
    mapping = IDENTITY
    while True:
        match steps:
            case [CharacterRule(rule), *_]:
                mapping = mapping.then(tables.rule(rule))
            case [Replace(old, new, regex=False), *_] if len(old) == 1:
                mapping = mapping.then(Mapping.of({old: new}))
            case _:
                return mapping
        del steps[0]


def _compile_alone(step: Normalizer) -> Iterator[Factory]:
    match step:
        case Prepend(prefix, unless_present, first_only) if prefix:
            yield _edges(prefix=prefix, unless_present=unless_present, first_only=first_only)
        case Strip(left, right) if left or right:
            yield _edges(
                left=tables.white_space() if left else _NOTHING, right=tables.white_space() if right else _NOTHING
            )
        case Replace(old, new, regex=False) if old:
            yield shared(literal_stage(old, new))
        case Replace(old, new):
            yield pattern_stage(old, new)
        case Precompiled(charsmap) if charsmap:
            yield shared(grapheme_stage(read_charsmap(charsmap)))
        case SentencePiece():
            yield from _sentencepiece(step)


def _sentencepiece(step: SentencePiece) -> Iterator[Factory]:
    charsmap = read_charsmap(step.charsmap)
    prefix = " " if step.add_dummy_prefix else ""
    if step.remove_extra_whitespaces:
        # sentencepiece shrinks only the runs of spaces that span two matches.
        if b"  " in charsmap.dictionary.pool.tobytes() or any("  " in piece for piece in step.protected):
            raise _unsupported("removes extra white space, but has a rule or a user-defined piece with two spaces")
    elif prefix:
        # The prefix goes first because text that the map drops entirely still gets it.
        if step.charsmap and (ord(" ") in charsmap.firsts or any(piece[:1] == " " for piece in step.protected)):
            raise _unsupported(
                "keeps extra white space, but has a rule or a user-defined piece that starts with a space"
            )
        yield _edges(prefix=prefix)
    if step.charsmap:
        yield shared(longest_match_stage(charsmap, step.protected))
    if step.remove_extra_whitespaces:
        trailing = " " + _METASPACE * step.escape_whitespaces
        yield _edges(left=_set_of(" "), right=_set_of(trailing), prefix=prefix, squeeze=True)
    if step.escape_whitespaces:
        yield shared(table_stage(Mapping.of({" ": _METASPACE})))


def _unsupported(what: str) -> UnsupportedError:
    return UnsupportedError(f"This SentencePiece model {what}, which is not supported. Import its tokenizer.json.")


def _set_of(characters: str) -> U8:
    return dense(points_of(characters), 1, np.uint8)


def _edges(
    *,
    left: U8 = _NOTHING,
    right: U8 = _NOTHING,
    prefix: str = "",
    unless_present: bool = False,
    first_only: bool = False,
    squeeze: bool = False,
) -> Factory:
    edges = Edges(
        left=left,
        right=right,
        prefix=np.frombuffer(prefix.encode(), np.uint8),
        unless_present=unless_present,
        first_only=first_only,
        squeeze=squeeze,
    )
    return shared(rewrite_edges.bind(edges))
