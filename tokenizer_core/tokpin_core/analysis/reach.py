"""Finds the entries that no text produces.

An entry is cleared by a text that the engine encodes to it, and condemned by a proof. The few that have neither are
listed too, and their reason says so.
"""

import codecs
import functools
import itertools
import random
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tokpin_core.analysis.merges import Rules, replay
from tokpin_core.analysis.vocabulary import SPACE_MARK, Usage, byte_fallback, entries
from tokpin_core.pattern.cutter import Mark
from tokpin_core.pattern.machine import compile_splits
from tokpin_core.spec import Bpe, Spec, WordPiece
from tokpin_core.tokenizer import Tokenizer
from tokpin_core.unicode.classes import CODE_POINTS, members

NOT_UTF8 = "no UTF-8 text has these bytes"
SHADOWED = "the character has a token of its own"
SPLIT = "the pattern always cuts it"
UNMERGED = "the merges never build it"
UNPROVEN = "no text was found for it (not proven)"

_CONTEXTS = [(b"", b""), (b"a ", b""), (b"a ", b" a"), (b"", b"a"), (b"\n", b"\n")]
_NEIGHBOURS = [each.encode() for each in ("", "", "", " ", *"aqxDSTZ07.(\n\x01éжاकก中あ한𐐷")]
_RANDOM_ROUNDS = 200
_MOST_TRIES = 400_000
_CONTINUATIONS = bytes(range(0x80, 0xC0))


class Unreachable(NamedTuple):
    id: int
    reason: str


def unreachable(tokenizer: Tokenizer) -> list[Unreachable]:
    """Leaves out control tokens and the unknown token, which have uses of their own."""
    spec, usage = tokenizer.spec, Usage(tokenizer.spec)
    tokens = entries(spec)
    texts = [_unmarked(spec, token) for token in tokens]
    usage.add([] if spec.model.unknown is None else [spec.model.unknown])

    def attempt(candidates: Iterator[bytes]) -> None:
        valid = [text for text in candidates if _is_utf8(text)]
        usage.add(tokenizer.encode_packed(valid, add_special_tokens=False)[0])

    for before, after in _CONTEXTS:
        attempt(before + texts[token] + after for token in usage.unused())
    prover = _Prover(spec)
    reasons = {token: prover.reason(token, tokens[token]) for token in usage.unused()}
    usage.add([token for token, reason in reasons.items() if reason])

    chance, tries = random.Random(0), 0
    for _ in range(_RANDOM_ROUNDS):
        if (left := usage.unused()) and (tries := tries + len(left)) <= _MOST_TRIES:
            attempt(_in_random_context(texts[token], chance) for token in left)
    if any(not _is_utf8(texts[token]) for token in usage.unused()):
        usage.add(tokenizer.encode_array(_every_character()))
    reasons |= dict.fromkeys(usage.unused(), UNPROVEN)
    return [Unreachable(token, reason) for token, reason in sorted(reasons.items()) if reason]


def _unmarked(spec: Spec, token: bytes) -> bytes:
    """Text that may give the token."""
    model = spec.model
    if isinstance(model, WordPiece):
        return token.removeprefix(model.continuation.encode()) or token
    if isinstance(model, Bpe) and model.end_of_word:
        return token.removesuffix(model.end_of_word.encode())
    return token.replace(SPACE_MARK.encode(), b" ") if spec.decoder.marker == SPACE_MARK else token


def _is_utf8(data: bytes) -> bool:
    return data.isascii() or data.decode(errors="ignore").encode() == data


def _in_random_context(text: bytes, chance: random.Random) -> bytes:
    """Completes the characters that are cut off at either end, and adds neighbours."""
    head = b""
    if stray := len(text) - len(text.lstrip(_CONTINUATIONS)):
        size = chance.randint(min(stray + 1, 4), 4)
        lead = chance.randint(*{2: (0xC2, 0xDF), 3: (0xE0, 0xEF), 4: (0xF0, 0xF4)}[size])
        head = bytes([lead, *chance.choices(_CONTINUATIONS, k=max(0, size - 1 - stray))])
    endings = (bytes(chance.choices(_CONTINUATIONS, k=size)) for size in range(4))
    whole = next(filter(_is_utf8, (head + text + ending for ending in endings)), text)
    return b"".join([*chance.choices(_NEIGHBOURS, k=2), whole, chance.choice(_NEIGHBOURS)])


def _every_character() -> str:
    codes = np.r_[0x80:0xD800, 0xE000:CODE_POINTS]
    return np.column_stack([codes, np.full_like(codes, ord("\n"))]).astype("<u4").tobytes().decode("utf-32-le")


class _Prover:
    def __init__(self, spec: Spec) -> None:
        self._spec, self._machine = spec, compile_splits(spec.splits)
        self._added, self._fallback = {token.id for token in spec.added_tokens}, set(byte_fallback(spec))

    def reason(self, token_id: int, token: bytes) -> str | None:
        if token_id in self._added:
            return None
        if (inside := _whole_characters(token)) is None:
            return NOT_UTF8
        if token_id in self._fallback:
            return SHADOWED if token.isascii() and token in self._plain_entries else None
        if self._is_always_cut(*self._without_marks(inside)):
            return SPLIT
        return UNMERGED if self._is_never_merged(token_id, token) else None

    def _without_marks(self, text: str) -> tuple[str, bool]:
        """The text that the splitter sees, and whether it may start a word. Marks are added after the split."""
        model = self._spec.model
        if isinstance(model, WordPiece) and model.continuation and text.startswith(model.continuation):
            return text.removeprefix(model.continuation), not self._is_always_cut(text, True)
        text = text.removeprefix(self._spec.word_prefix)
        return text.removesuffix(model.end_of_word) if isinstance(model, Bpe) else text, True

    def _is_always_cut(self, text: str, may_start_word: bool) -> bool:
        """Runs the splitter's automata over the text from every state that its surroundings could put them in."""
        machine, states = self._machine, np.arange(len(self._machine.backward))
        outlooks = itertools.accumulate(
            reversed(text), lambda after, each: machine.backward[after, self._classes[ord(each)]], initial=states
        )
        places, whole = np.arange(len(machine.forward))[:, None], np.ones(1, np.bool_)
        for index, outlook in enumerate(list(outlooks)[:0:-1]):
            places = machine.forward[places, outlook]
            whole = whole & (machine.marks[places] <= (Mark.CUT if may_start_word and not index else Mark.JOIN))
        return not whole.any()

    def _is_never_merged(self, token_id: int, token: bytes) -> bool:
        """Merges inside a token do not depend on what surrounds it, so its own bytes decide."""
        model = self._spec.model
        if not isinstance(model, Bpe) or (model.whole_words and _is_utf8(token)):
            return False
        suffix = model.end_of_word.encode()
        stem = token.removesuffix(suffix)
        readings = [self._rules.symbols(token, ends_word=False)]
        readings += [self._rules.symbols(stem, ends_word=True)] if stem and stem != token else []
        return all(replay(symbols, list(self._rules.merge(symbols))) != [token_id] for symbols in readings)

    @functools.cached_property
    def _rules(self) -> Rules:
        assert isinstance(self._spec.model, Bpe)
        return Rules(self._spec, self._spec.model)

    @functools.cached_property
    def _plain_entries(self) -> set[bytes]:
        return {token for token_id, token in enumerate(self._spec.vocabulary) if token_id not in self._added}

    @functools.cached_property
    def _classes(self) -> list[int]:
        kinds = sum(kind * members(characters).view(np.uint8) for kind, characters in enumerate(self._machine.classes))
        return np.asarray(kinds).tolist()  # type: ignore[no-any-return]


def _whole_characters(token: bytes) -> str | None:
    """The token without the partial characters at its ends, or None if it can be no part of valid UTF-8."""
    rest = token.lstrip(_CONTINUATIONS)
    try:
        return codecs.utf_8_decode(rest, "strict", False)[0] if len(token) - len(rest) < 4 else None
    except UnicodeDecodeError:
        return None
