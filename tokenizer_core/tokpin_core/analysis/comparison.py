"""What a text costs under each tokenizer, and what differs between two tokenizers."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import starmap, zip_longest
from typing import Any, NamedTuple

import numpy as np

from tokpin_core.analysis.vocabulary import entries
from tokpin_core.spec import Spec
from tokpin_core.utf8 import Text, slices, whole_characters

BLOCK = 1 << 18
"""A sample is compared this many bytes or characters at a time. In bytes, a place in a block fits 21 bits."""


class Cost(NamedTuple):
    size: int
    """In bytes."""
    tokens: int
    bytes_per_token: float | None
    ratio: float | None
    """Its tokens over those of the first. None where that would divide by zero."""
    attention: float | None
    """The ratio squared, since attention relates each token to every other."""


def costs(sizes_and_counts: Sequence[tuple[int, int]]) -> list[Cost]:
    def cost(size: int, count: int) -> Cost:
        ratio = count / first if (first := sizes_and_counts[0][1]) else None
        return Cost(size, count, size / count if count else None, ratio, ratio and ratio**2)

    return list(starmap(cost, sizes_and_counts))


class IdChange(NamedTuple):
    id: int
    old: bytes
    """Empty if the ID is new."""
    new: bytes
    """Empty if the ID is gone."""
    moved_to: int | None
    """The ID that the old token has now, if it still has one."""


@dataclass(frozen=True)
class Changes:
    kept: int
    """IDs that stand for the same token in both."""
    changed: list[IdChange]
    removed: list[IdChange]
    added: list[IdChange]
    other: list[str]
    """The other parts of the spec that differ, such as "splits"."""


def id_changes(old: Spec, new: Spec) -> Changes:
    before, after = entries(old), entries(new)
    new_ids = {token: token_id for token_id, token in enumerate(after) if token}
    changes = [
        IdChange(token_id, was, now, new_ids.get(was))
        for token_id, (was, now) in enumerate(zip_longest(before, after, fillvalue=b""))
        if was != now
    ]
    parts = [field.name for field in dataclasses.fields(Spec) if field.name != "vocabulary"]
    return Changes(
        kept=sum(map(bool, before)) - sum(bool(change.old) for change in changes),
        changed=[change for change in changes if change.old and change.new],
        removed=[change for change in changes if not change.new],
        added=[change for change in changes if not change.old],
        other=[part for part in parts if getattr(old, part) != getattr(new, part)],
    )


@dataclass
class Drift:
    """How the tokens that one tokenizer makes of a sample fare under another."""

    tokens: int = 0
    cut_differently: int = 0
    """Those whose stretch of text is not one token of the other."""
    renumbered: int = 0
    """Those whose stretch is one, with another ID."""

    @property
    def share(self) -> float:
        return (self.cut_differently + self.renumbered) / max(self.tokens, 1)

    def add(self, old: Any, new: Any, parts: Iterable[Text]) -> None:
        """Adds one text, in parts. The tokenizers may be remote ones."""
        for block in whole_characters(piece for part in parts for piece in slices(part, BLOCK)):
            before, after = _placed_tokens(old, block), _placed_tokens(new, block)
            same_place = int(np.isin(before >> 21, after >> 21).sum())
            self.tokens += len(before)
            self.cut_differently += len(before) - same_place
            self.renumbered += same_place - int(np.isin(before, after).sum())


def _placed_tokens(tokenizer: Any, block: bytes) -> Any:
    """Each token's start, end and ID as one number."""
    spans = tokenizer.spans(block, unit="bytes", add_special_tokens=False)
    starts, ends, ids = (np.asarray(each, np.int64) for each in (spans.starts, spans.ends, spans.ids))
    return starts << 42 | ends << 21 | ids
