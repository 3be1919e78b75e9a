"""What commands print. Users' text is never read as markup, and never reaches a terminal as a control code."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import click

PROGRESS_DELAY = 0.4
"""Seconds of work before a progress bar appears."""


def printable(text: str) -> str:
    """One line with control characters spelled out."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def print_json(value: object) -> None:
    """One line of JSON. It is ASCII, so it is the same in every locale."""
    sys.stdout.write(json.dumps(value) + "\n")


def print_table(rows: Sequence[Sequence[object]]) -> None:
    """Aligned columns that are never wrapped or shortened, so that a digest can be copied."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


@contextmanager
def progress(label: str, total: int | None = None, *, shown: bool = True) -> Iterator[Callable[..., None]]:
    """Gives `report(bytes_done, total=None)`, which draws a bar on standard error if that is a terminal."""
    if not (shown and sys.stderr.isatty()):
        yield lambda done, total=None: None
        return

    import threading

    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.DownloadColumn(),
        bars.TransferSpeedColumn(),
        bars.TimeRemainingColumn(),
    )
    bar = bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task(printable(label), total=total)
    timer = threading.Timer(PROGRESS_DELAY, bar.start)
    timer.start()
    try:
        yield lambda done, total=None: bar.update(task, completed=done, total=total)
    finally:
        timer.cancel()
        timer.join()
        bar.stop()
