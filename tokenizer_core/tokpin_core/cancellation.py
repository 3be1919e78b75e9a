"""Lets a caller give up long work that another thread is doing, where that work cannot be cut into steps."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_is_cancelled: ContextVar[Callable[[], bool]] = ContextVar("is_cancelled", default=lambda: False)


def run(work: Callable[[], T], is_cancelled: Callable[[], bool]) -> T:
    """Raises `CancelledError` from the first `check` in `work` that finds `is_cancelled` true."""
    before = _is_cancelled.set(is_cancelled)
    try:
        return work()
    finally:
        _is_cancelled.reset(before)


def check() -> None:
    if _is_cancelled.get()():
        raise CancelledError
