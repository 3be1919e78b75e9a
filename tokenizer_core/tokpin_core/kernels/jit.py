"""The one place that decides how kernels are compiled and called.

`@kernel` marks a function that only other kernels call, and `@inline` one too small to be worth a call.
`@entry` marks one that Python calls, or that a `Closure` holds: its annotations are its signature, it compiles
on first use, it is cached on disk, and it runs without the GIL. No kernel allocates.
"""

import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numba
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tokpin_core.kernels.cache import Cache
from tokpin_core.kernels.memory import Struct, numba_type

P = ParamSpec("P")
R = TypeVar("R")

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_compile_lock = threading.RLock()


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
        self._dispatcher._cache = cache = Cache(self._function)
        with _compile_lock, cache.turn():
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
