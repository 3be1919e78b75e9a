"""The one place that decides how kernels are compiled, cached and called.

`@kernel` marks a function that only other kernels call, and `@inline` one too small to be worth a call.
`@entry` marks one that Python calls, or that a `Closure` holds: its annotations are its signature, it compiles
on first use, it is cached on disk, and it runs without the GIL. No kernel allocates.
"""

import contextlib
import functools
import hashlib
import inspect
import logging
import os
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numba
import platformdirs
from filelock import FileLock
from numba import types
from numba.core import caching, cgutils
from numba.extending import intrinsic

from tokpin_core.kernels.memory import Struct, numba_type

P = ParamSpec("P")
R = TypeVar("R")

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_KERNEL_IMPORT = re.compile(r"^from tokpin_core\.kernels\.(\w+) import", re.MULTILINE)
_compile_lock = threading.RLock()
_log = logging.getLogger("tokpin.kernels")


def _callee(function: Callable[P, R], **options: bool) -> Callable[P, R]:
    dispatcher = numba.njit(no_cpython_wrapper=True, **_OPTIONS, **options)(function)
    resolve = dispatcher.get_call_template
    # Numba would compile a function again for each constant that it is called with.
    dispatcher.get_call_template = lambda args, keywords: resolve(tuple(map(types.unliteral, args)), keywords)
    return cast(Callable[P, R], dispatcher)


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    return _callee(function)


def inline(function: Callable[P, R]) -> Callable[P, R]:
    return _callee(function, forceinline=True)


class entry(Generic[P, R]):
    nogil = True

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.compiled(*args, **kwargs)

    @functools.cached_property
    def compiled(self) -> Callable[P, R]:
        """The machine code's own wrapper. It takes positional arguments and trusts their types."""
        return cast(Callable[P, R], self._result.entry_point)

    def bind(self, tables: Struct) -> "Closure":
        """This function with `tables` as its first argument, for a kernel to `invoke`. It must return an int."""
        result = self._result
        return Closure(function=result.library.get_pointer_to_function(result.fndesc.mangled_name), tables=tables)

    @functools.cached_property
    def _result(self) -> Any:
        annotations = inspect.get_annotations(self._function)
        signature = numba_type(annotations.pop("return"))(*map(numba_type, annotations.values()))
        self._dispatcher = numba.njit(nogil=self.nogil, **_OPTIONS)(self._function)
        self._dispatcher._cache = cache = _Cache(self._function)
        with _compile_lock, contextlib.ExitStack() as stack:
            # Numba's cache has no lock. Where the folder is read-only, nobody writes and none is needed.
            with contextlib.suppress(OSError):
                cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
                stack.enter_context(FileLock(f"{cache.cache_path}.lock"))
            self._dispatcher.compile(signature)
        return self._dispatcher.overloads[signature.args]


class Closure(Struct):
    """A compiled function and its first argument. Each side of such a call compiles, and is cached, alone."""

    function: int
    tables: Struct


def _caller(if_it_raises: int | None) -> Any:
    @intrinsic
    def call(_: Any, function: Any, args: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            convention = context.call_conv
            callee = builder.inttoptr(values[0], convention.get_function_type(types.int64, args).as_pointer())
            unpacked = cgutils.unpack_tuple(builder, values[1])
            status, result = convention.call_function(builder, callee, types.int64, args, unpacked)
            if if_it_raises is not None:
                return builder.select(status.is_error, result.type(if_it_raises), result)
            with cgutils.if_unlikely(builder, status.is_error):
                convention.return_status_propagate(builder, status)
            return result

        return types.int64(function, args), emit

    return call


_invoke, _attempt = _caller(None), _caller(-1)


@inline
def invoke(closure: Closure, args: tuple[Any, ...]) -> int:
    return _invoke(closure.function, (closure.tables,) + args)  # noqa: RUF005


@inline
def attempt(closure: Closure, args: tuple[Any, ...]) -> int:
    """Like `invoke`, but an exception gives -1."""
    return _attempt(closure.function, (closure.tables,) + args)  # noqa: RUF005


def cache_folder() -> Path:
    """Where compiled kernels and tables are kept. It holds pickles, so it is private to the user."""
    return Path(os.environ.get("TOKPIN_CACHE") or platformdirs.user_cache_path("tokpin")) / "compiled"


@functools.cache
def _source_hash(path: Path) -> str:
    """Covers a file and the kernel modules that it imports: Numba alone would miss a change in a callee."""
    source = path.read_text("utf-8")
    imported = [_source_hash(Path(__file__).with_name(f"{name}.py")) for name in _KERNEL_IMPORT.findall(source)]
    return hashlib.sha256(repr((source, imported)).encode()).hexdigest()


class _Locator(caching._CacheLocator):
    """Names the folder by content, so a cache outlives new paths and file times, as in a container image."""

    def __init__(self, function: Any, path: str) -> None:
        self._py_file, self._line = path, function.__code__.co_firstlineno
        build = (_source_hash(Path(path)), numba.__version__, numba.config.BOUNDSCHECK)
        self._stamp = hashlib.sha256(repr(build).encode()).hexdigest()[:24]

    @classmethod
    def from_function(cls, function: Any, path: str) -> "_Locator":
        return cls(function, path)

    def get_cache_path(self) -> str:
        return str(cache_folder() / self._stamp)

    def get_source_stamp(self) -> str:
        return self._stamp

    def get_disambiguator(self) -> str:
        return str(self._line)


class _Cache(caching.FunctionCache):
    class _impl_class(caching.CompileResultCacheImpl):
        _locator_classes = (_Locator,)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own method first imports all of its library, which cached code does not need: 0.2 s and 30 MB.
        result = self._load_overload(signature, context)
        if result is None:
            _log.info("Compiling %s for this CPU. This happens once; later starts reuse it.", self._py_func.__name__)
        return result

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(OSError):  # a read-only or full disk costs only another compilation
            super().save_overload(signature, result)
