"""What a vocabulary holds: its entries, searched, tried on strings, and marked off against a corpus."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tokpin_core.spec import Spec, WordPiece

if TYPE_CHECKING:
    from tokpin_core.tokenizer import Tokenizer

SPACE_MARK = "▁"

_ESCAPED_BYTE = re.compile("([\udc80-\udcff])")


def entries(spec: Spec) -> list[bytes]:
    """By ID, each token as the vocabulary writes it, marks such as "##" included. Empty for a gap."""
    tokens = list(spec.vocabulary)
    tokens += [b""] * (max((token.id + 1 for token in spec.added_tokens), default=0) - len(tokens))
    for token in spec.added_tokens:
        tokens[token.id] = tokens[token.id] or token.content.encode()
    for byte, token_id in enumerate(byte_fallback(spec)):
        tokens[token_id] = bytes([byte])
    for token_id, text in spec.decoder.surfaces:
        tokens[token_id] = tokens[token_id] or text.encode()
    return tokens


def byte_fallback(spec: Spec) -> tuple[int, ...]:
    return () if isinstance(spec.model, WordPiece) else spec.model.byte_fallback


def readable(token: bytes) -> list[str | int]:
    """A token as runs of whole characters, with a number for each byte that is only part of one."""
    parts = _ESCAPED_BYTE.split(token.decode(errors="surrogateescape"))
    return [ord(part) - 0xDC00 if index % 2 else part for index, part in enumerate(parts) if part]


def search(spec: Spec, text: str) -> list[int]:
    """The entries that contain `text` in any case: exact matches first, then the shortest. A space finds "▁" too."""
    wanted = text.casefold().replace(SPACE_MARK, " ")
    spellings = (token.decode(errors="surrogateescape").replace(SPACE_MARK, " ") for token in entries(spec))
    found = [
        (spelling.casefold() != wanted, spelling != text, len(spelling), token_id)
        for token_id, spelling in enumerate(spellings)
        if spelling and wanted in spelling.casefold()
    ]
    return [token_id for *_, token_id in sorted(found)]


class Trial(NamedTuple):
    """A string's IDs alone and after a space, which is how most words and operators stand in a text."""

    text: str
    ids: list[int]
    single: bool
    ids_after_space: list[int]
    single_after_space: bool


def try_strings(tokenizer: "Tokenizer", texts: Iterable[str]) -> list[Trial]:
    """The unknown token stands for no string, so it does not count as a string's single token."""

    def outcome(text: str) -> tuple[list[int], bool]:
        ids = tokenizer.encode(text, add_special_tokens=False)
        return ids, len(ids) == 1 and ids[0] != tokenizer.spec.model.unknown

    def after_space(text: str) -> tuple[list[int], bool]:
        # After a word, because a tokenizer may add a space of its own at the start of a text, or strip one.
        word = outcome("a")[0]
        ids = outcome(f"a {text}")[0]
        if ids[: len(word)] != word:
            return outcome(f" {text}")
        return ids[len(word) :], len(ids) == len(word) + 1 and ids[-1] != tokenizer.spec.model.unknown

    return [Trial(text, *outcome(text), *after_space(text)) for text in texts]


class Usage:
    """Which entries have come up. Control tokens are left out: plain text never gives one."""

    def __init__(self, spec: Spec) -> None:
        self._unused = np.array(list(map(bool, entries(spec))))
        self._unused[[token.id for token in spec.added_tokens if token.control]] = False
        self.total = int(self._unused.sum())

    def add(self, ids: Any) -> None:
        self._unused[np.asarray(ids, np.intp)] = False

    def unused(self) -> list[int]:
        return np.flatnonzero(self._unused).tolist()
