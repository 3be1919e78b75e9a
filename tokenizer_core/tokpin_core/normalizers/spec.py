"""The steps that a `Spec` may list as normalizers or rewrites. Each sees one segment at a time."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class UnicodeForm:
    form: Literal["NFC", "NFD", "NFKC", "NFKD"]


@dataclass(frozen=True)
class CharacterRule:
    """Replaces or drops characters one at a time.

    BERT's normalizer is "bert_clean", "bert_chinese", NFD, "bert_accents" and "lowercase", in that order.
    """

    rule: Literal["lowercase", "strip_accents", "nmt", "bert_clean", "bert_chinese", "bert_accents"]


@dataclass(frozen=True)
class Precompiled:
    """A SentencePiece character map, applied as tokenizers does: by grapheme."""

    charsmap: bytes


@dataclass(frozen=True)
class SentencePiece:
    """The whole normalizer of a `.model` file, as sentencepiece runs it."""

    charsmap: bytes = b""
    protected: tuple[str, ...] = ()
    """User-defined pieces, which the character map leaves alone."""
    add_dummy_prefix: bool = True
    remove_extra_whitespaces: bool = True
    escape_whitespaces: bool = True


@dataclass(frozen=True)
class Replace:
    old: str
    new: str
    regex: bool = False
    """`old` is a pattern in the dialect of `Split`."""


@dataclass(frozen=True)
class Prepend:
    """Puts `prefix` before a segment that is not empty."""

    prefix: str
    unless_present: bool = False
    first_only: bool = False
    """Only at the very start of the text, not after an added token."""


@dataclass(frozen=True)
class Strip:
    left: bool = False
    right: bool = False


Normalizer = UnicodeForm | CharacterRule | Precompiled | SentencePiece | Replace | Prepend | Strip
