"""`tokpin encode`."""

import json
import sys

import click

from tokpin_server.cli.inputs import Flags, Input, Job, flag_options, job_options


@click.command()
@flag_options
@job_options
def encode(job: Job, flags: Flags) -> None:
    """Print the IDs of each file, or of standard input, on one line."""
    job.each(lambda source: _print_ids(job, source, flags))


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
