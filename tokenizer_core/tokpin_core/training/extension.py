"""Adds merges to an existing BPE tokenizer. They come after all of its own, and every old ID keeps its meaning."""

from dataclasses import replace

import numpy as np

from tokpin_core.errors import InvalidArgumentError
from tokpin_core.spec import Bpe, Spec, Split
from tokpin_core.tokenizer import Tokenizer
from tokpin_core.training.alphabet import Forms
from tokpin_core.training.job import Job
from tokpin_core.training.merges import Start, learn
from tokpin_core.training.outline import BYTE_NAMES, special_tokens
from tokpin_core.training.words import Words

WORDS_A_CALL = 1 << 15

MARKED_WORDS = Split(r"▁?[\p{L}\p{M}]+|▁?[^\s\p{L}\p{M}\p{N}▁]+|▁+(?=▁)|[\s\S]")
"""SentencePiece does not split text, but learns only within words. So does an extension of it."""


def outline_of(base: Spec, job: Job) -> Spec:
    """The base as it counts words. Refuses options that would change what its IDs mean."""
    options = job.options
    if not isinstance(base.model, Bpe) or options.algorithm != "bpe":
        raise InvalidArgumentError("Only a BPE tokenizer can be extended, and only by BPE. Train a new one instead.")
    for name in ("pattern", "normalizers", "end_of_word"):
        if getattr(options, name):
            raise InvalidArgumentError(f"An extension keeps the {name} of its base. Leave that option out.")
    base = _padded(base)
    known = _spellings(base)
    for token in options.special_tokens:
        if token.encode() in known:
            raise InvalidArgumentError(f"The base already has the token {token[:40]!r}. List only new special tokens.")
    size = len(base.vocabulary)
    job.check_size(size + max(len(options.special_tokens), 1), f"the base's {size:,} IDs and the new ones")
    return replace(
        base,
        added_tokens=base.added_tokens + special_tokens(options.special_tokens, size),
        splits=base.splits or (MARKED_WORDS,),
    )


def extend(base: Spec, words: Words, job: Job) -> Spec:
    specials = job.options.special_tokens
    size = job.options.vocab_size - len(specials)
    spec = _padded(base)
    taken = _spellings(spec) | set(map(str.encode, specials))
    spec = _grown(spec, _missing_characters(spec, words, job, taken)[: (size - len(spec.vocabulary) + 1) // 2])
    vocabulary, merges = learn(_encoded(spec, words), size, job, taken)
    spec = _grown(spec, vocabulary[len(spec.vocabulary) :], merges)
    spec = replace(spec, added_tokens=spec.added_tokens + special_tokens(specials, len(vocabulary)))
    return _padded(spec)


def _model(spec: Spec) -> Bpe:
    assert isinstance(spec.model, Bpe)
    return spec.model


def _spellings(spec: Spec) -> set[bytes]:
    names = BYTE_NAMES if _model(spec).byte_fallback else ()
    return {*spec.vocabulary, *names, *(token.content.encode() for token in spec.added_tokens)}


def _padded(spec: Spec) -> Spec:
    """The same tokenizer, with a place in its vocabulary for every ID."""
    size = max((token.id + 1 for token in spec.added_tokens), default=0)
    return _grown(spec, (b"",) * (size - len(spec.vocabulary)))


def _grown(spec: Spec, tokens: tuple[bytes, ...], merges: tuple[tuple[int, int], ...] = ()) -> Spec:
    model = _model(spec)
    if model.merges is not None:
        model = replace(model, merges=model.merges + merges)
    if model.scores is not None:
        # Each new score must be lower than the last in float32, which sentencepiece compares.
        lowest = np.float32(min(model.scores))
        step = max(1.0, 4 * abs(float(np.spacing(lowest))))
        scores = (float(lowest) - step * np.arange(1, len(tokens) + 1)).astype(np.float32)
        model = replace(model, scores=(*model.scores, *scores.tolist()))
    return replace(spec, vocabulary=spec.vocabulary + tokens, model=model)


def _missing_characters(spec: Spec, words: Words, job: Job, taken: set[bytes]) -> tuple[bytes, ...]:
    """The characters that have no token, the most frequent first."""
    if _model(spec).alphabet == "bytes":
        return ()
    spelled = Forms.of(words, end_of_word=_model(spec).end_of_word.encode())
    forms = np.flatnonzero(spelled.totals >= job.min_count)
    ranked = forms[np.argsort(-spelled.totals[forms], kind="stable")].tolist()
    return tuple(token for token in map(spelled.spell, ranked) if token not in taken)


def _encoded(spec: Spec, words: Words) -> Start:
    model = _model(spec)
    # The words are already normalized and split. Added tokens stay only to keep their IDs in use.
    inert = tuple(replace(token, control=True, normalized=False) for token in spec.added_tokens)
    tokenizer = Tokenizer(replace(spec, added_tokens=inert, normalizers=(), rewrites=(), splits=()))
    symbols, lengths = [], [0]
    for first in range(0, len(words), WORDS_A_CALL):
        ids, counts = tokenizer.encode_packed(words.spellings(first, first + WORDS_A_CALL), add_special_tokens=False)
        symbols.append(ids)
        lengths += counts
    bounds = np.cumsum(lengths, dtype=np.int64)
    return Start(spec.vocabulary, np.concatenate(symbols), bounds, words.counts, b"", model.end_of_word.encode())
