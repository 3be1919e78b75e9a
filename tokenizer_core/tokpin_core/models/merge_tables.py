"""Builds the tables of `kernels.merge_table`."""

from collections.abc import Sequence

import numpy as np

from tokpin_core.errors import InvalidSourceError
from tokpin_core.kernels.memory import I32, I64, aligned
from tokpin_core.kernels.merge_table import BUCKET, EMPTY, ID_BITS, MERGE_BITS, NO_MERGE, MergeTable, add_merges

_FIRST_MERGES = 6_000


def empty_table(size: int, outcomes: I64) -> MergeTable:
    """With room for `size` merges."""
    bucket_bits = max(1, (2 * size // BUCKET).bit_length())
    entries = aligned(BUCKET << bucket_bits, np.int64)
    entries.fill(EMPTY)
    return MergeTable(entries=entries, bucket_bits=bucket_bits, outcomes=outcomes)


def outcomes_by_score(scores: Sequence[float]) -> I64:
    """For merges that are numbered by the token that they make."""
    priorities = np.unique(-np.array(scores), return_inverse=True)[1].astype(np.int64)
    return priorities << 32 | np.arange(len(priorities))


def listed_merges(listed: Sequence[tuple[int, int]], vocabulary: Sequence[bytes]) -> MergeTable:
    """A merge that would make a token that the model may not match is left out."""
    if len(listed) >= NO_MERGE:
        raise InvalidSourceError(f"a tokenizer may have at most {NO_MERGE - 1:,} merges")
    ids = {token: index for index, token in enumerate(vocabulary)}
    rows = [
        (left, right, ids.get(vocabulary[left] + vocabulary[right], -1))
        for left, right in listed
        if vocabulary[left] and vocabulary[right]
    ]
    merges = np.array(rows, np.int64).reshape(-1, 3)
    lefts, rights, made = merges[merges[:, 2] >= 0].T.copy()
    numbers = np.arange(len(made))
    in_order = bool((np.diff(made) > 0).all())
    table = empty_table(len(made), numbers[:0] if in_order else numbers << 32 | made)
    add_merges(table, lefts, rights, made if in_order else numbers)
    return table


def contents(table: MergeTable) -> tuple[I64, I64, I64]:
    """The left token, the right token and the number of each merge."""
    entries, mask = table.entries[table.entries != EMPTY], (1 << ID_BITS) - 1
    return entries >> MERGE_BITS + ID_BITS & mask, entries >> MERGE_BITS & mask, entries & NO_MERGE


def first_merges(table: MergeTable) -> MergeTable:
    """A table of the merges that beat all the others."""
    lefts, rights, merges = contents(table)
    priorities = table.outcomes[merges] >> 32 if len(table.outcomes) else merges
    bound = np.partition(priorities, _FIRST_MERGES)[_FIRST_MERGES] if len(merges) > _FIRST_MERGES else NO_MERGE
    chosen = np.flatnonzero(priorities < bound)
    first = empty_table(len(chosen), table.outcomes)
    add_merges(first, lefts[chosen], rights[chosen], merges[chosen])
    return first


def byte_merges(table: MergeTable, symbols: I32) -> I32:
    """The merge of each two bytes, read as a little-endian number, given each byte's token."""
    lefts, rights, merges = contents(table)
    byte_of = dict(zip(symbols.tolist(), range(256), strict=True))
    dense = np.full(1 << 16, NO_MERGE, np.int32)
    for index in np.flatnonzero(np.isin(lefts, symbols) & np.isin(rights, symbols)):
        dense[byte_of[lefts[index]] | byte_of[rights[index]] << 8] = merges[index]
    return dense
