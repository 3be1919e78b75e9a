"""`tokpin serve`."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from tokpin_server import logs
from tokpin_server.cli.options import store_option
from tokpin_server.settings import Address, Settings

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_COUNT = click.IntRange(min=1)
_SECONDS = click.FloatRange(0, 1e6)


def _flag(name: str, help: str, **details: Any) -> Callable[[Any], Any]:
    field = name.removeprefix("--").replace("-", "_")
    default = details.pop("default", getattr(Settings, field, None))
    variable = f"TOKPIN_{field.upper()}"
    return click.option(
        name, help=help, default=default, show_default=True, envvar=variable, show_envvar=True, **details
    )


@click.command()
@click.argument("sources", nargs=-1, metavar="[SOURCE]...", envvar="TOKPIN_SOURCES")
@store_option
@_flag("--listen", "The gRPC address. Port 0 takes a free one.", default=str(Settings.listen), metavar="HOST:PORT")
@_flag("--http", 'The HTTP address, or "off".', default=str(Settings.http), metavar="HOST:PORT")
@_flag(
    "--http-hosts",
    "A name that browsers may open the playground under, with no TLS or token.",
    multiple=True,
    metavar="NAME",
)
@_flag("--workers", "Serving processes. By default, one for each CPU that may be used.", default=None, type=_COUNT)
@_flag("--token", "The bearer token that callers need. Other users can read a flag, so prefer the variable.")
@_flag("--token-file", "A file that holds that token.", type=_FILE)
@_flag("--admin-token", "The bearer token for importing and training. It can read too.")
@_flag("--admin-token-file", "A file that holds that token.", type=_FILE)
@_flag("--tls-cert", "The server's certificate chain, as PEM, for both ports.", type=_FILE)
@_flag("--tls-key", "Its private key.", type=_FILE)
@_flag("--tls-client-ca", "Require client certificates that this authority signed.", type=_FILE)
@_flag("--max-inflight-mb", "Request MiB that a worker holds before it refuses more.", type=_COUNT)
@_flag("--max-loaded-mb", "MiB of tokenizers that a worker keeps loaded.", type=_COUNT)
@_flag("--max-training-jobs", "Training jobs at once, over all workers.", type=click.IntRange(min=0))
@_flag("--stream-idle-seconds", "End a stream that makes no progress for this long.", type=click.FloatRange(0.01, 1e6))
@_flag("--max-connection-age-seconds", "Make clients reconnect, and so find new replicas. 0 is never.", type=_SECONDS)
@_flag("--drain-seconds", "After SIGTERM, keep serving for this long while reporting unhealthy.", type=_SECONDS)
@_flag("--grace-seconds", "After that, how long open calls may take to finish.", type=_SECONDS)
@_flag(
    "--log-level",
    "The least that is logged.",
    default="info",
    type=click.Choice(["debug", "info", "warning", "error"], False),
)
@_flag(
    "--log-format",
    "auto is text on a terminal, else JSON.",
    default="auto",
    type=click.Choice(["auto", "json", "text"]),
)
def serve(listen: str, http: str, workers: int | None, log_level: str, log_format: str, **flags: Any) -> None:
    """Serve every tokenizer in the store.

    Each SOURCE (or each word of TOKPIN_SOURCES) is imported if the store lacks it, and is loaded before the server
    reports healthy. With none, the store's newest versions are loaded. Any other loads on its first call.
    """
    logs.configure(log_level, log_format)
    for name in ("token", "admin_token"):
        flags[name] = _token(name, flags[name], flags.pop(f"{name}_file"))
    # NumPy would start a thread for each core, for algebra that is never done.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # gRPC's core writes lines of its own, which are not JSON, for each failed handshake.
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")

    from tokpin_server import supervisor

    supervisor.run(
        Settings(
            listen=Address.parse(listen),
            http=None if http == "off" else Address.parse(http),
            workers=workers or _default_workers(),
            **flags,
        )
    )


def _default_workers() -> int:
    from tokpin_core.cpus import usable_cpus

    # Only Linux spreads connections over the processes that share a port.
    return usable_cpus() if sys.platform == "linux" else 1


def _token(name: str, value: str | None, file: Path | None) -> str | None:
    flag = f"--{name.replace('_', '-')}"
    if value is not None and file:
        raise click.UsageError(f"Give {flag} or {flag}-file, not both.")
    if file:
        value = file.read_text("utf-8-sig", errors="replace")
    # An empty one is most often a secret that failed to mount. Taking it as none would leave the server open.
    if value is None and f"TOKPIN_{name.upper()}" not in os.environ:
        return None
    value = (value or "").strip()
    if not (value and value.isascii() and value.isprintable()):
        raise click.UsageError(f"{flag} must be one line of printable ASCII, and not empty. To have none, unset it.")
    return value
