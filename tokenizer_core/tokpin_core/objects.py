"""A store's place, a local folder or an S3 prefix, as a few atomic operations on named objects."""

import contextlib
import os
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import LocalStore, S3Store

from tokpin_core.errors import InvalidArgumentError, UnavailableError

RETRY_SECONDS = 5
"""Short, so that callers learn of an outage well within their own deadlines."""


class Objects:
    def __init__(self, location: str) -> None:
        self.location = location
        self._backend: LocalStore | S3Store | None = None
        self._folder: Path | None = None
        if location.startswith("file://"):
            self._folder = Path(url2pathname(urlsplit(location).path))
        elif "://" not in location:
            self._folder = Path(location).expanduser().absolute()
        elif not location.startswith("s3://"):
            raise InvalidArgumentError("A store is a folder or s3://BUCKET/PREFIX. Check --store or TOKPIN_STORE.")

    def read(self, key: str) -> bytes | None:
        with self._failures("read"), contextlib.suppress(FileNotFoundError):
            return self._open().get(key).bytes().to_bytes()
        return None

    def keys(self, prefix: str) -> list[str]:
        with self._failures("read"):
            if self._folder is not None and not self._folder.exists():
                return []  # reading creates nothing, so it works on a read-only file system
            return [meta["path"] for meta in self._open().list(prefix).collect()]

    def create(self, key: str, data: bytes) -> bool:
        """Writes a new object whole, or returns False if the key is taken. One of any racing writers wins."""
        with self._failures("write to"), contextlib.suppress(AlreadyExistsError):
            self._write(key, data, replace=False)
            return True
        return False

    def replace(self, key: str, data: bytes) -> None:
        with self._failures("write to"):
            self._write(key, data, replace=True)

    def _write(self, key: str, data: bytes, *, replace: bool) -> None:
        if self._folder is not None:
            self._folder.mkdir(parents=True, exist_ok=True)
        self._open().put(key, data, mode="overwrite" if replace else "create", use_multipart=False)
        if self._folder is not None and os.name == "posix":
            # obstore leaves the file in the page cache, where a power cut would lose a version already reported.
            for path in (Path(key), *Path(key).parents):
                _sync(self._folder / path)

    def _open(self) -> LocalStore | S3Store:
        if self._backend is None and self._folder is not None:
            self._backend = LocalStore(self._folder.resolve(strict=True))
        elif self._backend is None:
            self._backend = S3Store.from_url(
                self.location, retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=RETRY_SECONDS)}
            )
        return self._backend

    @contextlib.contextmanager
    def _failures(self, action: str) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise UnavailableError(
                f"Cannot {action} the store at {self.location}: {cause:.400}. Stored versions are unharmed. "
                "Check its address, permissions and free space, and try again."
            ) from error


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
