"""Unicode's extended grapheme clusters (UAX #29) as an automaton.

Flags are not paired: a regional indicator is too long to be part of a grapheme that Precompiled treats whole.
"""

import itertools

import numpy as np

from tokpin_core.kernels.clusters import Clusters
from tokpin_core.kernels.memory import I32
from tokpin_core.normalizers import tables
from tokpin_core.normalizers.mappings import NO_POINTS, dense, points_of

_EXTENDING = ("extend", "non_joiner", "linker", "joiner", "spacing")
_HANGUL_FOLLOWERS = {
    "leading": ("leading", "vowel", "open_syllable", "closed_syllable"),
    "vowel": ("vowel", "trailing"),
    "open_syllable": ("vowel", "trailing"),
    "trailing": ("trailing",),
    "closed_syllable": ("trailing",),
}
_JOINING = (*_EXTENDING, "return", "prepend", "leading", "vowel", "trailing")
"""Each grapheme of several characters has one of these first or second."""

# A state is the class of the last character, or one of these names for how far an emoji sequence or an Indic
# conjunct has come.
_SEQUENCES = {
    **dict.fromkeys(itertools.product(("picture", "picture+"), ("extend", "non_joiner", "linker")), "picture+"),
    **dict.fromkeys(itertools.product(("picture", "picture+"), ("joiner",)), "picture+joiner"),
    **dict.fromkeys(itertools.product(("consonant", "consonant+"), ("extend", "joiner")), "consonant+"),
    **dict.fromkeys(itertools.product(("consonant", "consonant+"), ("linker",)), "consonant+linker"),
    **dict.fromkeys(itertools.product(("consonant+linker",), ("extend", "joiner", "linker")), "consonant+linker"),
    ("picture+joiner", "picture"): "picture",
    ("consonant+linker", "consonant"): "consonant",
    ("return", "line_feed"): "control",
}


def _step(state: str, kind: str) -> str:
    if (state, kind) in _SEQUENCES:
        return _SEQUENCES[state, kind]
    if state == "start":
        return kind
    if {state, kind} & {"control", "return", "line_feed"}:
        return "start"
    return kind if state == "prepend" or kind in _EXTENDING or kind in _HANGUL_FOLLOWERS.get(state, ()) else "start"


def grapheme_clusters() -> tuple[Clusters, I32]:
    """The automaton, and the characters near which it is needed."""
    members = {
        "other": NO_POINTS,
        **tables.grapheme_classes(),
        "open_syllable": tables.SYLLABLES[tables.IS_OPEN],
        "closed_syllable": tables.SYLLABLES[~tables.IS_OPEN],
        "joiner": points_of("\u200d"),
        "return": points_of("\r"),
        "line_feed": points_of("\n"),
    }
    states = list(dict.fromkeys(["start", *members, *_SEQUENCES.values()]))
    steps = np.array([states.index(_step(state, kind)) for state in states for kind in members], np.uint8)
    classes = dense(np.concatenate(list(members.values())), 0, np.uint8)
    for number, points in enumerate(members.values()):
        classes[points] = number
    joining = np.concatenate([members[kind] for kind in _JOINING])
    return Clusters(classes=classes, steps=steps, class_count=len(members)), joining
