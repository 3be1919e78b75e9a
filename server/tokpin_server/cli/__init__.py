"""The `tokpin` command.

A command's module is imported only when that command runs, and it imports the engine or the SDK inside its
functions, so that `--help` and calls to a server never wait for Numba.
"""

import atexit
import functools
import gc
import importlib
from typing import Any

import click

from tokpin_server.cli.failures import reported

COMMANDS = {
    "serve": "serve:serve",
    "import": "store:import_",
    "train": "train:train",
    "list": "store:list_",
    "inspect": "inspect:inspect",
    "compare": "compare:compare",
    "tag": "store:tag",
    "export": "store:export",
    "lock": "lock:lock",
    "count": "count:count",
    "encode": "encode:encode",
    "decode": "decode:decode",
    "spans": "documents:spans",
    "truncate": "documents:truncate",
    "chunk": "documents:chunk",
}
"""By name, the `module:attribute` of each command in this package, in the order that `--help` shows."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, attribute = COMMANDS[cmd_name].split(":")
        command: click.Command = getattr(importlib.import_module(f"{__name__}.{module}"), attribute)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        with reported():
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="tokpin")
@click.pass_context
def main(context: click.Context) -> None:
    """Tokenizers whose IDs cannot drift: import, pin, serve and use them."""
    if context.invoked_subcommand != "serve":
        # Numba's many objects live until exit. Walking them, on import and again at exit, is a third of a second.
        context.call_on_close(functools.partial(gc.set_threshold, *gc.get_threshold()))
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
