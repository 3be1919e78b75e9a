"""`tokpin encode`."""

import functools
import json
import os
import sys

import click

from tokpin_server.cli.inputs import Flags, Input, Job, flag_options, job_options
from tokpin_server.cli.tokens import spelled

_BACKGROUNDS = (153, 223, 151, 218, 189, 229)
"""Pale colours of the 256, under black text, so that they read on any theme."""


@click.command()
@click.option("--show", is_flag=True, help="Print the text with its tokens coloured, or with bars between them.")
@flag_options
@job_options
def encode(job: Job, flags: Flags, show: bool) -> None:
    """Print the IDs of each file, or of standard input, on one line."""
    if show and job.as_json:
        raise click.UsageError("Give --show or --json, not both. `tokpin spans --json` gives each token's place.")
    job.each(lambda source: (_show if show else _print_ids)(job, source, flags))


def _print_ids(job: Job, source: Input, flags: Flags) -> None:
    import msgspec  # It formats integers several times as fast as str does.

    out = sys.stdout.buffer
    opening = json.dumps({**job.labels(source.name), "ids": []}).encode()[:-2] if job.as_json else b""
    separator = b"," if job.as_json else b" "
    for ids in job.tokenizer.encode_stream(source.blocks(), **flags):
        out.write(opening + msgspec.json.encode(ids.tolist())[1:-1].replace(b",", separator))
        out.flush()
        opening = separator
    out.write(opening.removesuffix(separator) + (b"]}\n" if job.as_json else b"\n"))


def _show(job: Job, source: Input, flags: Flags) -> None:
    """A token with no text of its own, such as BOS, is shown by its ID. Text that no token covers is left plain."""
    text, out = b"".join(source.blocks()), sys.stdout.buffer
    coloured = not os.environ.get("NO_COLOR") and (sys.stdout.isatty() or bool(os.environ.get("FORCE_COLOR")))
    visible = functools.cache(spelled)
    done = 0
    for index, (token_id, start, end) in enumerate(job.tokenizer.spans(text, unit="bytes", **flags)):
        gap, piece = text[done:start], text[max(done, start) : end]
        label = visible(piece) or f"<{token_id}>"
        if coloured:
            label = f"\x1b[38;5;16;48;5;{_BACKGROUNDS[index % len(_BACKGROUNDS)]}m{label}\x1b[0m"
        elif index:
            label = f"|{label}"
        out.write(f"{visible(gap)}{_line_end(gap)}{label}{_line_end(piece)}".encode())
        done = max(done, end)
    out.write(f"{visible(text[done:])}\n".encode())


def _line_end(piece: bytes) -> str:
    return "\n" if b"\n" in piece else ""
