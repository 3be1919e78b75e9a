"""The pairs that may merge next, best first: the highest score, and on a tie the lowest key.

A four-way heap of (score, key, pair) in three arrays. `places[pair]` is one more than the pair's index in them,
or zero, so that a pair's score can be changed where it stands.
"""

from tokpin_core.kernels.jit import inline, kernel
from tokpin_core.kernels.memory import F64, I32, I64, Struct

CHILDREN = 4


class PairHeap(Struct):
    scores: F64
    keys: I64
    pairs: I32
    places: I32
    size: int = 0


@inline
def _precedes(heap: PairHeap, index: int, score: float, key: int) -> bool:
    return heap.scores[index] > score or (heap.scores[index] == score and heap.keys[index] < key)


@inline
def _put(heap: PairHeap, index: int, pair: int, score: float, key: int) -> None:
    heap.scores[index], heap.keys[index], heap.pairs[index] = score, key, pair
    heap.places[pair] = index + 1


@inline
def _move(heap: PairHeap, source: int, index: int) -> None:
    _put(heap, index, heap.pairs[source], heap.scores[source], heap.keys[source])


@kernel
def raise_score(heap: PairHeap, pair: int, score: float, key: int) -> None:
    """Adds the pair, or raises its score. A score that is already higher stays."""
    index = heap.places[pair] - 1
    if index < 0:
        index = heap.size
        heap.size += 1
    elif heap.scores[index] >= score:
        return
    while index > 0 and not _precedes(heap, (index - 1) // CHILDREN, score, key):
        _move(heap, (index - 1) // CHILDREN, index)
        index = (index - 1) // CHILDREN
    _put(heap, index, pair, score, key)


@kernel
def replace_best(heap: PairHeap, pair: int, score: float, key: int) -> None:
    """Puts the pair in the place of the best one, and lets it sink."""
    index = 0
    while index * CHILDREN + 1 < heap.size:
        best = index * CHILDREN + 1
        for child in range(best + 1, min(best + CHILDREN, heap.size)):
            if _precedes(heap, child, heap.scores[best], heap.keys[best]):
                best = child
        if not _precedes(heap, best, score, key):
            break
        _move(heap, best, index)
        index = best
    _put(heap, index, pair, score, key)


@kernel
def remove_best(heap: PairHeap) -> None:
    best = heap.pairs[0]
    heap.size -= 1
    replace_best(heap, heap.pairs[heap.size], heap.scores[heap.size], heap.keys[heap.size])
    heap.places[best] = 0
