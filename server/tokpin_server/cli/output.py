"""What commands print. Users' text is never read as markup, and never reaches a terminal as a control code."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

PROGRESS_DELAY = 0.4
"""Seconds of work before a progress bar appears."""

_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


def printable(text: str) -> str:
    """One line with control characters spelled out."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def write_text(text: str) -> None:
    """Writes UTF-8 with its line ends unchanged. A terminal is shown control codes instead of being sent them."""
    if sys.stdout.isatty():
        text = _CONTROL.sub(lambda match: printable(match[0]), text)
    sys.stdout.buffer.write(text.encode())


def write_file(path: str, data: bytes) -> None:
    """Replaces a file in one step, so that a failed write leaves the old one whole."""
    if os.path.exists(path) and not os.path.isfile(path):
        Path(path).write_bytes(data)  # A pipe or a device.
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(data)
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, path) from error


def print_json(value: object) -> None:
    """One line of JSON. It is ASCII, so it is the same in every locale."""
    sys.stdout.buffer.write(json.dumps(value).encode() + b"\n")


def print_version(version: Any, as_json: bool, **more: object) -> None:
    """A stored version of the engine or the SDK: its pin alone, or as JSON all that is known."""
    if as_json:
        print_json(
            {"name": version.name, "version": version.version, "digest": version.digest, "pin": version.pin} | more
        )
    else:
        click.echo(version.pin)


def print_table(rows: Sequence[Sequence[object]]) -> None:
    """Aligned columns that are never wrapped or shortened, so that a digest can be copied."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


@contextmanager
def progress(
    label: str, total: int | None = None, *, in_bytes: bool = True, shown: bool = True
) -> Iterator[Callable[..., None]]:
    """Gives `report(done, total=None)`, which draws a bar on standard error if that is a terminal."""
    if not (shown and sys.stderr.isatty()):
        yield lambda done, total=None: None
        return

    import threading

    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        *((bars.DownloadColumn(), bars.TransferSpeedColumn()) if in_bytes else (bars.MofNCompleteColumn(),)),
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
