"""What `tokpin serve` can be told. The help of each flag is in cli/serve.py."""

import ipaddress
import signal
import socket
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from tokpin_core.errors import InvalidArgumentError

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class Address(NamedTuple):
    host: str
    """An IP address."""
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        try:
            parts = urlsplit(f"//{text}")
            if not parts.hostname or parts.port is None or parts.path:
                raise ValueError("it lacks a host or a port")
            found = socket.getaddrinfo(parts.hostname, parts.port, type=socket.SOCK_STREAM)
        except (ValueError, OSError) as error:
            raise InvalidArgumentError(
                f"{text!r} is not an address to listen on ({error}). Write HOST:PORT, such as 127.0.0.1:50051 "
                "for this machine alone or 0.0.0.0:50051 for every interface."
            ) from None
        return cls(str(min(found)[4][0]), parts.port)  # IPv4 sorts first

    @property
    def family(self) -> socket.AddressFamily:
        return socket.AF_INET6 if ":" in self.host else socket.AF_INET

    @property
    def is_loopback(self) -> bool:
        return ipaddress.ip_address(self.host).is_loopback

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Settings:
    sources: tuple[str, ...] = ()
    store: str | None = None
    listen: Address = Address("127.0.0.1", 50051)  # noqa: RUF009
    http: Address | None = Address("127.0.0.1", 8051)  # noqa: RUF009
    http_hosts: tuple[str, ...] = ()
    workers: int = 1
    token: str | None = field(default=None, repr=False)
    admin_token: str | None = field(default=None, repr=False)
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None
    max_inflight_mb: int = 128
    max_loaded_mb: int = 1024
    max_training_jobs: int = 1
    stream_idle_seconds: float = 300
    max_connection_age_seconds: float = 300
    drain_seconds: float = 0
    grace_seconds: float = 20

    @property
    def is_local(self) -> bool:
        """Whether only this machine can reach the server."""
        return self.listen.is_loopback and (self.http is None or self.http.is_loopback)
