"""Builds the trie that WordPiece and Unigram walk."""

from collections.abc import Sequence

import numpy as np

from tokpin_core.errors import LimitExceededError, UnsupportedError
from tokpin_core.kernels.memory import I64
from tokpin_core.kernels.trie import MARGIN, Builder, fill

MAX_PIECE_BYTES = 1023
"""The longest WordPiece or Unigram token. It bounds the work for each byte of text."""


def build_trie(vocabulary: Sequence[bytes]) -> I64:
    sizes = np.fromiter(map(len, vocabulary), np.int64, len(vocabulary))
    text = b"".join(vocabulary)
    _check(vocabulary, sizes)
    slots = len(text) + 2 * MARGIN
    while True:
        builder = Builder(
            text=np.frombuffer(text, np.uint8),
            bounds=np.concatenate(([0], np.cumsum(sizes))),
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


def _check(vocabulary: Sequence[bytes], sizes: I64) -> None:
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
