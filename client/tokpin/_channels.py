"""Connections to the server: how they are set up, and which one carries the next call."""

import ipaddress
import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import grpc

from tokpin.errors import InvalidArgumentError, TokpinError
from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire

CONNECTIONS_A_WORKER = 4
"""The kernel hands each connection to a random worker. With four times as many, about 98% of workers get one."""
MAX_CONNECTIONS = 32
"""To one address."""

_METHODS = pb.DESCRIPTOR.services_by_name["TokenizerService"].methods_by_name

_OPTIONS: dict[str, int | str] = {
    "grpc.max_receive_message_length": -1,
    # Otherwise equal channels share one connection, and so one worker.
    "grpc.use_local_subchannel_pool": 1,
    # A name may stand for several replicas.
    "grpc.lb_policy_name": "round_robin",
    "grpc.dns_min_time_between_resolutions_ms": 1000,
    "grpc.service_config_disable_resolution": 1,
    # The default backoff grows to two minutes, long after a restarted server is back.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    # Despite its name, how long one attempt to connect may take.
    "grpc.min_reconnect_backoff_ms": 3000,
    # Streams have no deadline, so pings tell when their server has vanished.
    "grpc.keepalive_time_ms": 20_000,
    "grpc.keepalive_timeout_ms": 20_000,
    "grpc.http2.max_pings_without_data": 0,
}

Pem = bytes | str | os.PathLike[str]


@dataclass(frozen=True)
class Tls:
    """Certificates, each as PEM bytes or a path. `cert` and `key` together are this client's, for mutual TLS."""

    ca: Pem | None = None
    """Who may have signed the server's certificate. By default, the public authorities."""
    cert: Pem | None = None
    key: Pem | None = field(default=None, repr=False)
    server_name: str | None = None
    """The name that the server's certificate must have, if it is not the one in the address."""

    def credentials(self) -> grpc.ChannelCredentials:
        if (self.cert is None) != (self.key is None):
            raise InvalidArgumentError("mutual TLS needs both a certificate and its key")
        return grpc.ssl_channel_credentials(_pem("ca", self.ca), _pem("key", self.key), _pem("cert", self.cert))


def _pem(name: str, source: Pem | None) -> bytes | None:
    if source is None:
        return None
    if isinstance(source, str) and "-----BEGIN" in source:
        source = source.encode()  # Read as a path, it would put a key into an error message.
    data = source if isinstance(source, bytes) else Path(source).read_bytes()
    if b"-----BEGIN" not in data:
        raise InvalidArgumentError(f"the TLS {name} is not PEM; give a file that has a -----BEGIN line")
    return data


class Connection:
    """One channel, and its callables by method."""

    def __init__(self, channel: Any) -> None:
        self.channel = channel
        self._callables: dict[str, Any] = {}

    def __getitem__(self, method: str) -> Any:
        if method not in self._callables:
            described = _METHODS[method]
            request, response = getattr(pb, described.input_type.name), getattr(pb, described.output_type.name)
            # On the wire, a single answer to a stream is a stream of one, so two kinds of call are enough.
            kind = self.channel.stream_stream if described.client_streaming else self.channel.unary_unary
            self._callables[method] = kind(f"/{wire.SERVICE}/{method}", request.SerializeToString, response.FromString)
        return self._callables[method]


class Pool:
    """Hands out connections in turn, across every address. `api` is `grpc` or `grpc.aio`."""

    def __init__(self, api: Any, address: str | Sequence[str], token: str | None, tls: Tls | bool | None) -> None:
        self.addresses = _addresses(address)
        self.metadata = _metadata(token, tls, self.addresses)
        self.reached = False
        """Whether any call has had an answer, which shows that the address is right."""
        self.closed = False
        self._open = _opener(api, Tls() if tls is True else tls or None)
        self._connections: dict[int, Connection] = {}
        self._size = len(self.addresses)
        self._turn = itertools.count()
        self._process = os.getpid()

    def __len__(self) -> int:
        return self._size

    def widen(self, workers: int) -> None:
        if workers > 1:
            self._size = max(self._size, min(CONNECTIONS_A_WORKER * workers, MAX_CONNECTIONS) * len(self.addresses))

    def turn(self) -> int:
        return next(self._turn)

    def connection(self, turn: int) -> Connection:
        self.check_open()
        if self._process != os.getpid():
            self._process, self._connections = os.getpid(), {}  # A forked child must not share its parent's sockets.
        slot = turn % self._size
        return self._connections.get(slot) or self._connections.setdefault(
            slot, Connection(self._open(self.addresses[slot % len(self.addresses)]))
        )

    def check_open(self) -> None:
        if self.closed:
            raise TokpinError("the client is closed; keep it open for as long as its tokenizers are in use")

    def close(self) -> list[Any]:
        """Refuses further calls, and gives the channels for the transport to close."""
        self.closed = True
        connections, self._connections = self._connections, {}
        return [connection.channel for connection in connections.values()]


def _addresses(address: str | Sequence[str]) -> list[str]:
    addresses = [part.strip() for part in (address.split(",") if isinstance(address, str) else address)]
    if not addresses or not all(addresses) or any(part.startswith(("http://", "https://")) for part in addresses):
        raise InvalidArgumentError("an address is HOST:PORT with no scheme, such as 127.0.0.1:50051")
    return addresses


def _metadata(token: str | None, tls: Tls | bool | None, addresses: list[str]) -> tuple[tuple[str, str], ...]:
    token = (token or "").strip()  # One that was read from a file ends in a line break.
    if not token:
        return ()
    if not (token.isascii() and token.isprintable()):
        raise InvalidArgumentError("a token must be one line of printable ASCII")
    if tls is None and not all(map(_is_local, addresses)):
        raise InvalidArgumentError(
            "the token would cross the network unencrypted; turn TLS on, "
            "or off explicitly (tls=False, --no-tls) if the network encrypts for you"
        )
    return (("authorization", f"Bearer {token}"),)


def _is_local(address: str) -> bool:
    try:
        host = urlsplit(f"//{address}").hostname or ""
        return host in ("localhost", "unix") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _opener(api: Any, tls: Tls | None) -> Callable[[str], Any]:
    options = list(_OPTIONS.items())
    if tls is None:
        return lambda address: api.insecure_channel(address, options)
    if tls.server_name:
        options.append(("grpc.ssl_target_name_override", tls.server_name))
    credentials = tls.credentials()
    return lambda address: api.secure_channel(address, credentials, options)
