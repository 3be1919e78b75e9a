"""Replays BPE one merge at a time. The kernels keep no such record, so a test holds the result equal to theirs."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tokpin_core.analysis.words import split_words
from tokpin_core.errors import LimitExceededError, UnsupportedError
from tokpin_core.spec import Bpe, Spec
from tokpin_core.tokenizer import Tokenizer
from tokpin_core.utf8 import Text, to_utf8

MAX_TEXT_BYTES = 256


class Step(NamedTuple):
    """The `size` tokens from position `at` become the token `id`."""

    at: int
    size: int
    id: int
    rank: int | None
    """The merge's place in the list, or with no list its token's ID. None for a word that is looked up whole."""


class Trace(NamedTuple):
    word: str
    start: list[int]
    steps: list[Step]


def trace_merges(tokenizer: Tokenizer, text: Text) -> list[Trace]:
    """How each word of a short text gets from its bytes or characters to its tokens."""
    model = tokenizer.spec.model
    if not isinstance(model, Bpe):
        raise UnsupportedError(f"A {type(model).__name__} tokenizer has no merges. Choose a BPE one.")
    if len(to_utf8(text)) > MAX_TEXT_BYTES:
        raise LimitExceededError(f"Merges are shown for up to {MAX_TEXT_BYTES} bytes. Give a word or two.")
    words = split_words(tokenizer, text)
    spelled = "".join(word.text + model.end_of_word for word in words).encode()
    if len(spelled) > 4 * MAX_TEXT_BYTES:
        raise LimitExceededError("This text is too long once it is normalized. Give a word or two.")
    rules = Rules(tokenizer.spec, model, within=spelled)
    return [rules.trace(word) if added is None else Trace(word, [added], []) for word, added in words]


class Rules:
    """A model's merges. With `within`, only those that can apply to that text, which is far quicker to build."""

    def __init__(self, spec: Spec, model: Bpe, within: bytes | None = None) -> None:
        self._model, self._vocabulary = model, spec.vocabulary
        controls = {token.id for token in spec.added_tokens if token.control}
        self._ids = {
            token: token_id
            for token_id, token in enumerate(spec.vocabulary)
            if token and (within is None or token in within) and token_id not in controls
        }
        usable = set(self._ids.values())
        self._ranks = {
            pair: rank for rank, pair in enumerate(model.merges or ()) if pair[0] in usable and pair[1] in usable
        }

    def trace(self, word: str) -> Trace:
        start = self.symbols(word.encode(), ends_word=True)
        steps = list(self.merge(start))
        whole = self._ids.get(word.encode()) if self._model.whole_words else None
        if whole is not None and (left := replay(start, steps)) != [whole]:
            steps.append(Step(0, len(left), whole, None))
        return Trace(word, start, steps)

    def symbols(self, data: bytes, *, ends_word: bool) -> list[int]:
        model = self._model
        by_character = model.alphabet == "characters"
        units = [each.encode() for each in data.decode()] if by_character else [bytes([each]) for each in data]
        if ends_word:
            units[-1] += model.end_of_word.encode()
        symbols: list[int] = []
        for known, run in itertools.groupby(units, self._ids.__contains__):
            if known:
                symbols += map(self._ids.__getitem__, run)
            elif model.byte_fallback:
                symbols += [model.byte_fallback[byte] for byte in b"".join(run)]
            elif model.unknown is not None:
                symbols += [model.unknown] * (1 if model.fuse_unknown else len(list(run)))
        return symbols

    def merge(self, symbols: Sequence[int]) -> Iterator[Step]:
        tokens = list(symbols)
        offers = [self._offer(*pair) for pair in itertools.pairwise(tokens)]
        while best := min(((offer[0], at, *offer[1:]) for at, offer in enumerate(offers) if offer), default=None):
            _, at, made, rank = best
            yield Step(at, 2, made, rank)
            tokens[at : at + 2] = [made]
            before = max(at - 1, 0)
            offers[before : at + 2] = [self._offer(*pair) for pair in itertools.pairwise(tokens[before : at + 2])]

    def _offer(self, left: int, right: int) -> tuple[float, int, int] | None:
        """If the pair merges: its priority, lowest first, the token that it makes, and its rank."""
        first, second = (b"".join(self._vocabulary[token : token + 1]) for token in (left, right))
        made = self._ids.get(first + second) if first in self._ids and second in self._ids else None
        if made is None:
            return None
        if self._model.merges is None:
            return -self._model.scores[made] if self._model.scores else made, made, made
        rank = self._ranks.get((left, right))
        return None if rank is None else (rank, made, rank)


def replay(start: Sequence[int], steps: Sequence[Step]) -> list[int]:
    tokens = list(start)
    for step in steps:
        tokens[step.at : step.at + step.size] = [step.id]
    return tokens
