"""All that decides a tokenizer's IDs and text, and nothing else.

Importers and trainers make a `Spec`; the artifact is its canonical bytes; the engine compiles it. Text passes
through its parts in this order:

    added tokens -> normalizers -> normalized added tokens -> rewrites -> splits -> word prefix -> model

A *segment* is the text between two added tokens, or between one and an end of the text. Normalizers, rewrites
and splits see one segment at a time.

The names and defaults of these classes and fields are the artifact format (docs/artifacts.md). Add a field with a
default that keeps today's behaviour; never rename one or change its default.
"""

from dataclasses import dataclass
from typing import Literal

from tokpin_core.normalizers.spec import Normalizer


@dataclass(frozen=True)
class AddedToken:
    """A string that is cut out of the text whole, before the model sees it.

    Where two added tokens share an ID, the first is the one that the ID decodes to.
    """

    content: str
    id: int
    special: bool = False
    """Left out by `skip_special_tokens`."""
    control: bool = False
    """Plain text unless `parse_special`. Set for special tokens and those that the chat template emits."""
    normalized: bool = False
    """Matched after the normalizers, by its normalized content."""
    lstrip: bool = False
    rstrip: bool = False
    single_word: bool = False


@dataclass(frozen=True)
class Split:
    """Cuts each piece of the split before it at the matches of a pattern."""

    pattern: str
    """In tiktoken's dialect: `{1,3}+` is possessive, and `$` is the end of the piece."""
    behavior: Literal["isolated", "removed", "merged_with_previous", "merged_with_next", "contiguous"] = "isolated"
    invert: bool = False
    """The text between matches counts as the matches. With "removed", only the matches are kept."""


@dataclass(frozen=True)
class Bpe:
    """Merges the best adjacent pair, the leftmost on a tie, until none is left.

    With `merges`, only those pairs merge, earlier ones first. Without, any two tokens that spell a third
    merge: by the highest of `scores`, or with no scores by the lowest ID.
    """

    merges: tuple[tuple[int, int], ...] | None = None
    scores: tuple[float, ...] | None = None
    alphabet: Literal["bytes", "characters"] = "bytes"
    whole_words: bool = False
    """A word that is in the vocabulary is that token, whatever merging would give."""
    end_of_word: str = ""
    """Joined to the last symbol of each word before merging."""
    byte_fallback: tuple[int, ...] = ()
    """The ID of each of the 256 bytes, to spell a character that has no token."""
    unknown: int | None = None
    """Stands for a symbol that has no token. With neither this nor a fallback, the symbol is dropped."""
    fuse_unknown: bool = False


@dataclass(frozen=True)
class WordPiece:
    """Takes the longest token at each step. A word that cannot be spelled is one unknown token."""

    unknown: int
    continuation: str = "##"
    max_word_characters: int = 100


@dataclass(frozen=True)
class Unigram:
    """Takes the split with the highest sum of scores."""

    scores: tuple[float, ...]
    unknown: int | None = None
    byte_fallback: tuple[int, ...] = ()
    arithmetic: Literal["tokenizers", "sentencepiece"] = "tokenizers"
    """Whose rounding settles near-ties: float64 in each word, or float32 through the whole text."""


Model = Bpe | WordPiece | Unigram


@dataclass(frozen=True)
class Decoder:
    """How tokens become text. By default their bytes are joined as they are."""

    kind: Literal["bytes", "spaced", "metaspace", "sentencepiece", "wordpiece", "end_of_word"] = "bytes"
    """"spaced" puts a space between tokens; the others undo the marks of their family."""
    marker: str = ""
    """The mark to undo: "▁", "##" or "</w>"."""
    strip: Literal["none", "first_token", "one_space", "leading_markers"] = "none"
    """What goes at the start: every marker in the first token (Metaspace), one space (Strip), or one marker of each
    token until there is text (sentencepiece)."""
    cleanup: bool = False
    """WordPiece's removal of the space before punctuation and contractions."""
    surfaces: tuple[tuple[int, str], ...] = ()
    """(ID, text), sorted: what these IDs decode to, as it is. sentencepiece's unknown, control and unused pieces."""


@dataclass(frozen=True)
class Chat:
    """A model's chat templates, with the token strings that they may name."""

    templates: tuple[tuple[str, str], ...]
    """(name, Jinja source), sorted by name. A lone template is named "default"."""
    variables: tuple[tuple[str, str], ...] = ()
    """(name, value), sorted by name: `bos_token`, `eos_token` and the like."""


@dataclass(frozen=True)
class Spec:
    """One tokenizer's whole behaviour."""

    vocabulary: tuple[bytes, ...]
    """By ID, the bytes that the model matches, with marks such as "##" or "▁" spelled out.

    Empty for an ID that the model never matches: a gap, a fallback byte, or one that only an added token has.
    """
    model: Model
    added_tokens: tuple[AddedToken, ...] = ()
    normalizers: tuple[Normalizer, ...] = ()
    rewrites: tuple[Normalizer, ...] = ()
    """What pre-tokenizers change before they cut: Metaspace's marks, ByteLevel's prefix space."""
    splits: tuple[Split, ...] = ()
    word_prefix: str = ""
    """Put before each word that does not already start with it."""
    bos: tuple[int, ...] = ()
    eos: tuple[int, ...] = ()
    decoder: Decoder = Decoder()
    chat: Chat | None = None
    unicode: str = "16.0"
    """The version of the character classes in patterns."""
