"""Cuts between letters, punctuation and digits, for a model that has no pre-tokenizer to make them.

SentencePiece trains no token that mixes scripts. So "size);" can be looked up as two words that recur, and not
merged as one that does not. The classes are read from the vocabulary, so the cuts hold for any model.
"""

import string
from collections.abc import Sequence

import numpy as np

from tokpin_core.kernels.memory import I64
from tokpin_core.spec import Split
from tokpin_core.unicode.classes import CODE_POINTS

_SEEDS = (string.ascii_letters, string.punctuation, string.digits)
_SPACES = (ord(" "), ord("▁"))  # tokens join these to every script, so no cut is made beside them
_LARGEST_CLASS = 500  # keeps each pattern within the limit on its length


def cuts_between_scripts(vocabulary: Sequence[bytes]) -> tuple[Split, ...]:
    """Splits at the edge of each class of characters that no token joins to a character outside it."""
    points = np.frombuffer(b" ".join(vocabulary).decode().encode("utf-32-le"), np.uint32).astype(np.int64)
    solid = ~np.isin(points, _SPACES)
    lefts, rights = np.divmod(np.unique((points[:-1] * CODE_POINTS + points[1:])[solid[:-1] & solid[1:]]), CODE_POINTS)
    classes = dict.fromkeys(_reached_from(seed, lefts, rights) for seed in _SEEDS)
    return tuple(_at_edges(members) for members in classes if len(members) <= _LARGEST_CLASS)


def _reached_from(seed: str, lefts: I64, rights: I64) -> tuple[int, ...]:
    """The characters that tokens link to the seed's, or else more than _LARGEST_CLASS of them."""
    members = set(map(ord, seed))
    inside = np.zeros(CODE_POINTS, np.bool_)
    while len(members) <= _LARGEST_CLASS:
        inside[list(members)] = True
        crossing = inside[lefts] != inside[rights]
        if not crossing.any():
            break
        members.update(lefts[crossing].tolist(), rights[crossing].tolist())
    return tuple(sorted(members))


def _at_edges(members: tuple[int, ...]) -> Split:
    inside, spaces = ("".join(rf"\x{{{point:X}}}" for point in points) for points in (members, _SPACES))
    return Split(f"(?<=[{inside}])(?=[^{inside}{spaces}])|(?<=[^{inside}{spaces}])(?=[{inside}])")
