"""The engine's limits. Each is set above what real tokenizers and texts need."""

MAX_ID = (1 << 21) - 3
"""IDs travel through the pipeline in 21 bits, and the top two values are reserved."""

MAX_RUN_BYTES = 32 << 20
"""The longest stretch of text with no final cut in it, such as one word."""

MAX_PATTERN_CHARACTERS = 20_000
MAX_PATTERN_NESTING = 50
MAX_PATTERN_NODES = 2_000
MAX_PATTERN_CLASSES = 120
MAX_PATTERN_STATES = 600
MAX_SPLITS = 16
