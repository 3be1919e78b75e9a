"""The server's own limits. Those that the SDK must know too are in `tokpin.v1.wire`."""

INLINE_BYTES = 32 << 10
"""Work on no more than this is done on the event loop, where it costs less than a hand-over to a thread."""

SLICE_BYTES = 512 << 10
"""Larger work is done this much at a time, so that calls take turns and a cancelled one stops."""

LARGE_BYTES = 2 << 20
"""Larger requests have threads and a budget of their own, so that smaller ones never wait behind them."""

MAX_OPEN_STREAMS = 4096
"""In one worker."""

MAX_CALLS_A_CONNECTION = 512
"""Further calls wait in the client."""

MAX_DECODED_BYTES = 256 << 20
"""The text in one answer to Decode. An ID can stand for far more than its own four bytes."""

MAX_ERROR_BYTES = 2000
"""Escaped for the wire, a message can triple, and clients drop statuses over 8 KB."""

MAX_PRELOADED = 8
"""How many of the store's tokenizers are loaded at the start, when none is named."""
