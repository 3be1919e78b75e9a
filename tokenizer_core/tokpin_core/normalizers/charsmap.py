"""Reads and checks SentencePiece's precompiled character map.

It is a 32-bit length, that many bytes of a Darts-clone double array, and the replacements, each ended by a NUL.
A unit of the array is either a value (top bit set) or an edge: its byte, a flag for "a key ends here", and an offset.
The edges that follow the edge at index i sit at `i ^ offset ^ byte`, and its value at `i ^ offset`.
"""

from dataclasses import dataclass

import numpy as np

from tokpin_core.errors import InvalidSourceError, LimitExceededError
from tokpin_core.kernels.literals import NONE, Literals, build_literals
from tokpin_core.kernels.memory import I32
from tokpin_core.kernels.resolvers import TERMINATOR, Dictionary
from tokpin_core.normalizers.mappings import (
    IDENTITY,
    MAX_REPLACEMENT_BYTES,
    NO_POINTS,
    Mapping,
    check_size,
    padded,
    runs,
)

MAX_CHARSMAP_PREFIXES = 2_000_000
"""Distinct openings of one or two characters among a map's keys. The NFKC map has about 3,000."""

_VALUE, _ENDS_KEY, _WIDE_OFFSET = 1 << 31, 1 << 8, 1 << 9


@dataclass(frozen=True)
class Charsmap:
    dictionary: Dictionary
    singles: Mapping
    """The rules whose key is one character."""
    firsts: I32
    """The characters that keys start with."""
    seconds: I32
    """The characters that come second in a key."""


def read_charsmap(blob: bytes) -> Charsmap:
    if not blob:
        return Charsmap(Dictionary(keys=build_literals([]), pool=padded(b"")), IDENTITY, NO_POINTS, NO_POINTS)
    check_size(longest_replacement(blob), MAX_REPLACEMENT_BYTES, "one rule gives")
    units, pool = _parts(blob)
    try:
        keys = _graph(np.frombuffer(units, "<u4").astype(np.int64))
        # Reading each replacement shows that it starts inside the pool, on a whole character.
        values = np.unique(keys.values[keys.values != NONE]).tolist()
        replacements = {value: pool[value : pool.index(0, value)].decode() for value in values}
        edges, firsts = _characters(keys, np.zeros(1, np.int32))
        rules = zip(firsts.tolist(), keys.values[edges].tolist(), strict=True)
        singles = Mapping.of({chr(key): replacements[value] for key, value in rules if value != NONE})
    except (ValueError, LookupError) as error:
        raise InvalidSourceError("The precompiled character map is damaged. Fetch the tokenizer file again.") from error
    _, distinct = np.unique(keys.firsts[edges].astype(np.int64) << 32 | keys.lasts[edges], return_index=True)
    seconds = np.unique(_characters(keys, edges[distinct])[1])
    dictionary = Dictionary(keys=keys, pool=padded(pool.replace(b"\0", bytes([TERMINATOR]))))
    return Charsmap(dictionary, singles, firsts, seconds)


def longest_replacement(blob: bytes) -> int:
    return max(map(len, _parts(blob)[1].split(b"\0")))


def _parts(blob: bytes) -> tuple[bytes, bytes]:
    end = 4 + int.from_bytes(blob[:4], "little")
    return blob[4:end], blob[end:]


def _graph(units: np.ndarray) -> Literals:
    labels = units & 0xFF
    places = np.flatnonzero((units < _VALUE) & (labels != 0) & (labels <= 0xF4))
    parents = places ^ labels[places]
    order = np.argsort(parents, kind="stable")
    places, parents = np.concatenate(([0], places[order])), parents[order]
    edges = units[places]
    targets = places ^ (edges >> 10 << np.where(edges & _WIDE_OFFSET, 8, 0))
    ends_key = edges & _ENDS_KEY != 0
    ends_key[0] = False
    values = np.full(len(edges), NONE, np.int32)
    values[ends_key] = units[targets[ends_key]] & _VALUE - 1
    return Literals(
        labels=padded(labels[places].astype(np.uint8).tobytes()),
        firsts=(np.searchsorted(parents, targets, "left") + 1).astype(np.int32),
        lasts=(np.searchsorted(parents, targets, "right") + 1).astype(np.int32),
        values=values,
    )


def _characters(keys: Literals, edges: I32) -> tuple[I32, I32]:
    """Every character that can follow one of `edges`: the edge of its last byte, and its code point."""
    edges, _ = _successors(keys, edges)
    leads = keys.labels[edges].astype(np.int32)
    sizes = np.array([1, 0, 2, 3, 4])[np.digitize(leads, (0x80, 0xC0, 0xE0, 0xF0))]
    found_edges, found_points = [], []
    for size, lowest, stop in (1, 0, 0x80), (2, 0x80, 0x800), (3, 0x800, 0x10000), (4, 0x10000, 0x110000):
        reached, points = edges[sizes == size], leads[sizes == size] & (0x7F if size == 1 else 0x7F >> size)
        for _ in range(size - 1):
            reached, origins = _successors(keys, reached)
            continues = keys.labels[reached] & 0xC0 == 0x80
            reached = reached[continues]
            points = points[origins[continues]] << 6 | keys.labels[reached] & 0x3F
        valid = (points >= lowest) & (points < stop) & (points >> 11 != 0xD800 >> 11)
        found_edges.append(reached[valid])
        found_points.append(points[valid])
    return np.concatenate(found_edges), np.concatenate(found_points)


def _successors(keys: Literals, edges: I32) -> tuple[I32, np.ndarray]:
    """The edges that follow `edges`, and for each the index of the one that it follows."""
    counts = keys.lasts[edges] - keys.firsts[edges]
    if counts.sum() > MAX_CHARSMAP_PREFIXES:
        raise LimitExceededError(
            f"The precompiled character map has over {MAX_CHARSMAP_PREFIXES:,} rules. Use one with fewer."
        )
    return runs(keys.firsts[edges], counts), np.repeat(np.arange(len(edges)), counts)
