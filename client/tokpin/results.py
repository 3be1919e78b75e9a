"""What calls return, in the engine's shapes."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple


class Span(NamedTuple):
    """One token and the stretch of the text that it covers."""

    id: int
    start: int
    end: int


@dataclass(frozen=True)
class Spans:
    """Every token's place, as three uint32 arrays of one length. Iterates as `Span`s."""

    ids: array[int]
    starts: array[int]
    ends: array[int]

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Span]:
        return map(Span, self.ids, self.starts, self.ends)

    def __getitem__(self, index: int) -> Span:
        return Span(self.ids[index], self.starts[index], self.ends[index])


@dataclass(frozen=True)
class Truncated:
    text: str
    count: int
    truncated: bool


@dataclass(frozen=True)
class Chunk:
    """The slice `[start:end]` of a text, and its tokens when it is encoded alone."""

    text: str
    start: int
    end: int
    count: int


@dataclass(frozen=True)
class ChatCount:
    total: int
    per_message: list[int]
    exact: bool
    """False for an estimate, which a count by OpenAI's rules always is."""


@dataclass(frozen=True)
class Version:
    """One immutable version in the server's store."""

    name: str
    version: int
    digest: str

    @property
    def pin(self) -> str:
        """The reference that opens exactly this."""
        return f"{self.name}@{self.digest}" if self.name else self.digest


@dataclass(frozen=True)
class TokenizerInfo(Version):
    vocab_size: int
    model: str
    """One of "bpe", "wordpiece" and "unigram"."""
    bos: tuple[int, ...]
    eos: tuple[int, ...]
    control_tokens: Mapping[str, int]
    chat_templates: tuple[str, ...]


@dataclass(frozen=True)
class TrainResult(Version):
    vocab_size: int
    """Less than was asked for if the corpus ran out of merges."""
    documents: int
    corpus_bytes: int
    distinct_words: int


@dataclass(frozen=True)
class TrainProgress:
    phase: str
    """One of "counting", in bytes, and "merging" and "pruning", in tokens."""
    done: int
    total: int
    """0 while it is not known."""
