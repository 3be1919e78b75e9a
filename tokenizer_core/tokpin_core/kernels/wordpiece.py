"""WordPiece: the longest token at each step, by a walk down the trie.

One trie holds every token as it is spelled. Inside a word, the walk starts from the node of "##".
"""

from tokpin_core.kernels.intrinsics import choose
from tokpin_core.kernels.jit import entry, inline
from tokpin_core.kernels.memory import I64, U8, U32, Struct
from tokpin_core.kernels.text import is_continuation
from tokpin_core.kernels.trie import child, is_child, token_of
from tokpin_core.kernels.words import Misses


class Pieces(Struct):
    nodes: I64
    continuation: int
    """The node that the continuation mark leads to."""
    unknown: int
    max_characters: int


@entry
def solve(pieces: Pieces, misses: Misses) -> int:
    for word in range(misses.count):
        start, end = misses.bounds[word], misses.bounds[word + 1]
        text, ids = misses.text[start:end], misses.ids[start:end]
        size = 0 if _is_too_long(text, pieces.max_characters) else _spell(pieces, text, ids)
        if not size:
            ids[0], size = pieces.unknown, 1
        misses.sizes[word] = size
    return 0


@inline
def _is_too_long(text: U8, limit: int) -> bool:
    if len(text) <= limit:
        return False
    characters = 0
    for position in range(len(text)):
        characters += not is_continuation(text[position])
    return characters > limit


@inline
def _spell(pieces: Pieces, text: U8, ids: U32) -> int:
    """The number of IDs written, or zero if the word cannot be spelled."""
    nodes = pieces.nodes
    node = nodes[0]
    start = size = 0
    while start < len(text):
        token, end = -1, start
        for position in range(start, len(text)):
            node = child(nodes, node, text[position])
            if not is_child(node, text[position]):
                break
            found = token_of(node) >= 0
            token, end = choose(found, token_of(node), token), choose(found, position + 1, end)
        if token < 0:
            return 0
        ids[size] = token
        size += 1
        node, start = pieces.continuation, end
    return size
