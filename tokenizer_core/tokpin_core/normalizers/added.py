"""Compiles added tokens for the stage that matches them."""

from collections.abc import Sequence

import numpy as np

from tokpin_core.kernels.added import CONTROL, LSTRIP, RSTRIP, SINGLE_WORD, AddedTokens
from tokpin_core.kernels.literals import build_literals
from tokpin_core.kernels.sieve import sieve_for
from tokpin_core.normalizers import tables
from tokpin_core.spec import AddedToken


def compile_added(tokens: Sequence[AddedToken], *, parse_special: bool) -> AddedTokens:
    """Tables that match each token by its content. Without `parse_special`, control tokens need leave to match."""
    contents = [token.content.encode() for token in tokens]
    flags = np.array([_flags(token, parse_special) for token in tokens], np.uint8)
    used, nothing = np.bitwise_or.reduce(flags), np.empty(0, np.uint8)
    return AddedTokens(
        literals=build_literals(contents),
        sieve=sieve_for(contents),
        ids=np.array([token.id for token in tokens], np.int32),
        flags=flags,
        spaces=tables.white_space() if used & (LSTRIP | RSTRIP) else nothing,
        held_spaces=tables.white_space() if used & LSTRIP else nothing,
        word_characters=tables.word_characters() if used & SINGLE_WORD else nothing,
    )


def _flags(token: AddedToken, parse_special: bool) -> int:
    guarded = token.control and not parse_special
    return LSTRIP * token.lstrip | RSTRIP * token.rstrip | SINGLE_WORD * token.single_word | CONTROL * guarded
