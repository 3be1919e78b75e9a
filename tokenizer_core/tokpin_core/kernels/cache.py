"""Keeps compiled kernels on disk, in place of Numba's own cache.

A file is a SHA-256 and the pickle that it covers. It holds machine code, in which one flipped bit could give a wrong
ID, so a file that fails its checksum counts as missing. That also makes a half-written one harmless.
"""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numba
import platformdirs
from filelock import FileLock
from numba.core import caching, compiler, serialize

_KERNEL_IMPORT = re.compile(r"^from tokpin_core\.kernels\.(\w+) import", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_log = logging.getLogger("tokpin.kernels")


class Cache(caching.NullCache):
    """For one function with one signature. Names come from content, so they outlive new paths and file times."""

    def __init__(self, function: Any) -> None:
        code = function.__code__
        self._name = function.__name__
        self._build = (
            _source_hash(Path(code.co_filename)),
            code.co_firstlineno,
            sys.implementation.cache_tag,
            numba.__version__,
            numba.config.BOUNDSCHECK,
        )
        # It holds pickles, so it is private to the user.
        self._folder = Path(os.environ.get("TOKPIN_CACHE") or platformdirs.user_cache_path("tokpin")) / "compiled"

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """Lets one of several processes compile while the others wait. In a read-only folder, none waits."""
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                stack.enter_context(FileLock(self._folder / f"{self._name}.lock"))
            yield

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own method first imports all of its library, which cached code does not need: 0.2 s and 30 MB.
        with contextlib.suppress(OSError):
            data = self._path(context.codegen()).read_bytes()
            checksum, payload = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
            if hashlib.sha256(payload).digest() == checksum:
                return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        _log.info("Compiling %s for this CPU. This happens once; later starts reuse it.", self._name)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold only in this process
            return
        payload = serialize.dumps(result._reduce())
        with contextlib.suppress(OSError):  # a read-only or full disk costs only another compilation
            self._path(result.codegen).write_bytes(hashlib.sha256(payload).digest() + payload)

    def _path(self, codegen: Any) -> Path:
        stamp = hashlib.sha256(repr((self._build, codegen.magic_tuple())).encode()).hexdigest()
        return self._folder / f"{self._name}-{stamp[:24]}.kernel"


@functools.cache
def _source_hash(path: Path) -> str:
    """Covers a file and the kernel modules that it imports: Numba alone would miss a change in a callee."""
    source = path.read_text("utf-8")
    imported = [_source_hash(Path(__file__).with_name(f"{name}.py")) for name in _KERNEL_IMPORT.findall(source)]
    return hashlib.sha256(repr((source, imported)).encode()).hexdigest()
