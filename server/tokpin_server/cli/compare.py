"""`tokpin compare`."""

import contextlib
import dataclasses
import sys
import tempfile
from typing import TYPE_CHECKING, Any

import click

from tokpin_server.cli.backend import Backend, backend_options
from tokpin_server.cli.inputs import Input, Job
from tokpin_server.cli.options import json_option
from tokpin_server.cli.output import print_json, print_table, printable
from tokpin_server.cli.tokens import all_option, as_object, print_list

if TYPE_CHECKING:
    from tokpin_core.analysis.comparison import Changes, Cost, Drift

Row = tuple[str, str | None, "Cost"]
"""A reference, a file, and what the one makes of the other."""


@click.command()
@click.argument("files", nargs=-1, type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@click.option("-t", "--tokenizer", "references", metavar="REF", multiple=True, required=True, help="Give one or more.")
@click.option("--text", help="Read this instead of files or standard input.")
@all_option
@json_option
@backend_options()
def compare(
    backend: Backend, references: tuple[str, ...], files: tuple[str, ...], text: str | None, **display: bool
) -> None:
    """Compare what each file costs under each tokenizer, without BOS and EOS.

    Ratios are to the first row. With exactly two tokenizers, it also tells how much of the files is encoded
    differently, and which IDs changed.
    """
    from tokpin_core.analysis import comparison

    if files and text is not None:
        raise click.UsageError("Give files or --text, not both.")
    tokenizers: list[Any] = [backend.open(reference) for reference in references]
    drift = comparison.Drift() if len(tokenizers) == 2 else None
    job = Job(tokenizers[0], files, text, display["as_json"])
    given = bool(files) or text is not None
    measured = (
        list(job.results(lambda source: _measure(source, tokenizers, drift))) if given or _is_piped(drift) else []
    )
    measured = [(name, pairs) for name, pairs in measured if given or pairs[0][0]]
    costs = iter(comparison.costs([pair for _, pairs in measured for pair in pairs]))
    rows = [(reference, name, next(costs)) for name, _ in measured for reference in references]
    changes = comparison.id_changes(*(each.spec for each in tokenizers)) if drift and not backend.server else None
    if display["as_json"]:
        digests = {reference: each.digest for reference, each in zip(references, tokenizers, strict=True)}
        print_json(_as_json(digests, rows, drift if rows else None, changes))
        return
    if rows:
        _print_costs(rows)
    if drift and rows:
        _print_drift(references, drift)
    if changes:
        _print_changes(changes, display["every_row"])
    elif drift:
        click.echo("\nA server does not send its vocabularies. To see which IDs changed, use --store.")


def _is_piped(drift: "Drift | None") -> bool:
    """Two tokenizers can be compared with no text, so a terminal is not waited for."""
    return not (drift and sys.stdin.isatty())


def _measure(source: Input, tokenizers: list[Any], drift: "Drift | None") -> list[tuple[int, int]]:
    """The input's size, and its count, for each tokenizer."""
    with contextlib.ExitStack() as stack:
        if not (source.name and source.file.seekable()):  # it is read more than once
            copy: Any = stack.enter_context(tempfile.TemporaryFile())
            copy.writelines(source.blocks())
            source = dataclasses.replace(source, file=copy)
        counts = []
        for tokenizer in tokenizers:
            source.file.seek(0)
            counts.append(tokenizer.count_stream(source.blocks(), add_special_tokens=False))
        size = source.file.tell()
        if drift:
            source.file.seek(0)
            drift.add(tokenizers[0], tokenizers[1], source.blocks())
    return [(size, count) for count in counts]


def _print_costs(rows: list[Row]) -> None:
    def figures(cost: "Cost") -> list[str]:
        ratios = cost.bytes_per_token, cost.ratio, cost.attention
        return [f"{cost.tokens:,}", *("-" if value is None else f"{value:.2f}" for value in ratios)]

    heading = ["tokenizer", "file", "tokens", "bytes/token", "ratio", "attention"]
    print_table([heading, *([reference, name or "-", *figures(cost)] for reference, name, cost in rows)])


def _print_drift(references: tuple[str, ...], drift: "Drift") -> None:
    old, new = map(printable, references)
    click.echo(
        f"\n{drift.share:.1%} of the {drift.tokens:,} tokens of {old} differ under {new}: "
        f"{drift.cut_differently:,} are cut differently, and {drift.renumbered:,} have another ID."
    )


def _print_changes(changes: "Changes", every_row: bool) -> None:
    def moved(token_id: int | None) -> str:
        return "" if token_id is None else f"(the old one is now {token_id})"

    lists: dict[str, list[tuple[object, ...]]] = {
        "changed": [(each.id, each.old, "->", each.new, moved(each.moved_to)) for each in changes.changed],
        "removed": [(each.id, each.old, moved(each.moved_to)) for each in changes.removed],
        "added": [(each.id, each.new) for each in changes.added],
    }
    click.echo(f"\nIDs: {changes.kept:,} kept, " + ", ".join(f"{len(rows):,} {name}" for name, rows in lists.items()))
    if changes.other:
        click.echo(f"Also different: {', '.join(changes.other).replace('_', ' ')}")
    for name, rows in lists.items():
        if rows:
            print_list(f"\n{name.capitalize()}:", rows, every_row)


def _as_json(digests: dict[str, str], rows: list[Row], drift: "Drift | None", changes: "Changes | None") -> object:
    def plain(value: Any) -> Any:
        if isinstance(value, bytes):
            return as_object(value) if value else None
        if hasattr(value, "_asdict"):
            return {name: plain(each) for name, each in value._asdict().items()}
        return list(map(plain, value)) if isinstance(value, list) else value

    return {
        "costs": [{"tokenizer": ref, "digest": digests[ref], "file": name, **plain(cost)} for ref, name, cost in rows],
        "drift": drift and vars(drift) | {"share": drift.share},
        "ids": changes and {name: plain(value) for name, value in vars(changes).items()},
    }
