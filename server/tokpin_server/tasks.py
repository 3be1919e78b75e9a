"""Steps of a call that may outlast it."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")


def uncancelled(step: Awaitable[T]) -> "asyncio.Future[T]":
    """For grpc.aio's reads and writes: one that is cancelled is never freed, and nor is its message."""
    return asyncio.shield(started(step))


def started(step: Awaitable[T]) -> "asyncio.Future[T]":
    task = asyncio.ensure_future(step)
    task.add_done_callback(lambda _: task.cancelled() or task.exception())  # a call that has ended never asks
    return task
