"""Deadlines, the errors of failed calls, and when to try again.

gRPC's own retries stop after five attempts, skip large requests and stay on one channel, so the SDK has its own.
"""

import random
import time
from typing import Any

from tokpin._channels import Connection, Pool
from tokpin.errors import InvalidArgumentError, TokpinError, error_for
from tokpin.v1 import wire

DEFAULT_TIMEOUT = 30.0
FIRST_CONTACT_SECONDS = 3.0
"""How long to keep trying an address that has never answered. It is more often wrong than slow."""
_FIRST_BACKOFF = 0.02
_MAX_BACKOFF = 0.5


def checked_timeout(timeout: float | None) -> float | None:
    if timeout is not None and not 0 < timeout < 1e9:
        raise InvalidArgumentError(f"a timeout is a number of seconds above 0, or None; not {timeout}")
    return timeout


def deadline_after(timeout: float | None) -> float | None:
    return None if timeout is None else time.monotonic() + timeout


def time_left(deadline: float | None) -> float | None:
    return None if deadline is None else max(deadline - time.monotonic(), 0.0)


def failure(pool: Pool, status: Any) -> TokpinError:
    """The error for a `grpc.RpcError`."""
    pool.check_open()
    trailers = dict(tuple(status.trailing_metadata() or ()))
    reason, code, message = trailers.get(wire.REASON_KEY, ""), status.code().name, status.details() or ""
    if reason:
        pool.reached = True
    elif code == "DEADLINE_EXCEEDED":
        message = f"{', '.join(pool.addresses)} did not answer in time; check its load, or raise the timeout"
    else:
        message = f"the call to {', '.join(pool.addresses)} failed ({message}); check the address, TLS and the server"
        # These are what a connection that breaks in the middle of a call can look like.
        code = "UNAVAILABLE" if code in ("INTERNAL", "UNKNOWN") and pool.reached else code
    error = error_for(reason, code, message)
    if trailers.get(wire.INDEX_KEY, "").isdecimal():
        error.index = int(trailers[wire.INDEX_KEY])
    if trailers.get(wire.RETRY_AFTER_KEY, "").isdecimal():
        error.retry_after = int(trailers[wire.RETRY_AFTER_KEY]) / 1000
    return error


class Attempts:
    """The attempts at one call. Each takes the next connection, and so perhaps another worker or replica."""

    def __init__(self, pool: Pool, deadline: float | None) -> None:
        self._pool = pool
        self._deadline = deadline
        self._started = time.monotonic()
        self._turn = pool.turn()
        self._failures = 0
        self._backoff = _FIRST_BACKOFF

    def connection(self) -> Connection:
        return self._pool.connection(self._turn + self._failures)

    def wait_after(self, error: TokpinError) -> float:
        """The seconds to wait before the next attempt. Raises `error` if there should be none."""
        if not error.transient:
            raise error
        self._failures += 1
        if error.retry_after is None and self._failures < len(self._pool):
            return 0.0
        # The jitter keeps the callers that were refused together from coming back together.
        wait = (error.retry_after or 0.0) + random.uniform(0, self._backoff)
        self._backoff = min(2 * self._backoff, _MAX_BACKOFF)
        then = time.monotonic() + wait
        if self._deadline is not None and then + _FIRST_BACKOFF >= self._deadline:
            raise error
        if not self._pool.reached and then - self._started > FIRST_CONTACT_SECONDS:
            raise error
        return wait
