"""What a training run is asked for, and what it reports. This module is cheap to import."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from tokpin_core.errors import InvalidArgumentError, LimitExceededError
from tokpin_core.limits import MAX_ID
from tokpin_core.normalizers.spec import CharacterRule, Normalizer, UnicodeForm
from tokpin_core.spec import Spec

MAX_VOCAB_SIZE = MAX_ID + 1
MAX_TOKEN_BYTES = 1024
MAX_SPECIAL_TOKENS = 10_000
MAX_MEMORY = 16 << 30
"""The default cap on a run's tables, in bytes."""

DEFAULT_TOKEN_BYTES = {"bpe": 128, "wordpiece": 128, "unigram": 48}
ALGORITHMS = tuple(DEFAULT_TOKEN_BYTES)

NORMALIZERS: dict[str, tuple[Normalizer, ...]] = {
    "nfc": (UnicodeForm("NFC"),),
    "nfd": (UnicodeForm("NFD"),),
    "nfkc": (UnicodeForm("NFKC"),),
    "nfkd": (UnicodeForm("NFKD"),),
    "lowercase": (CharacterRule("lowercase"),),
    "strip_accents": (UnicodeForm("NFD"), CharacterRule("strip_accents")),
    "bert": (
        CharacterRule("bert_clean"),
        CharacterRule("bert_chinese"),
        UnicodeForm("NFD"),
        CharacterRule("bert_accents"),
        CharacterRule("lowercase"),
    ),
}

Document = str | bytes | Iterable[str | bytes]
"""One text, whole or in parts cut anywhere. No word spans two documents."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """With the corpus and the base, all that decides the result. Zero or empty means the default."""

    vocab_size: int
    """The number of IDs, special tokens included."""
    algorithm: str = "bpe"
    pattern: str | None = None
    """What a word is: "gpt2", "cl100k", "o200k" or a regular expression."""
    normalizers: Sequence[str] = ()
    special_tokens: Sequence[str] = ()
    min_frequency: int = 0
    """What occurs less often does not become a token."""
    max_token_bytes: int = 0
    """The most text that a token may stand for."""
    end_of_word: str = ""
    """Makes BPE start from characters instead of bytes, with this suffix on the last of each word."""

    def __post_init__(self) -> None:
        if self.algorithm not in ("", *ALGORITHMS):
            raise InvalidArgumentError(f"Unknown algorithm {self.algorithm[:40]!r}. Use {', '.join(ALGORITHMS)}.")
        object.__setattr__(self, "algorithm", self.algorithm or "bpe")
        _check_range("vocab_size", self.vocab_size, 1, MAX_VOCAB_SIZE)
        _check_range("min_frequency", self.min_frequency, 0, 1 << 62)
        _check_range("max_token_bytes", self.max_token_bytes, 0, MAX_TOKEN_BYTES)
        _check_names("normalizers", self.normalizers, len(NORMALIZERS))
        _check_names("special_tokens", self.special_tokens, MAX_SPECIAL_TOKENS)
        for name in self.normalizers:
            if name not in NORMALIZERS:
                raise InvalidArgumentError(f"Unknown normalizer {name[:40]!r}. Use {', '.join(NORMALIZERS)}.")
        for token in self.special_tokens:
            _check_mark("A special token", token, 2)
        if self.end_of_word:
            _check_mark("end_of_word", self.end_of_word, 1)
            if self.algorithm != "bpe":
                raise InvalidArgumentError(f"end_of_word is for BPE. Leave it out for {self.algorithm}.")

    @property
    def token_bytes(self) -> int:
        return self.max_token_bytes or DEFAULT_TOKEN_BYTES[self.algorithm]


@dataclass(frozen=True)
class Progress:
    phase: Literal["counting", "merging", "pruning"]
    done: int
    """Bytes when counting, and tokens after that."""
    total: int
    """Zero if it is not known."""


Report = Callable[[Progress], object]


@dataclass(frozen=True)
class Result:
    spec: Spec
    vocab_size: int
    """The size reached: less than was asked for if the corpus ran out."""
    documents: int
    corpus_bytes: int
    distinct_words: int


def _check_range(name: str, value: int, least: int, most: int) -> None:
    if not isinstance(value, int) or value < least:
        raise InvalidArgumentError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if value > most:
        raise LimitExceededError(f"{name} is {value:,}, and the limit is {most:,}. Ask for less.")


def _check_names(option: str, names: Sequence[str], most: int) -> None:
    if isinstance(names, str):
        raise InvalidArgumentError(f"{option} takes a list of strings, not one string.")
    _check_range(f"The number of {option}", len(names), 0, most)
    if len(set(names)) < len(names):
        raise InvalidArgumentError(f"{option} has the same entry twice. Give each once.")


def _check_mark(what: str, mark: str, least: int) -> None:
    try:
        size = len(mark.encode())
    except UnicodeEncodeError:
        raise InvalidArgumentError(f"{what} must be valid Unicode, and {mark[:40]!r} is not.") from None
    if not least <= size <= MAX_TOKEN_BYTES:
        raise InvalidArgumentError(f"{what} must have {least} to {MAX_TOKEN_BYTES} bytes; {mark[:40]!r} has {size}.")
