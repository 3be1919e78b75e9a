"""The engine's limits. Each is set above what real tokenizers and texts need."""

MAX_ID = (1 << 21) - 3
"""IDs travel through the pipeline in 21 bits, and the top two values are reserved."""

MAX_RUN_BYTES = 32 << 20
"""The longest stretch of text with no final cut in it, such as one word, after normalization."""

MAX_PATTERN_CHARACTERS = 20_000
MAX_PATTERN_NESTING = 50
MAX_PATTERN_NODES = 2_000
MAX_PATTERN_CLASSES = 120
MAX_PATTERN_DRAFT_STATES = 600
MAX_PATTERN_STATES = 127
"""In either direction, so that the splitter's tables fit 16-bit offsets. o200k has 65."""
MAX_PATTERN_WORK = 8_000_000
"""For a whole chain of splits, in the steps of `pattern.work`."""
MAX_SPLITS = 16

MAX_OVERLAP_SHARE = 0.9
"""Of a chunk's budget. Beyond it, chunks would repeat the text more than ten times over."""
