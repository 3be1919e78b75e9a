"""What the page shows, from `tokpin_core.analysis`. A token travels as `readable` parts."""

import functools
import itertools
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated

import msgspec

from tokpin_core.analysis import comparison, lesson, merges, reach, vocabulary, words
from tokpin_core.analysis.vocabulary import entries, readable
from tokpin_core.errors import InvalidArgumentError
from tokpin_core.tokenizer import Tokenizer
from tokpin_core.utf8 import to_utf8

MAX_CHARACTERS = 1_000_000
MAX_TEXTS = 16
ROWS_SHOWN = 200
"""Of a list of entries. The command line gives them all."""


class Question(msgspec.Struct, forbid_unknown_fields=True, rename="camel", dict=True):
    tokenizers: Annotated[list[str], msgspec.Meta(max_length=2)] = []
    texts: Annotated[list[str], msgspec.Meta(min_length=1, max_length=MAX_TEXTS)] = msgspec.field(
        default_factory=lambda: [""]
    )
    parse_special: bool = False
    merges: int = 0
    pattern: str = "gpt2"

    @functools.cached_property
    def data(self) -> list[bytes]:
        return [to_utf8(text) for text in self.texts]


View = Callable[[Question, list[Tokenizer]], object]


def _for_each(view: Callable[[Question, Tokenizer], object]) -> View:
    return lambda question, tokenizers: [view(question, tokenizer) for tokenizer in tokenizers]


def _labels(tokens: Sequence[bytes], ids: Iterable[int]) -> dict[int, list[str | int]]:
    return {token_id: readable(tokens[token_id]) for token_id in set(ids)}


def _tokens(question: Question, tokenizers: list[Tokenizer]) -> object:
    text, parse_special = question.data[0], question.parse_special

    def column(tokenizer: Tokenizer, ids: list[int], cost: comparison.Cost) -> object:
        bos, eos = tokenizer.spec.bos, tokenizer.spec.eos
        decoded = tokenizer.decode(ids[len(bos) : len(ids) - len(eos)])
        return {
            "ids": ids,
            "labels": _labels(entries(tokenizer.spec), ids),
            "framing": len(bos + eos),
            "cost": cost._asdict(),
            "words": [word.text for word in words.split_words(tokenizer, text, parse_special=parse_special)],
            "patterns": [split.pattern for split in tokenizer.spec.splits],
            "decoded": None if decoded.encode() == text else decoded,
        }

    encoded = [tokenizer.encode(text, parse_special=parse_special) for tokenizer in tokenizers]
    return list(map(column, tokenizers, encoded, comparison.costs([(len(text), len(ids)) for ids in encoded])))


def _costs(question: Question, tokenizers: list[Tokenizer]) -> object:
    pairs = itertools.product(question.data, tokenizers)
    costs = comparison.costs([(len(text), each.count(text, add_special_tokens=False)) for text, each in pairs])
    drift = comparison.Drift()
    for text in question.data if len(tokenizers) == 2 else ():
        drift.add(tokenizers[0], tokenizers[1], [text])
    return {"costs": [cost._asdict() for cost in costs], "drift": vars(drift) | {"share": drift.share}}


def _changes(_: Question, tokenizers: list[Tokenizer]) -> object:
    def listing(found: list[comparison.IdChange]) -> object:
        rows = [(each.id, readable(each.old), readable(each.new), each.moved_to) for each in found[:ROWS_SHOWN]]
        return {"total": len(found), "rows": rows}

    if len(tokenizers) != 2:
        raise InvalidArgumentError("Choose two tokenizers to see what changed between them.")
    changes = comparison.id_changes(tokenizers[0].spec, tokenizers[1].spec)
    return vars(changes) | {kind: listing(getattr(changes, kind)) for kind in ("changed", "removed", "added")}


def _listing(tokenizer: Tokenizer, ids: list[int]) -> dict[str, object]:
    shown = ids[:ROWS_SHOWN]
    return {"total": len(ids), "ids": shown, "labels": _labels(entries(tokenizer.spec), shown)}


def _search(question: Question, tokenizer: Tokenizer) -> object:
    return _listing(tokenizer, vocabulary.search(tokenizer.spec, question.texts[0]))


def _singles(question: Question, tokenizer: Tokenizer) -> object:
    strings = question.data[0].decode().split()
    trials = vocabulary.try_strings(tokenizer, strings[:ROWS_SHOWN])
    labels = _labels(entries(tokenizer.spec), (token for each in trials for token in each.ids + each.ids_after_space))
    return {"total": len(strings), "trials": [each._asdict() for each in trials], "labels": labels}


def _unused(question: Question, tokenizer: Tokenizer) -> object:
    usage = vocabulary.Usage(tokenizer.spec)
    usage.add(tokenizer.encode_array(question.data[0]))
    return _listing(tokenizer, usage.unused()) | {"of": usage.total}


_unreachable_found: weakref.WeakKeyDictionary[Tokenizer, object] = weakref.WeakKeyDictionary()


def _unreachable(_: Question, tokenizer: Tokenizer) -> object:
    if tokenizer not in _unreachable_found:
        found = sorted(reach.unreachable(tokenizer), key=lambda each: each.reason)
        groups = itertools.groupby(found, lambda each: each.reason)
        _unreachable_found[tokenizer] = {why: _listing(tokenizer, [each.id for each in run]) for why, run in groups}
    return _unreachable_found[tokenizer]


def _merges(question: Question, tokenizer: Tokenizer) -> object:
    traces = merges.trace_merges(tokenizer, question.data[0])
    ids = (token for trace in traces for token in [*trace.start, *(step.id for step in trace.steps)])
    shown = [{"start": trace.start, "steps": [step._asdict() for step in trace.steps]} for trace in traces]
    return {"words": shown, "labels": _labels(entries(tokenizer.spec), ids)}


def _train(question: Question, _: list[Tokenizer]) -> object:
    found = lesson.learn(question.data[0], question.merges, question.pattern)
    return {
        "ids": found.ids,
        "labels": [readable(token) for token in found.vocabulary],
        "merges": [merge._asdict() for merge in found.merges],
        "mostMerges": found.most_merges,
        "size": len(question.data[0]),
    }


ALL: dict[str, View] = {
    "tokens": _tokens,
    "costs": _costs,
    "changes": _changes,
    "search": _for_each(_search),
    "singles": _for_each(_singles),
    "unused": _for_each(_unused),
    "unreachable": _for_each(_unreachable),
    "merges": _for_each(_merges),
    "train": _train,
}
