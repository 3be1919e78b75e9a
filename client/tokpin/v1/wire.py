"""The parts of the wire contract that the stubs do not hold, for the SDK and the server alike."""

import sys
from typing import Any

from tokpin.v1.tokenizer_pb2 import Offsets, TokenIds

SERVICE = "tokpin.v1.TokenizerService"

REASON_KEY = "tokpin-reason"
INDEX_KEY = "tokpin-index"
RETRY_AFTER_KEY = "grpc-retry-pushback-ms"

MAX_MESSAGE_BYTES = 64 << 20
"""The largest request that a server takes. Answers have no limit of their own."""

MAX_BATCH_ITEMS = 65_536

if sys.byteorder != "little":
    raise ImportError("tokpin copies IDs to and from the wire as they are, which needs a little-endian machine")


def pack(target: TokenIds | Offsets, values: Any) -> None:
    """Appends a contiguous buffer of uint32 (an `array`, a NumPy array or raw bytes) to `target`, as one copy."""
    view = memoryview(values)
    header = bytearray(b"\x0a")  # Field 1, with a length.
    size = view.nbytes
    while size > 0x7F:
        header.append(size & 0x7F | 0x80)
        size >>= 7
    header.append(size)
    target.MergeFromString(b"".join((header, view)))


def unpack(source: TokenIds | Offsets) -> memoryview:
    """The bytes of the uint32 values in `source`, for `array.frombytes` or `numpy.frombuffer`."""
    source.DiscardUnknownFields()
    data = source.SerializeToString()
    start = 1
    while start < len(data) and data[start] > 0x7F:
        start += 1
    return memoryview(data)[start + 1 :]
