"""Finds the cuts inside words that change no ID, so that words are short enough to recur."""

from collections.abc import Iterable, Sequence

import numpy as np

from tokpin_core.kernels.joints import TABLE_BITS, add_joints
from tokpin_core.kernels.memory import I64, U8
from tokpin_core.spec import Split

_CONTINUATIONS = np.arange(0x80, 0xC0)
_LEADS = np.arange(0xE0, 0xF0)
_LEAD_BYTES = [bytes([lead]) for lead in _LEADS]


def joints_between(pairs: Iterable[tuple[bytes, bytes]]) -> U8:
    """The table of `kernels.joints`, given every (left, right) that a token can be made by joining."""
    whole, partial = [], set()
    for left, right in pairs:
        if not (right and 0xE0 <= right[0] < 0xF0):
            continue
        tail, head = left[-3:], right[:3]
        if len(tail) == 3 and 0xE0 <= tail[0] < 0xF0:
            if len(head) == 3:
                whole.append(int.from_bytes(tail + head, "little"))
            else:
                partial.add((tail, head) if len(head) == 2 else (tail[-1:], head))
        elif 0 < len(tail) < 3 and all(0x80 <= byte < 0xC0 for byte in tail):
            partial.add((tail[-1:], head))
    joints = np.zeros(1 << TABLE_BITS - 3, np.uint8)
    add_joints(joints, np.array(whole, np.int64))
    for tail, head in partial:
        add_joints(joints, _completions(tail + head, 3 - len(head)))
    return joints


def inner_pairs(tokens: Iterable[bytes]) -> Iterable[tuple[bytes, bytes]]:
    """Each way to cut a token before a three-byte character: for models that match tokens whole."""
    for token in tokens:
        if not token.isascii():
            yield from ((token[:at], token[at:]) for at in range(1, len(token)) if 0xE0 <= token[at] < 0xF0)


def edge_pairs(tokens: Iterable[bytes]) -> Iterable[tuple[bytes, bytes]]:
    """Pairs that keep these tokens from being cut out of a longer word and then taken for whole words."""
    for token in tokens:
        yield from ((bytes([byte]), token) for byte in _CONTINUATIONS if token[:1] in _LEAD_BYTES)
        if token[-3:-2] in _LEAD_BYTES:
            yield from ((token, lead) for lead in _LEAD_BYTES)


def _completions(start: bytes, missing: int) -> I64:
    keys = np.array([int.from_bytes(start, "little")], np.int64)
    for position in range(len(start), len(start) + missing):
        keys = (keys[:, None] | _CONTINUATIONS << 8 * position).ravel()
    return keys


def cuts_before_spaces(vocabulary: Sequence[bytes]) -> tuple[Split, ...]:
    """A split before each run of spaces or "▁", except after a character that some token has before one.

    A space that has no token of its own could fuse with an unknown character before it, so it gets no cut.
    """
    marks = [mark for mark in " ▁" if mark.encode() in vocabulary]
    if not marks:
        return ()
    joined = set()
    for mark in marks:
        needle = mark.encode()
        for token in vocabulary:
            if token.find(needle, 1) > 0:
                text = token.decode(errors="replace")
                joined |= {text[at - 1] for at in range(1, len(text)) if text[at] == mark}
    if "\ufffd" in joined:
        return ()
    excluded = "".join(rf"\x{{{ord(character):X}}}" for character in sorted(joined.union(marks)))
    return (Split(f"(?<=[^{excluded}])(?=[{''.join(marks)}])"),)
