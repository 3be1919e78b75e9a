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

WINDOW_BYTES = 512 << 10
"""What a gRPC call may send before the server asks for it."""

MAX_DECODED_BYTES = 256 << 20
"""The text in one answer to Decode or Chunk. An ID can stand for far more than four bytes, and chunks can overlap."""

MAX_CHUNKS = 1 << 21
"""In one answer. Each takes about 5 µs to find, and 200 bytes in a Python caller."""

MAX_SPANS = 1 << 24
"""In one answer, and in a text whose tokens must all be placed at once. Placing one takes about 40 bytes."""

LARGE_BUDGET = 1 << 19
"""Truncate and Chunk place a few budgets' worth of tokens at a time. Above this, that can be more than MAX_SPANS."""

MAX_SAMPLED_BYTES = 8 << 20
"""In one text, which is sampled in one slice."""

MAX_JSON_BODY_VALUES = 1 << 21
"""In an HTTP body or a chat. Once parsed, a number or a list takes ten times the room of its text, or more."""

MAX_ERROR_BYTES = 2000
"""Escaped for the wire, a message can triple, and clients drop statuses over 8 KB."""

MAX_PRELOADED = 8
"""How many of the store's tokenizers are loaded at the start, when none is named."""
