"""`tokpin import`, `list`, `tag` and `export`."""

import sys
from typing import Any

import click

from tokpin_server.cli.backend import Backend, backend_options
from tokpin_server.cli.options import json_option, store_option
from tokpin_server.cli.output import print_table, print_version, progress, write_file


def _special_tokens(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, int] | None:
    tokens = {}
    for pair in pairs:
        text, _, number = pair.rpartition("=")
        if not (text and number.isascii() and number.isdecimal()) or text in tokens:
            raise click.BadParameter(f"{pair!r}: write TEXT=ID, once for each text, as in '<|endoftext|>=100257'")
        tokens[text] = int(number)
    return tokens or None


@click.command("import")
@click.argument("source")
@click.option("--name", help="The name to add a version to. By default, the source's own.")
@click.option("--pattern", help="For a rank file: gpt2, cl100k, o200k or a regular expression.")
@click.option(
    "--special-token",
    "special_tokens",
    metavar="TEXT=ID",
    multiple=True,
    callback=_special_tokens,
    help="For a rank file: one special token. Repeat it for each.",
)
@json_option
@backend_options(admin=True)
def import_(backend: Backend, source: str, name: str | None, as_json: bool, **ranks: Any) -> None:
    """Store a tokenizer as a new version, and print its pin.

    SOURCE is a catalog name such as o200k_base, hf:ORG/REPO[@REVISION], a file or a folder. With --server it is
    read here and uploaded.
    """
    from tokpin_core import artifact, sources

    with progress(f"Importing {source}") as report:
        if backend.server:
            found = sources.read_source(source, progress=report, **ranks)
            version: Any = backend.client.import_tokenizer(artifact.dump(found.spec), name=name or found.name)
        else:
            version = sources.import_source(source, backend.local_store, name=name, progress=report, **ranks)
    print_version(version, as_json)


@click.command("list")
@json_option
@backend_options()
def list_(backend: Backend, as_json: bool) -> None:
    """List every stored version."""
    versions = backend.versions()
    if as_json:
        for version in versions:
            print_version(version, as_json)
    elif versions:
        print_table([("NAME", "VERSION", "DIGEST"), *((each.name, each.version, each.digest) for each in versions)])
    else:
        click.echo("The store is empty. Add to it with, for one, `tokpin import o200k_base`.", err=True)


@click.command()
@click.argument("reference", metavar="REF")
@click.argument("name")
@json_option
@store_option
def tag(reference: str, name: str, store: str | None, as_json: bool) -> None:
    """Make REF the next version of NAME: a second name, or a rollback."""
    from tokpin_core.store import Store

    print_version(Store(store).tag(reference, name), as_json)


@click.command()
@click.argument("reference", metavar="REF")
@click.option("--format", "kind", type=click.Choice(["hf", "tiktoken", "tokpin"]), required=True)
@click.option("-o", "--output", type=click.Path(dir_okay=False, allow_dash=True), required=True, help="A file, or -.")
@store_option
def export(reference: str, kind: Any, output: str, store: str | None) -> None:
    """Write a tokenizer as tokenizer.json, a rank file or an artifact."""
    import tokpin_core
    from tokpin_core import formats

    data = formats.export(tokpin_core.load(reference, store=store).spec, kind)
    if output == "-":
        sys.stdout.buffer.write(data)
    else:
        write_file(output, data)
