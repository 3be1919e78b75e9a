"""What the engine raises. `reason` is stable: programs and the wire protocol rely on it.

A message says what was wrong, where, and what to do next. It never quotes the text being tokenized.
"""

from typing import ClassVar


class EngineError(Exception):
    """The base of every error that the engine raises on purpose."""

    reason: ClassVar[str] = "INTERNAL"


class InvalidArgumentError(EngineError, ValueError):
    """An option, a reference or a request has a value that makes no sense."""

    reason = "INVALID_ARGUMENT"


class InvalidTextError(InvalidArgumentError):
    """Bytes given as text are not UTF-8."""

    reason = "INVALID_TEXT"


class UnknownIdError(InvalidArgumentError):
    """An ID to decode is not in the vocabulary."""

    reason = "UNKNOWN_ID"


class BudgetTooSmallError(InvalidArgumentError):
    """Not even the smallest possible result fits in `max_tokens`."""

    reason = "BUDGET_TOO_SMALL"


class InvalidChatError(InvalidArgumentError):
    """A chat request is malformed, cannot be counted, or is rejected by the template."""

    reason = "INVALID_CHAT"


class UnsupportedModelError(InvalidArgumentError):
    """A model is unknown, has no public tokenizer, or uses another tokenizer."""

    reason = "UNSUPPORTED_MODEL"


class InvalidCorpusError(InvalidArgumentError):
    """A training corpus is empty or unreadable, or cannot give the vocabulary asked for."""

    reason = "INVALID_CORPUS"


class InvalidSourceError(InvalidArgumentError):
    """A tokenizer file is malformed, or is not a tokenizer file."""

    reason = "INVALID_SOURCE"


class UnsupportedError(EngineError):
    """A tokenizer has a component, or a format lacks a feature, that the job needs."""

    reason = "UNSUPPORTED"


class LimitExceededError(EngineError):
    """Input is past one of the documented limits."""

    reason = "LIMIT_EXCEEDED"


class NotFoundError(EngineError, LookupError):
    """No tokenizer has this name, version or path."""

    reason = "TOKENIZER_NOT_FOUND"


class PinMismatchError(EngineError):
    """No artifact has the pinned digest."""

    reason = "PIN_MISMATCH"


class CorruptArtifactError(EngineError):
    """A stored artifact fails its digest or its probes."""

    reason = "CORRUPT_ARTIFACT"


class UnavailableError(EngineError):
    """The store or a download cannot be reached or written just now."""

    reason = "UNAVAILABLE"
