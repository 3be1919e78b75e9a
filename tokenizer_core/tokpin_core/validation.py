"""What must hold of a `Spec` before it is compiled: kernels index by its IDs without bounds checks.

Patterns and character maps are checked by their own compilers.
"""

import itertools
from collections import Counter
from collections.abc import Collection, Sequence

from tokpin_core.errors import InvalidSourceError, LimitExceededError, UnsupportedError
from tokpin_core.limits import MAX_ID
from tokpin_core.normalizers.spec import Prepend, Replace
from tokpin_core.spec import Bpe, Chat, Spec, Unigram, WordPiece

MAX_TOKEN_BYTES = 4096
MAX_ADDED_TOKENS = 200_000
MAX_JSON_VALUES = 4 * MAX_ID
"""In one file: enough for the largest vocabulary with its merges."""
MAX_STEPS = 64
"""Normalizers, rewrites or splits, each; also the IDs before or after a text."""
MAX_MARK_BYTES = 256
"""A prefix, suffix or replacement, which may be written once for each character of a text."""
MAX_TEMPLATES_BYTES = 1 << 20
MAX_SCORE = 1e30
"""Sums of scores stay finite in float32."""
UNICODE_VERSIONS = ("16.0",)


def validate(spec: Spec) -> None:
    _check_vocabulary(spec)
    _check_added_tokens(spec)
    _check_steps(spec)
    _check_model(spec)
    _check_ids(spec, spec.bos + spec.eos, "BOS and EOS")
    _check_ids(spec, [id for id, _ in spec.decoder.surfaces], "the decoder")
    if spec.decoder.kind in ("metaspace", "sentencepiece", "end_of_word"):
        _require(spec.decoder.marker != "", "its decoder has no marker")
    if spec.chat is not None:
        _check_chat(spec.chat)
    if spec.unicode not in UNICODE_VERSIONS:
        raise UnsupportedError(f"The tokenizer needs Unicode {spec.unicode!r:.20}, which this release lacks. Upgrade.")


def check_id_range(ids: Collection[int]) -> int:
    """The size of a vocabulary with these IDs. Importers call it before they allocate one."""
    _require(min(ids, default=0) >= 0, "it has a negative ID")
    check_limit(max(ids, default=0), MAX_ID, "highest ID")
    return max(ids, default=-1) + 1


def check_json_size(data: bytes) -> None:
    """Bounds what a parser allocates, which for a file of tiny values is many times its size."""
    check_limit(data.count(b","), MAX_JSON_VALUES, "number of JSON values")


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise InvalidSourceError(f"The tokenizer is malformed: {problem}. Save or download its file again.")


def check_limit(value: int, limit: int, what: str) -> None:
    if value > limit:
        raise LimitExceededError(f"The tokenizer's {what} is {value:,}; the limit is {limit:,}.")


def _check_ids(spec: Spec, ids: Collection[int], where: str) -> None:
    for id in (min(ids), max(ids)) if ids else ():
        _require(0 <= id < len(spec.vocabulary), f"ID {id}, in {where}, is not in the vocabulary")


def _check_distinct(items: Sequence[object], what: str) -> None:
    if len(set(items)) < len(items):
        _require(False, f"the {what} {Counter(items).most_common(1)[0][0]!r:.80} is listed twice")


def _check_vocabulary(spec: Spec) -> None:
    check_limit(len(spec.vocabulary) - 1, MAX_ID, "highest ID")
    tokens = list(filter(None, spec.vocabulary))
    _require(bool(tokens), "its vocabulary is empty")
    check_limit(max(map(len, tokens)), MAX_TOKEN_BYTES, "longest token in bytes")
    _check_distinct(tokens, "token")
    if not (isinstance(spec.model, Bpe) and spec.model.alphabet == "bytes"):
        try:
            b" ".join(tokens).decode()
        except UnicodeDecodeError:
            _require(False, "its model works on characters, and a token is not UTF-8")


def _check_added_tokens(spec: Spec) -> None:
    check_limit(len(spec.added_tokens), MAX_ADDED_TOKENS, "number of added tokens")
    contents = [token.content for token in spec.added_tokens]
    _require(all(contents), "an added token is empty")
    check_limit(
        max((len(each.encode()) for each in contents), default=0), MAX_TOKEN_BYTES, "longest added token in bytes"
    )
    _check_distinct(contents, "added token")
    _check_ids(spec, [token.id for token in spec.added_tokens], "the added tokens")


def _check_steps(spec: Spec) -> None:
    for name in ("normalizers", "rewrites", "splits", "bos", "eos"):
        check_limit(len(getattr(spec, name)), MAX_STEPS, f"number of entries in `{name}`")
    marks = [spec.word_prefix, spec.decoder.marker, *(text for _, text in spec.decoder.surfaces)]
    for step in spec.normalizers + spec.rewrites:
        if isinstance(step, Replace):
            _require(step.old != "", "a Replace step has nothing to look for")
            marks += [step.new] if step.regex else [step.old, step.new]
        elif isinstance(step, Prepend):
            marks.append(step.prefix)
    if isinstance(spec.model, Bpe):
        marks.append(spec.model.end_of_word)
    elif isinstance(spec.model, WordPiece):
        marks.append(spec.model.continuation)
    check_limit(
        max(len(mark.encode()) for mark in marks), MAX_MARK_BYTES, "longest prefix, suffix or replacement in bytes"
    )


def _check_model(spec: Spec) -> None:
    model = spec.model
    if model.unknown is not None:
        _check_ids(spec, [model.unknown], "the model's unknown token")
    if isinstance(model, WordPiece):
        _require(0 <= model.max_word_characters < 1 << 31, "its longest word is out of range")
        return
    _require(len(model.byte_fallback) in (0, 256), "its byte fallback does not have 256 IDs")
    _check_distinct(model.byte_fallback, "fallback ID")
    _check_ids(spec, model.byte_fallback, "the byte fallback")
    if model.scores is not None:
        _require(len(model.scores) == len(spec.vocabulary), "it does not have one score for each ID")
        _require(all(-MAX_SCORE <= score <= MAX_SCORE for score in model.scores), "a score is out of range")
    if not isinstance(model, Unigram) and model.merges is not None:
        _require(model.scores is None, "it has both merges and scores")
        _check_merges(spec, model.merges)


def _check_merges(spec: Spec, merges: tuple[tuple[int, int], ...]) -> None:
    check_limit(len(merges), MAX_ID, "number of merges")
    _check_ids(spec, list(itertools.chain.from_iterable(merges)), "the merges")
    _check_distinct(merges, "merge")
    vocabulary, tokens = spec.vocabulary, set(spec.vocabulary)
    for left, right in merges:
        if not (vocabulary[left] and vocabulary[right] and vocabulary[left] + vocabulary[right] in tokens):
            _require(False, f"merging IDs {left} and {right} gives no token")


def _check_chat(chat: Chat) -> None:
    _require(bool(chat.templates), "it has chat settings but no template")
    _check_distinct([name for name, _ in chat.templates], "chat template")
    _check_distinct([name for name, _ in chat.variables], "template variable")
    check_templates_size(chat.templates + chat.variables)


def check_templates_size(named_texts: Collection[tuple[str, str]]) -> None:
    size = sum(len(name.encode()) + len(text.encode()) for name, text in named_texts)
    check_limit(size, MAX_TEMPLATES_BYTES, "size of chat templates in bytes")
