"""How commands show single tokens, and long lists of them."""

from collections.abc import Sequence

import click

from tokpin_server.cli.output import print_table, printable

ROWS_SHOWN = 20

all_option = click.option("--all", "every_row", is_flag=True, help=f"List every entry, not the first {ROWS_SHOWN}.")


def spelled(token: bytes) -> str:
    """Control characters, and bytes that are only part of a character, as escapes."""
    from tokpin_core.analysis.vocabulary import readable

    return "".join(printable(part) if isinstance(part, str) else f"\\x{part:02x}" for part in readable(token))


def quoted(token: bytes) -> str:
    return '"' + spelled(token.replace(b"\\", b"\\\\").replace(b'"', b'\\"')) + '"'


def as_object(token: bytes) -> dict[str, str]:
    """For JSON, whose strings cannot hold part of a character: `hex` is exact."""
    return {"text": token.decode(errors="replace"), "hex": token.hex()}


def print_list(heading: str, rows: Sequence[Sequence[object]], every_row: bool) -> None:
    """Cells that are bytes are tokens."""
    click.echo(heading)
    shown = rows if every_row else rows[:ROWS_SHOWN]
    print_table([["", *(quoted(cell) if isinstance(cell, bytes) else cell for cell in row)] for row in shown])
    if len(shown) < len(rows):
        click.echo(f"  and {len(rows) - len(shown):,} more; --all lists them")
