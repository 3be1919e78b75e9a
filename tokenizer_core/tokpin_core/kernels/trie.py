"""A double-array trie over bytes, for the models that match tokens by prefix.

A node is one int64: `base << 32 | (token + 1) << 9 | (byte + 1)`, with zero for no token. Its child by `byte`
is `nodes[base + byte]` if that node records the same byte. No two nodes share a base, which makes that check
enough. A leaf's base is zero, which no parent has. `nodes[0]` is the root.
"""

from tokpin_core.kernels.intrinsics import load_vector, lowest_bit
from tokpin_core.kernels.jit import entry, inline, kernel
from tokpin_core.kernels.memory import I32, I64, U8, Struct

_BYTE_BITS = 9
_TOKEN_MASK = (1 << 23) - 1
_LANES = 64
_WINDOW = 512
"""How far behind the last base a free one is sought. More packs tighter, and builds more slowly."""

MARGIN = 256 + 2 * _LANES
"""Slots to leave after the last base."""


@inline
def child(nodes: I64, node: int, byte: int) -> int:
    """What stands where the child would. It is the child only if `is_child`."""
    return nodes[(node >> 32) + byte]


@inline
def is_child(node: int, byte: int) -> bool:
    return node & ((1 << _BYTE_BITS) - 1) == byte + 1


@inline
def token_of(node: int) -> int:
    """The ID of the token that ends at this node, or -1."""
    return (node >> _BYTE_BITS & _TOKEN_MASK) - 1


@entry
def descend(nodes: I64, prefix: bytes) -> int:
    """The node that `prefix` leads to, or zero, which has no children."""
    node = nodes[0]
    for index in range(len(prefix)):
        node = child(nodes, node, prefix[index])
        if not is_child(node, prefix[index]):
            return 0
    return node


class Builder(Struct):
    """Token k is `text[bounds[k]:bounds[k + 1]]`. The tokens below a node form a list, linked by `following`."""

    text: U8
    bounds: I32
    following: I32
    nodes: I64
    slot_taken: U8
    base_taken: U8
    lists: I32
    """By byte, the first token under that child of the node in hand, or -1."""
    bytes_seen: U8
    stack: I64
    """Rows of slot, depth and first token, for the nodes still to expand."""
    last_base: int = 0


@entry
def fill(builder: Builder) -> int:
    """Returns the number of slots used, or -1 if `nodes` is too short. Of two equal tokens the later wins."""
    stack, lists = builder.stack, builder.lists
    builder.slot_taken[0] = builder.base_taken[0] = 1
    stack[0], stack[1], stack[2] = 0, 0, _link_all(builder)
    top = 3
    while top:
        top -= 3
        slot, depth = stack[top], stack[top + 1]
        children = _distribute(builder, slot, depth, stack[top + 2])
        if not children:
            continue
        if builder.last_base + 2 * MARGIN > len(builder.nodes):
            return -1
        base = _claim_base(builder, children)
        builder.nodes[slot] |= base << 32
        for index in range(children):
            byte = builder.bytes_seen[index]
            builder.nodes[base + byte], builder.slot_taken[base + byte] = byte + 1, 1
            stack[top], stack[top + 1], stack[top + 2] = base + byte, depth + 1, lists[byte]
            lists[byte] = -1
            top += 3
    return builder.last_base + 256


@kernel
def _link_all(builder: Builder) -> int:
    first = -1
    for token in range(len(builder.following)):
        if builder.bounds[token] < builder.bounds[token + 1]:
            builder.following[token], first = first, token
    return first


@kernel
def _distribute(builder: Builder, slot: int, depth: int, token: int) -> int:
    """Deals a node's tokens out by their next byte, and gives the node the one that ends. Counts the bytes."""
    children, ending = 0, -1
    while token >= 0:
        following, position = builder.following[token], builder.bounds[token] + depth
        if position == builder.bounds[token + 1]:
            ending = max(ending, token)
        else:
            byte = builder.text[position]
            if builder.lists[byte] < 0:
                builder.bytes_seen[children] = byte
                children += 1
            builder.following[token], builder.lists[byte] = builder.lists[byte], token
        token = following
    builder.nodes[slot] |= (ending + 1) << _BYTE_BITS
    return children


@kernel
def _claim_base(builder: Builder, children: int) -> int:
    """The first free base that has a free slot for each child, tried a vector of bases at a time."""
    start = max(0, builder.last_base - _WINDOW)
    while True:
        fits = load_vector(builder.base_taken, start, _LANES) == 0
        for index in range(children):
            fits &= load_vector(builder.slot_taken, start + builder.bytes_seen[index], _LANES) == 0
        if fits:
            base = start + lowest_bit(fits)
            builder.base_taken[base], builder.last_base = 1, max(builder.last_base, base)
            return base
        start += _LANES
