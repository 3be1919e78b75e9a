"""What the sync and the async shells have in common."""

import copy
import os
from collections.abc import Sequence
from typing import Any, Self

from tokpin import lockfile
from tokpin._channels import Pool, Tls
from tokpin._retry import DEFAULT_TIMEOUT, checked_timeout
from tokpin._steps import Pin
from tokpin.results import TokenizerInfo


class BaseClient:
    _api: Any

    def __init__(
        self,
        address: str | Sequence[str] = "127.0.0.1:50051",
        *,
        lock: str | os.PathLike[str] | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        token: str | None = None,
        tls: Tls | bool | None = None,
    ) -> None:
        """Connects at the first call.

        Args:
            address: HOST:PORT, or several for replicas, in a list or with commas between them.
            lock: a lock file. With one, every tokenizer opens at its locked digest or not at all.
            timeout: the seconds that one call may take, retries included.
            token: a bearer token.
            tls: True to trust the public authorities, or a `Tls`. A token goes to another host
                unencrypted only if this is False.
        """
        self._pins = None if lock is None else lockfile.read(lock)
        self._timeout = checked_timeout(timeout)
        self._pool = Pool(self._api, address, token, tls)
        self._set_up()

    def _set_up(self) -> None:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {','.join(self._pool.addresses)}>"


class BaseTokenizer:
    def __init__(self, info: TokenizerInfo, timeout: float | None) -> None:
        self.info = info
        self._pin = Pin(info.pin, info.digest)
        self._timeout = timeout

    @property
    def digest(self) -> str:
        """What this handle is pinned to. Every answer is checked against it."""
        return self._pin.digest

    @property
    def vocab_size(self) -> int:
        return self.info.vocab_size

    def with_timeout(self, timeout: float | None) -> Self:
        """The same tokenizer with another timeout. It costs no call."""
        other = copy.copy(self)
        other._timeout = checked_timeout(timeout)
        return other

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._pin.reference}>"
