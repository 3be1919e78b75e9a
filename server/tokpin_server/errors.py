"""The server's own errors, and the one table from any error to what the caller is told."""

import logging
from typing import NamedTuple

from grpc import StatusCode

from tokpin.v1 import wire
from tokpin_core import errors as engine
from tokpin_core.errors import EngineError
from tokpin_server.limits import MAX_ERROR_BYTES

_log = logging.getLogger("tokpin.server")


class OverloadedError(EngineError):
    """There is no room for this call just now."""

    reason = "OVERLOADED"

    def __init__(self, message: str, retry_after_ms: int = 50) -> None:
        super().__init__(message)
        self.retry_after_ms = retry_after_ms


class ShuttingDownError(EngineError):
    """The worker is stopping, and another should take the call."""

    reason = "SHUTTING_DOWN"
    retry_after_ms = 0


class StreamIncompleteError(EngineError):
    """A stream ended without its last message."""

    reason = "STREAM_INCOMPLETE"


class StreamIdleError(EngineError):
    """The caller stopped writing to a stream, or reading from it."""

    reason = "STREAM_IDLE"


class UnauthenticatedError(EngineError):
    """The call has no credentials that the server knows."""

    reason = "UNAUTHENTICATED"


class PermissionDeniedError(EngineError):
    """The caller may read, but not write."""

    reason = "PERMISSION_DENIED"


class ItemError(Exception):
    """An error that one item of a batch caused."""

    def __init__(self, index: int, error: EngineError) -> None:
        self.index, self.error = index, error


STATUS: dict[type[EngineError], StatusCode] = {
    engine.InvalidArgumentError: StatusCode.INVALID_ARGUMENT,
    engine.NotFoundError: StatusCode.NOT_FOUND,
    engine.PinMismatchError: StatusCode.FAILED_PRECONDITION,
    engine.UnsupportedError: StatusCode.FAILED_PRECONDITION,
    # Not RESOURCE_EXHAUSTED, which proxies and clients take as a reason to try again.
    engine.LimitExceededError: StatusCode.OUT_OF_RANGE,
    engine.CorruptArtifactError: StatusCode.DATA_LOSS,
    engine.UnavailableError: StatusCode.UNAVAILABLE,
    ShuttingDownError: StatusCode.UNAVAILABLE,
    OverloadedError: StatusCode.RESOURCE_EXHAUSTED,
    StreamIncompleteError: StatusCode.ABORTED,
    StreamIdleError: StatusCode.ABORTED,
    UnauthenticatedError: StatusCode.UNAUTHENTICATED,
    PermissionDeniedError: StatusCode.PERMISSION_DENIED,
    EngineError: StatusCode.INTERNAL,
}
"""A subclass has the status of its nearest base."""

STORE_RETRY_MS = 500


class Status(NamedTuple):
    """How a call failed, for any transport to send."""

    code: StatusCode
    reason: str
    message: str
    item: int | None = None
    retry_after_ms: int | None = None

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        pairs = (
            (wire.REASON_KEY, self.reason),
            (wire.INDEX_KEY, self.item),
            (wire.RETRY_AFTER_KEY, self.retry_after_ms),
        )
        return tuple((key, str(value)) for key, value in pairs if value is not None)


class CallError(Exception):
    """All that the service raises. The call has been counted and logged."""

    def __init__(self, status: Status) -> None:
        self.status = status


def status_of(error: Exception) -> Status:
    if isinstance(error, CallError):
        return error.status
    if isinstance(error, ItemError):
        return status_of(error.error)._replace(item=error.index)
    if not isinstance(error, EngineError):
        # Its text is for nobody: it may quote a request, or name the server's files.
        _log.error("A call failed unexpectedly.", exc_info=error)
        return Status(StatusCode.INTERNAL, "INTERNAL", "The server failed unexpectedly. Its log says where.")
    code = next(STATUS[kind] for kind in type(error).__mro__ if kind in STATUS)
    message = str(error).encode(errors="replace")[:MAX_ERROR_BYTES].decode(errors="ignore")
    retry = getattr(error, "retry_after_ms", STORE_RETRY_MS if code is StatusCode.UNAVAILABLE else None)
    return Status(code, error.reason, message, None, retry)
