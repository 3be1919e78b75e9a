"""What the SDK raises. Classes and reasons have the same names as in the engine."""

from typing import ClassVar

_BY_REASON: dict[str, type["TokpinError"]] = {}


class TokpinError(Exception):
    """The base of every error that the SDK raises on purpose."""

    reason: str = "INTERNAL"
    """A stable name for programs."""
    index: int | None = None
    """Where one item of a batch is at fault, its position in the caller's batch."""
    retry_after: float | None = None
    """The seconds that the server asked the caller to wait."""
    transient: ClassVar[bool] = False
    """Whether the same call may succeed later. The SDK has retried it already, where that is safe."""

    def __init_subclass__(cls) -> None:
        _BY_REASON.setdefault(cls.reason, cls)

    def __str__(self) -> str:
        return super().__str__() if self.index is None else f"item {self.index}: {super().__str__()}"


class InvalidArgumentError(TokpinError, ValueError):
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
    """A training corpus is empty, or cannot give the vocabulary asked for."""

    reason = "INVALID_CORPUS"


class InvalidSourceError(InvalidArgumentError):
    """An uploaded file is malformed, or is not a tokenizer file."""

    reason = "INVALID_SOURCE"


class UnsupportedError(TokpinError):
    """The tokenizer or the server lacks a feature that the job needs."""

    reason = "UNSUPPORTED"


class LimitExceededError(TokpinError):
    """Input is past one of the documented limits."""

    reason = "LIMIT_EXCEEDED"


class NotFoundError(TokpinError, LookupError):
    """No tokenizer has this name or version."""

    reason = "TOKENIZER_NOT_FOUND"


class PinMismatchError(TokpinError):
    """The server lacks the pinned digest, or answered with another."""

    reason = "PIN_MISMATCH"


class LockError(TokpinError):
    """The lock file is missing or malformed, lacks a tokenizer, or disagrees with a pin in code."""

    reason = "INVALID_LOCK"


class CorruptArtifactError(TokpinError):
    """A stored artifact fails its digest or its probes."""

    reason = "CORRUPT_ARTIFACT"


class UnauthenticatedError(TokpinError):
    """The token is missing or wrong."""

    reason = "UNAUTHENTICATED"


class PermissionDeniedError(TokpinError):
    """The call needs the admin token."""

    reason = "PERMISSION_DENIED"


class DeadlineExceededError(TokpinError, TimeoutError):
    """The timeout passed before the answer came."""

    reason = "DEADLINE_EXCEEDED"


class UnavailableError(TokpinError):
    """The server or its store cannot be reached just now."""

    reason = "UNAVAILABLE"
    transient = True


class OverloadedError(UnavailableError):
    """The server is shedding load."""

    reason = "OVERLOADED"


class StreamError(TokpinError):
    """A stream ended before its last message, so its result is incomplete."""

    reason = "STREAM_INCOMPLETE"


# Other names for the same errors: further reasons, and the status codes that gRPC or a proxy sends with no reason.
_BY_REASON |= {
    "SHUTTING_DOWN": UnavailableError,
    "STREAM_IDLE": StreamError,
    "ABORTED": StreamError,
    "CANCELLED": UnavailableError,
    "FAILED_PRECONDITION": UnsupportedError,
    "NOT_FOUND": NotFoundError,
    "OUT_OF_RANGE": LimitExceededError,
    "RESOURCE_EXHAUSTED": LimitExceededError,
    "UNIMPLEMENTED": UnsupportedError,
}


def error_for(reason: str, code: str, message: str) -> TokpinError:
    """The error for a failed call. A reason that is newer than this SDK is kept, on the class of its status code."""
    error = (_BY_REASON.get(reason) or _BY_REASON.get(code, TokpinError))(message)
    error.reason = reason or error.reason
    return error
