"""Where a command's tokenizers come from: this process, or with --server a running service."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

import click

from tokpin_server.cli.options import store_option
from tokpin_server.cli.output import progress

if TYPE_CHECKING:
    import tokpin
    import tokpin_core.store
    import tokpin_core.tokenizer

    AnyTokenizer = tokpin.Tokenizer | tokpin_core.tokenizer.Tokenizer

Command = Callable[..., None]
_PEM_FILE = click.Path(exists=True, dir_okay=False)


@dataclass
class Backend:
    store: str | None
    server: str | None
    token: str | None = field(repr=False)
    tls: bool | None
    server_ca: str | None
    client_cert: str | None
    client_key: str | None
    timeout: float

    @functools.cached_property
    def client(self) -> "tokpin.Client":
        from tokpin import Client, Tls

        files = self.server_ca, self.client_cert, self.client_key
        tls = Tls(*files) if any(files) and self.tls is not False else self.tls
        client = Client(self.server or "", timeout=self.timeout, token=self.token, tls=tls)
        return click.get_current_context().with_resource(client)

    @functools.cached_property
    def local_store(self) -> "tokpin_core.store.Store":
        from tokpin_core.store import Store

        return Store(self.store)

    def versions(self) -> "Sequence[tokpin.Version | tokpin_core.store.Version]":
        return self.client.list_tokenizers() if self.server else self.local_store.versions()

    def open(self, reference: str) -> "AnyTokenizer":
        if self.server:
            return self.client.tokenizer(reference)

        import tokpin_core

        with progress(f"Loading {reference}"):
            return tokpin_core.load(reference, store=self.store)


def backend_options(*, admin: bool = False) -> Callable[[Command], Command]:
    """Adds the options that choose a backend, and passes the command one `backend` in their place."""
    token_variables = ["TOKPIN_ADMIN_TOKEN", "TOKPIN_TOKEN"] if admin else ["TOKPIN_TOKEN"]
    options = [
        store_option,
        _option("--server", metavar="ADDRESS", help="Use this server, not the store. Separate replicas with commas."),
        _option("--token", envvar=token_variables, help="The server's bearer token."),
        _option("--tls/--no-tls", envvar="TOKPIN_SERVER_TLS", default=None, help="Whether the server speaks TLS."),
        _option("--server-ca", type=_PEM_FILE, help="Who signed the server's certificate. Turns TLS on."),
        _option("--client-cert", type=_PEM_FILE, help="This client's certificate, for mutual TLS."),
        _option("--client-key", type=_PEM_FILE, help="The key of --client-cert."),
        _option("--timeout", type=float, default=30.0, metavar="SECONDS", help="The limit on one call to the server."),
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_backend(**arguments: Any) -> None:
            backend = Backend(*(arguments.pop(option.name) for option in fields(Backend)))
            _prefer_what_was_typed(backend)
            command(backend=backend, **arguments)

        return functools.reduce(lambda decorated, option: option(decorated), reversed(options), with_backend)

    return decorate


def _option(flag: str, **settings: Any) -> Callable[[Any], Any]:
    settings.setdefault("envvar", "TOKPIN" + flag[1:].upper().replace("-", "_"))
    return click.option(flag, show_envvar=True, **settings)


def _prefer_what_was_typed(backend: Backend) -> None:
    """--store must not be overruled by a TOKPIN_SERVER in the environment: an import would go to the wrong place."""
    context = click.get_current_context()
    store, server = (context.get_parameter_source(name) for name in ("store", "server"))
    if store is click.core.ParameterSource.COMMANDLINE:
        if server is click.core.ParameterSource.COMMANDLINE:
            raise click.UsageError("Give --store or --server, not both.")
        backend.server = None
