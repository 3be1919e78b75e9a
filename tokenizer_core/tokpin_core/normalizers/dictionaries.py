"""Compiles the steps that replace strings: a literal Replace, Precompiled and SentencePiece's character map."""

from collections.abc import Iterable

import numpy as np

from tokpin_core.kernels.jit import Closure
from tokpin_core.kernels.literals import build_literals
from tokpin_core.kernels.memory import I32
from tokpin_core.kernels.resolvers import (
    TERMINATOR,
    ByGrapheme,
    Dictionary,
    LongestMatch,
    resolve_grapheme,
    resolve_longest,
)
from tokpin_core.kernels.rewrite import Rewriter, rewrite
from tokpin_core.normalizers.charsmap import Charsmap
from tokpin_core.normalizers.graphemes import grapheme_clusters
from tokpin_core.normalizers.mappings import IDENTITY, NO_POINTS, Mapping, padded, points_of


def table_stage(mapping: Mapping, joining: I32 = NO_POINTS, *resolver: Closure) -> Closure:
    return rewrite.bind(Rewriter(table=mapping.table(joining), resolvers=resolver))


def literal_stage(old: str, new: str) -> Closure:
    dictionary = Dictionary(keys=build_literals([old.encode()]), pool=padded(new.encode() + bytes([TERMINATOR])))
    rules = LongestMatch(protected=build_literals([]), dictionary=dictionary)
    return table_stage(IDENTITY, points_of(old[0]), resolve_longest.bind(rules))


def grapheme_stage(charsmap: Charsmap) -> Closure:
    graphemes, joining = grapheme_clusters()
    rules = ByGrapheme(graphemes=graphemes, dictionary=charsmap.dictionary, singles=charsmap.singles.table())
    return table_stage(charsmap.singles, joining, resolve_grapheme.bind(rules))


def longest_match_stage(charsmap: Charsmap, protected: Iterable[str]) -> Closure:
    pieces = [piece for piece in protected if piece]
    joining = np.concatenate((charsmap.seconds, points_of("".join(piece[0] for piece in pieces))))
    rules = LongestMatch(protected=build_literals([piece.encode() for piece in pieces]), dictionary=charsmap.dictionary)
    return table_stage(charsmap.singles, joining, resolve_longest.bind(rules))
