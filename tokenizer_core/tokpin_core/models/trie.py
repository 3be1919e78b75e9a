"""Builds the trie that WordPiece and Unigram walk."""

from collections.abc import Sequence

import numpy as np

from tokpin_core.errors import LimitExceededError, UnsupportedError
from tokpin_core.kernels.memory import I32, I64
from tokpin_core.kernels.trie import MARGIN, Builder, fill
from tokpin_core.models.packing import end_to_end

MAX_PIECE_BYTES = 1023
"""The longest WordPiece or Unigram token. It bounds the work for each byte of text."""


def build_trie(vocabulary: Sequence[bytes]) -> I64:
    text, bounds = end_to_end(vocabulary)
    _check(vocabulary, np.diff(bounds))
    slots = len(text) + 2 * MARGIN
    while True:
        builder = Builder(
            text=text,
            bounds=bounds,
            following=np.empty(len(vocabulary), np.int32),
            nodes=np.zeros(slots, np.int64),
            slot_taken=np.zeros(slots, np.uint8),
            base_taken=np.zeros(slots, np.uint8),
            lists=np.full(256, -1, np.int32),
            bytes_seen=np.empty(256, np.uint8),
            stack=np.empty(3 * (len(vocabulary) + 1), np.int64),
        )
        used = fill(builder)
        if used >= 0:
            return builder.nodes[:used].copy()
        slots *= 2


def _check(vocabulary: Sequence[bytes], sizes: I32) -> None:
    if sizes.max(initial=0) > MAX_PIECE_BYTES:
        raise LimitExceededError(
            f"Token {sizes.argmax()} has {sizes.max():,} bytes. WordPiece and Unigram take up to {MAX_PIECE_BYTES:,}; "
            "make a longer one an added token."
        )
    try:
        b" ".join(vocabulary).decode()
    except UnicodeDecodeError as error:
        index = np.searchsorted(np.cumsum(sizes + 1), error.start, side="right")
        raise UnsupportedError(f"Token {index} is not UTF-8. WordPiece and Unigram match whole characters.") from None
