"""Keeps pages of other web origins from using a visitor's browser to reach this server.

No answer has a CORS header and only `application/json` is taken, so a browser sends no call from another origin.
That leaves DNS rebinding: a page whose own name is pointed at this server. Browsers name the page in `Origin` on
every POST and programs do not, so programs may use any name.
"""

import ipaddress
from urllib.parse import urlsplit

from aiohttp import web

from tokpin_server.errors import PermissionDeniedError
from tokpin_server.settings import Settings

_PRIVATE_ENDINGS = (".localhost", ".local", ".internal", ".home.arpa", ".svc")
"""Nobody can register a name under these."""


class Origins:
    def __init__(self, settings: Settings) -> None:
        self._hosts = {_host_of(name if "//" in name else f"//{name}") for name in settings.http_hosts} - {""}
        # A page under a borrowed name has no token, and no certificate for that name.
        self._any_host = bool(settings.token or settings.tls_cert)
        self._on_loopback = bool(settings.http and settings.http.is_loopback)

    def check_post(self, request: web.Request) -> None:
        origin = request.headers.get("Origin")
        if origin is None:
            return
        # The browser's word comes first, because a proxy may have rewritten Host.
        site = request.headers.get("Sec-Fetch-Site")
        named = origin.partition("://")[2] == request.host or _host_of(origin) in self._hosts
        if not (site == "same-origin" if site else named):
            raise PermissionDeniedError("Pages of other origins may not call this server. Call it from your backend.")
        if not origin.startswith("https://"):
            self._check_host(_host_of(origin))

    def check_get(self, request: web.Request) -> None:
        """A browser's GET looks like a program's. Only on loopback is a public name sure to be out of place."""
        if self._on_loopback:
            self._check_host(_host_of(f"//{request.host}"))

    def _check_host(self, host: str) -> None:
        if not (self._any_host or host in self._hosts or _is_private(host)):
            raise PermissionDeniedError(
                f"This server was reached as {host[:100]!r}, a name that another site could have pointed here. "
                "If the name is yours, give it to --http-hosts, or use TLS or a token."
            )


def _host_of(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").removesuffix(".")
    except ValueError:
        return ""


def _is_private(host: str) -> bool:
    """Whether no stranger can choose the address that this stands for."""
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return bool(host) and ("." not in host or host.endswith(_PRIVATE_ENDINGS))
    return True
