"""The limits on chat requests and templates. Each is set above what real ones need."""

MAX_MESSAGES = 100_000

MAX_SCHEMA_NESTING = 64
MAX_SCHEMA_NODES = 50_000
MAX_SCHEMA_CHARACTERS = 8_000_000
"""In all the tools of a request, with each `$ref` written out."""

MAX_TEMPLATE_CHARACTERS = 200_000

MAX_RENDERERS = 4
"""How many templates one process renders at a time."""

MAX_ERROR_CHARACTERS = 500
"""How much of a template's own error message reaches the caller."""


def render_seconds(request_bytes: int, messages: int) -> float:
    """Processor time for one rendering. Some real templates scan the whole conversation for each message."""
    return min(0.75 + 0.2e-6 * request_bytes + 5e-6 * messages**2, 30.0)


def render_memory_bytes(request_bytes: int) -> int:
    return (256 << 20) + 32 * request_bytes


def prompt_bytes(request_bytes: int) -> int:
    return (4 << 20) + 8 * request_bytes
