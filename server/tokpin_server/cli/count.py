"""`tokpin count`."""

import click

from tokpin_server.cli.inputs import Flags, Input, Job, flag_options, job_options
from tokpin_server.cli.output import print_json, printable


@click.command()
@click.option("--limit", type=click.IntRange(0), help="Stop reading an input, at any count, once it is above this.")
@flag_options
@job_options
def count(job: Job, flags: Flags, limit: int | None) -> None:
    """Count the tokens in each file, or in standard input."""
    total = 0
    for name, tokens in job.results(lambda source: _count(job, source, flags, limit)):
        total += tokens
        if job.as_json:
            print_json({"count": tokens, **job.labels(name)})
        else:
            click.echo(f"{tokens} {printable(name)}" if name else tokens)
    if len(job.paths) > 1 and not job.as_json:
        click.echo(f"{total} total")


def _count(job: Job, source: Input, flags: Flags, limit: int | None) -> int:
    tokenizer = job.tokenizer
    if limit is not None:
        total = 0
        for ids in tokenizer.encode_stream(source.blocks(), **flags):
            total += len(ids)
            if total > limit:
                break
        return total
    if source.name and source.file.seekable() and hasattr(tokenizer, "count_file"):
        return tokenizer.count_file(source.name, progress=source.report, **flags)
    return tokenizer.count_stream(source.blocks(), **flags)
