"""tokenizer.json's pre-tokenizers, lowered to rewrites, then splits, then a word prefix.

There each one may change the text of every piece. Here text changes only before the first split or after the last,
so a chain is refused unless its changes can move to one of those places without effect.
"""

import dataclasses
from typing import Any

from tokpin_core.formats import hf_classes
from tokpin_core.formats.hf_steps import metaspace_of, pattern_of, steps
from tokpin_core.formats.reading import Json, field, malformed, unsupported
from tokpin_core.normalizers.spec import Normalizer, Prepend, Replace
from tokpin_core.pattern import NAMED, escape
from tokpin_core.spec import Split

BEHAVIORS: dict[str, Any] = {
    "Isolated": "isolated",
    "Removed": "removed",
    "MergedWithPrevious": "merged_with_previous",
    "MergedWithNext": "merged_with_next",
    "Contiguous": "contiguous",
}
FIXED_SPLITS = {
    "WhitespaceSplit": Split(r"\s+", "removed"),
    "Whitespace": Split(r"\w+|[^\w\s]+", "removed", invert=True),
    "BertPreTokenizer": Split(hf_classes.BERT_WORD, "removed", invert=True),
}
"""Each leaves no white space in its pieces."""


@dataclasses.dataclass
class Stage:
    rewrites: list[Normalizer] = dataclasses.field(default_factory=list)
    splits: list[Split] = dataclasses.field(default_factory=list)
    word_prefix: str = ""
    byte_level: bool = False


def lower_pre_tokenizer(document: Json) -> Stage:
    stage = Stage()
    before: list[str] = []
    for kind, step in steps(document, "pre_tokenizer", "pretokenizers"):
        if stage.byte_level or stage.word_prefix:
            raise unsupported(f"the pre-tokenizer {kind!r:.80} after {' + '.join(before)}")
        if kind == "ByteLevel":
            _byte_level(stage, step)
        elif kind == "Metaspace":
            _metaspace(stage, step, before)
        else:
            stage.splits.append(_split(kind, step))
        before.append(kind)
    return stage


def _split(kind: str, step: Json) -> Split:
    match kind:
        case _ if kind in FIXED_SPLITS:
            return FIXED_SPLITS[kind]
        case "Split":
            pattern, regex = pattern_of(step)
            return Split(pattern if regex else escape(pattern), _behavior(step), field(step, "invert", bool, False))
        case "Punctuation":
            return Split(hf_classes.PUNCTUATION, _behavior(step))
        case "Digits":
            return Split(hf_classes.DIGIT + ("" if field(step, "individual_digits", bool) else "+"))
        case "CharDelimiterSplit":
            return Split(escape(field(step, "delimiter", str)), "removed")
    raise unsupported(f"the pre-tokenizer {kind!r:.80}")


def _behavior(step: Json) -> Any:
    if (name := field(step, "behavior", str, "Isolated")) not in BEHAVIORS:
        raise malformed(f"{name!r:.80} is not a split behavior")
    return BEHAVIORS[name]


def _byte_level(stage: Stage, step: Json) -> None:
    use_regex = field(step, "use_regex", bool, True)
    if field(step, "add_prefix_space", bool):
        if not stage.splits:
            stage.rewrites.append(Prepend(" ", unless_present=True))
        elif use_regex:
            raise unsupported("ByteLevel with both add_prefix_space and use_regex after another pre-tokenizer")
        else:
            stage.word_prefix = " "
    if use_regex:
        stage.splits.append(Split(NAMED["gpt2"]))
    stage.byte_level = True


def _metaspace(stage: Stage, step: Json, before: list[str]) -> None:
    marker, scheme = metaspace_of(step)
    if not stage.splits:
        stage.rewrites.append(Replace(" ", marker))
        if scheme != "never":
            stage.rewrites.append(Prepend(marker, unless_present=True, first_only=scheme == "first"))
    elif scheme == "first":
        raise unsupported(f'Metaspace with prepend_scheme "first" after {" + ".join(before)}')
    else:
        if {*FIXED_SPLITS, "Metaspace"}.isdisjoint(before):
            # Spaces remain in the pieces. These two cut alike whether the spaces have been replaced or not.
            if marker != "▁" or not {"Digits", "Punctuation"}.issuperset(before):
                raise unsupported(f"Metaspace after {' + '.join(before)}")
            stage.rewrites.append(Replace(" ", marker))
        stage.word_prefix = marker if scheme == "always" else ""
    if field(step, "split", bool, True):
        stage.splits.append(Split(escape(marker), "merged_with_next"))
