"""`tokpin lock`."""

import os

import click

from tokpin_server.cli.backend import Backend, backend_options
from tokpin_server.cli.failures import Failure, reported
from tokpin_server.cli.options import json_option
from tokpin_server.cli.output import print_json, print_table, write_file

_UNMET = ("PIN_MISMATCH", "TOKENIZER_NOT_FOUND", "CORRUPT_ARTIFACT")


@click.command()
@click.argument("references", metavar="[REF]...", nargs=-1)
@click.option("--check", is_flag=True, help="Write nothing, and fail unless every pin can be met.")
@click.option("--update", is_flag=True, help="Move the pins of the REFs, or with none all pins, to the latest version.")
@click.option(
    "--lock", "path", metavar="PATH", default="tokpin.lock", envvar="TOKPIN_LOCK", help="By default, tokpin.lock."
)
@json_option
@backend_options()
def lock(backend: Backend, references: tuple[str, ...], check: bool, update: bool, path: str, as_json: bool) -> None:
    """Pin tokenizers in a lock file, or check its pins.

    A pin that is in the file moves only with --update, or when a REF names another digest.
    """
    from tokpin import lockfile

    if check and update:
        raise click.UsageError("Give --check or --update, not both.")
    before = lockfile.read(path) if check or os.path.exists(path) else {}
    if not (before or references):
        raise Failure(f"{path} pins nothing. Name what to pin, as in `tokpin lock o200k_base`.")
    if check:
        for reference in references:
            lockfile.apply(before, reference)
        problems = {name: _problem(backend, lockfile.pin(name, digest)) for name, digest in before.items()}
        _print(before, {name: problem or "ok" for name, problem in problems.items()}, as_json)
        if unmet := [name for name, problem in problems.items() if problem]:
            raise Failure(f"{backend.server or 'the store'} cannot meet the pin of {', '.join(unmet)}", "PIN_MISMATCH")
        return

    pins = before | dict(_resolve(backend, reference, {} if update else before) for reference in references or before)
    if pins != before:
        write_file(path, lockfile.dumps(pins).encode())
    changes = {
        name: "added" if name not in before else "kept" if before[name] == pins[name] else "moved" for name in pins
    }
    _print(pins, changes, as_json)


def _resolve(backend: Backend, reference: str, pins: dict[str, str]) -> tuple[str, str]:
    from tokpin import lockfile
    from tokpin_core import references

    references.parse(reference)  # A path or a download would mean nothing to a client.
    name, digest = lockfile.split(reference)
    if not name:
        raise Failure(f"a lock file pins names; write NAME@{digest}")
    return name, _digest(backend, lockfile.pin(name, pins[name]) if name in pins and not digest else reference)


def _digest(backend: Backend, reference: str) -> str:
    """Loads the tokenizer, so that its probes are checked too. Only the store counts, never a file of that name."""
    return (backend.client.tokenizer(reference) if backend.server else backend.local_store.open(reference)).digest


def _problem(backend: Backend, reference: str) -> str | None:
    try:
        with reported():
            _digest(backend, reference)
    except Failure as failure:
        if failure.reason not in _UNMET:
            raise
        return failure.message
    return None


def _print(pins: dict[str, str], states: dict[str, str], as_json: bool) -> None:
    rows = [(name, digest, states[name]) for name, digest in sorted(pins.items())]
    if as_json:
        for row in rows:
            print_json(dict(zip(("name", "digest", "status"), row, strict=True)))
    else:
        print_table(rows)
