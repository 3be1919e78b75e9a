"""Keeps a worker's resident memory close to what it uses. Only glibc's allocator needs telling.

Left alone, it gives each thread an arena, each arena keeps the most that it ever held, and so a worker creeps upward
under steady load and stays large after a burst.
"""

import asyncio
import ctypes
import platform

TRIM_SECONDS = 5.0

_M_ARENA_MAX = -8
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def use_one_arena() -> None:
    """Call it before any thread starts. Only the main arena can be trimmed whole."""
    if _glibc:
        _glibc.mallopt(_M_ARENA_MAX, 1)


def keep_trimmed(loop: asyncio.AbstractEventLoop) -> None:
    """Returns free pages to the system, now and at intervals. It takes a few milliseconds."""
    if _glibc:
        _glibc.malloc_trim(ctypes.c_size_t(0))
        loop.call_later(TRIM_SECONDS, keep_trimmed, loop)
