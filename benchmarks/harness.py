"""Times contenders side by side and reports ratios, which hold steadier on a noisy machine than speeds do."""

import gc
import json
import multiprocessing
import os
import platform
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

from rich.console import Console
from rich.table import Table

T = TypeVar("T")
OURS = "tokpin"
RESULTS = Path(__file__).with_name("results")


@dataclass
class Cell:
    """One comparison: what was measured, and each contender's speed in each round. More is better."""

    labels: dict[str, str]
    speeds: dict[str, list[float]] = field(default_factory=dict)

    def add(self, contender: str, speed: float) -> None:
        self.speeds.setdefault(contender, []).append(speed)

    def speed(self, contender: str) -> float:
        return statistics.median(self.speeds[contender])

    @property
    def ratio(self) -> float:
        """tokpin over the peer that it leads by least, as the median of their ratios round by round."""
        return min(
            statistics.median(ours / theirs for ours, theirs in zip(self.speeds[OURS], speeds, strict=True))
            for name, speeds in self.speeds.items()
            if name != OURS
        )


def seconds(call: Callable[..., object], *args: object) -> float:
    gc.disable()
    try:
        start = time.perf_counter()
        call(*args)
        return time.perf_counter() - start
    finally:
        gc.enable()


def in_turn(names: Iterable[T], round_number: int) -> Iterator[T]:
    """Each round starts with another contender, so that none always follows the same one."""
    order = list(names)
    first = round_number % len(order)
    return iter(order[first:] + order[:first])


def isolated(function: Callable[..., T], *args: object, one_core: bool = True) -> T:
    """Runs `function` in a new process, which no process-wide cache or thread pool outlives."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, use_one_core if one_core else None) as pool:
        return pool.submit(function, *args).result()


def use_one_core() -> None:
    """Call it before importing a peer: some start threads of their own for one long text."""
    os.environ.update(RAYON_NUM_THREADS="1", FASTOKENS_BPE_THREADS="1")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def report(name: str, cells: Sequence[Cell], *, unit: str = "MB/s", group_by: Sequence[str] = (), **facts: Any) -> None:
    """Prints a table for each value of the `group_by` labels, and saves all as results/NAME.json."""
    groups: dict[str, list[Cell]] = {}
    for cell in cells:
        groups.setdefault(", ".join([name, *(cell.labels[label] for label in group_by)]), []).append(cell)
    console = Console(width=None if sys.stdout.isatty() else 160)
    for title, members in groups.items():
        ratios = [cell.ratio for cell in members]
        console.print(f"\n{title} ({unit})", _table(members, group_by), sep="\n", markup=False)
        console.print(f"ratio: geometric mean {statistics.geometric_mean(ratios):.2f}, lowest {min(ratios):.2f}")
    print(f"\nSaved in {_save(name, cells, unit=unit, **facts)}")


def _table(cells: list[Cell], hidden: Sequence[str]) -> Table:
    labels = [label for label in cells[0].labels if label not in hidden]
    names = _contenders(cells)
    table = Table(*labels, box=None)
    for heading in (*names, "ratio"):
        table.add_column(heading, justify="right")
    for cell in cells:
        speeds = (_number(cell.speed(name)) if name in cell.speeds else "-" for name in names)
        table.add_row(*(cell.labels[label] for label in labels), *speeds, f"{cell.ratio:.2f}")
    return table


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def _contenders(cells: Sequence[Cell]) -> list[str]:
    return list(dict.fromkeys([OURS, *(name for cell in cells for name in cell.speeds)]))


def _save(name: str, cells: Sequence[Cell], **facts: Any) -> Path:
    installed = {distribution.name: distribution.version for distribution in metadata.distributions()}
    results = facts | {
        "command": sys.orig_argv[1:],
        "machine": {"cpu": _cpu(), "cores": os.cpu_count(), "python": platform.python_version()},
        "versions": {name: installed[name] for name in (*_contenders(cells), "numba") if name in installed},
        "cells": [cell.labels | {"ratio": cell.ratio, "speeds": cell.speeds} for cell in cells],
    }
    RESULTS.mkdir(exist_ok=True)
    path = RESULTS / f"{name}.json"
    path.write_text(json.dumps(results, indent=1))
    return path


def _cpu() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
