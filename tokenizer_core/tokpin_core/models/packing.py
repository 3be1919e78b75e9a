"""Lays tokens out for kernels."""

from collections.abc import Sequence

import numpy as np

from tokpin_core.kernels.memory import I32, U8
from tokpin_core.kernels.text import PADDING


def end_to_end(tokens: Sequence[bytes]) -> tuple[U8, I32]:
    """Padded text, and bounds such that token k is `text[bounds[k]:bounds[k + 1]]`."""
    bounds = np.zeros(len(tokens) + 1, np.int32)
    np.cumsum(np.fromiter(map(len, tokens), np.int32, len(tokens)), out=bounds[1:])
    return np.frombuffer(b"".join(tokens) + bytes(PADDING), np.uint8), bounds
