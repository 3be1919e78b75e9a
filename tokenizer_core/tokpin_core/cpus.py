"""How many CPUs this process may use. Python knows of affinity, but not of a container's quota."""

import contextlib
import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def usable_cpus(root: Path = Path("/")) -> int:
    """A fractional quota is rounded up. `root` is where /proc and /sys are."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *_whole_quotas(root)])


@functools.cache
def _whole_quotas(root: Path) -> tuple[int, ...]:
    """Read once, since every long text asks, and the files take as long as 50 KB of it."""
    return tuple(map(math.ceil, _quotas(root)))


def _quotas(root: Path) -> Iterator[float]:
    for group in _groups(root):
        # cgroup v2 has both numbers in one file, and v1 in two. No limit is "max" in v2, and -1 in v1.
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with contextlib.suppress(OSError, ValueError):
                quota, period = map(int, " ".join((group / name).read_text() for name in names).split())
                if quota > 0:
                    yield quota / period


def _groups(root: Path) -> Iterator[Path]:
    """This process's control groups, and all those above them, whose limits bind it too."""
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                group = PurePosixPath(path.lstrip("/"))
                mount = root / "sys/fs/cgroup" / ("cpu" if controllers else "")
                yield from (mount / each for each in (group, *group.parents))
