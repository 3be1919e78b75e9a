"""Finds the end of a run of characters that must be rewritten together, by a small automaton.

From state s, a character of class c leads to `steps[s * class_count + c]`. State 0 starts a cluster, and a step
back to it means that the character belongs to the next one.

While a cluster is unfinished, `source.state` holds the automaton's state and, above it, the bytes read so far,
so a long run that arrives in small parts is read once.
"""

from tokpin_core.kernels.characters import code_point
from tokpin_core.kernels.jit import inline
from tokpin_core.kernels.memory import U8, Struct
from tokpin_core.kernels.text import MARKER_LEAD, Text, character_size

_STATE_BITS = 8


class Clusters(Struct):
    classes: U8
    """By code point. The last stands for all later ones."""
    steps: U8
    class_count: int


@inline
def cluster_end(clusters: Clusters, source: Text, start: int) -> int:
    """The end of the cluster at `start`, or `start` if later text could add to it."""
    data, classes = source.data, clusters.classes
    position, state = start + (source.state >> _STATE_BITS), source.state & (1 << _STATE_BITS) - 1
    while position < source.size:
        state = clusters.steps[
            state * clusters.class_count + classes[min(code_point(data, position), len(classes) - 1)]
        ]
        if state == 0 or data[position] >= MARKER_LEAD:
            source.state = 0
            return position
        position += character_size(data[position])
    source.state = (position - start) << _STATE_BITS | state
    return start
