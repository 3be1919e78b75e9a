"""Which pairs of tokens merge.

A bucket is one cache line of eight int64 entries, each `left << 43 | right << 22 | merge`, searched with one
vector compare. A full bucket overflows into the next; with at most half the entries used, few do.
"""

from tokpin_core.kernels.hashing import slot_of
from tokpin_core.kernels.intrinsics import choose, load_vector, lowest_bit
from tokpin_core.kernels.jit import entry, inline
from tokpin_core.kernels.memory import I64, Struct

BUCKET = 8
EMPTY = -1
ID_BITS = 21
MERGE_BITS = 22
NO_MERGE = (1 << MERGE_BITS) - 1


class MergeTable(Struct):
    entries: I64
    bucket_bits: int
    outcomes: I64
    """By merge, `priority << 32 | token`, lowest priority first. If empty, a merge's number is both."""


@inline
def pair_of(left: int, right: int) -> int:
    return left << ID_BITS | right


@inline
def bucket_of(table: MergeTable, pair: int) -> int:
    return slot_of(pair, table.bucket_bits) * BUCKET


@inline
def _search(table: MergeTable, pair: int) -> tuple[int, int]:
    """The bucket that has the pair or room for it, and a bit for the entry that has it."""
    bucket = bucket_of(table, pair)
    while True:
        found = load_vector(table.entries, bucket, BUCKET) >> MERGE_BITS == pair
        if found | (table.entries[bucket + BUCKET - 1] == EMPTY):
            return bucket, found
        bucket = (bucket + BUCKET) & (len(table.entries) - 1)


@inline
def find_merge(table: MergeTable, pair: int) -> tuple[int, int]:
    """The priority of merging a pair, or NO_MERGE, and the token that it makes."""
    bucket, found = _search(table, pair)
    return outcome_of(table, choose(found, table.entries[bucket + (lowest_bit(found) & BUCKET - 1)], -1) & NO_MERGE)


@inline
def outcome_of(table: MergeTable, merge: int) -> tuple[int, int]:
    if not len(table.outcomes):
        return merge, merge
    outcome = table.outcomes[choose(merge == NO_MERGE, 0, merge)]
    return choose(merge == NO_MERGE, NO_MERGE, outcome >> 32), outcome & 0xFFFF_FFFF


@entry
def add_merges(table: MergeTable, lefts: I64, rights: I64, merges: I64) -> None:
    """A pair that is given twice keeps its later merge."""
    for index in range(len(merges)):
        pair = pair_of(lefts[index], rights[index])
        bucket, found = _search(table, pair)
        free = load_vector(table.entries, bucket, BUCKET) == EMPTY
        table.entries[bucket + lowest_bit(found or free)] = pair << MERGE_BITS | merges[index]
