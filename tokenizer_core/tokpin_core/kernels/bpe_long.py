"""Merges one word of any length in O(n log n).

Symbols stay in place, joined by links. `tree[base + p]` is `priority << 32 | p` for the pair that starts at p, and
every other node i is the least of nodes 8i to 8i + 7. So the first eight nodes hold the best pair, and of equal
pairs the leftmost.
"""

from tokpin_core.kernels.intrinsics import load_vector, minimum
from tokpin_core.kernels.jit import inline, kernel
from tokpin_core.kernels.memory import I32, I64, U32, Struct
from tokpin_core.kernels.merge_table import NO_MERGE, MergeTable, find_merge, pair_of

FAN = 8
NEVER = NO_MERGE << 32


class Chain(Struct):
    tree: I64
    before: I32
    after: I32


@kernel
def merge_long(table: MergeTable, chain: Chain, symbols: U32) -> int:
    """Leaves the tokens at the front of `symbols`, and returns their number."""
    tree, before, after = chain.tree, chain.before, chain.after
    count = len(symbols)
    base = count // (FAN - 1) + 2 * FAN
    for position in range(count):
        before[position], after[position] = position - 1, position + 1
        tree[base + position] = _offer(table, symbols, position, position + 1)
    parents = (base + count - 1) // FAN + 1
    for node in range(base + count, parents * FAN):
        tree[node] = NEVER
    for node in range(base - 1, -1, -1):
        tree[node] = minimum(load_vector(tree, node * FAN, FAN)) if 0 < node < parents else NEVER

    while minimum(load_vector(tree, 0, FAN)) < NEVER:
        left = minimum(load_vector(tree, 0, FAN)) & 0xFFFF_FFFF
        right = after[left]
        symbols[left] = find_merge(table, pair_of(symbols[left], symbols[right]))[1]
        after[left] = following = after[right]
        before[following] = left
        _update(tree, base + right, NEVER)
        _update(tree, base + left, _offer(table, symbols, left, following))
        if before[left] >= 0:
            _update(tree, base + before[left], _offer(table, symbols, before[left], left))

    size = position = 0
    while position < count:
        symbols[size] = symbols[position]
        size, position = size + 1, after[position]
    return size


@kernel
def _offer(table: MergeTable, symbols: U32, left: int, right: int) -> int:
    if right == len(symbols):
        return NEVER
    return find_merge(table, pair_of(symbols[left], symbols[right]))[0] << 32 | left


@inline
def _update(tree: I64, node: int, value: int) -> None:
    while tree[node] != value:
        tree[node] = value
        if node < FAN:
            return
        node //= FAN
        value = minimum(load_vector(tree, node * FAN, FAN))
