"""Who may call: bearer tokens, and TLS for both ports."""

import hmac
import ssl
from dataclasses import dataclass

import grpc

from tokpin_core.errors import InvalidArgumentError
from tokpin_server.errors import PermissionDeniedError, UnauthenticatedError
from tokpin_server.settings import Settings


class Access:
    """Each check takes the value of the call's `authorization` header, or "" without one."""

    def __init__(self, settings: Settings) -> None:
        self._token, self._admin_token, self._is_local = settings.token, settings.admin_token, settings.is_local
        self.guards_reading = bool(settings.token)

    def check_reader(self, authorization: str) -> None:
        if self._token and not (_presents(authorization, self._token) or _presents(authorization, self._admin_token)):
            raise UnauthenticatedError("This server needs a valid token. Send `authorization: Bearer TOKEN`.")

    def check_admin(self, authorization: str) -> None:
        self.check_reader(authorization)
        if self._admin_token and not _presents(authorization, self._admin_token):
            kind = PermissionDeniedError if _presents(authorization, self._token) else UnauthenticatedError
            raise kind("This call writes to the store, so it needs the admin token.")
        if not self._admin_token and not self._is_local:
            raise PermissionDeniedError(
                "This call writes to the store, and other machines can reach this server. "
                "Start it with an admin token (TOKPIN_ADMIN_TOKEN), and send that."
            )


def _presents(authorization: str, token: str | None) -> bool:
    scheme, _, given = authorization.partition(" ")
    if not token or scheme.lower() != "bearer":
        return False
    return hmac.compare_digest(given.strip().encode(errors="replace"), token.encode())


@dataclass(frozen=True)
class Tls:
    """Read once, so that a restarted worker serves what the others do."""

    for_grpc: tuple[bytes, bytes, bytes | None]
    for_http: ssl.SSLContext

    @classmethod
    def read(cls, settings: Settings) -> "Tls | None":
        cert, key, client_ca = settings.tls_cert, settings.tls_key, settings.tls_client_ca
        if not (cert or key or client_ca):
            return None
        if not (cert and key):
            raise InvalidArgumentError("TLS needs both --tls-cert and --tls-key.")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(cert, key, password="")
            if client_ca:
                context.load_verify_locations(client_ca)
                # Health probes have no certificate, so each of the other routes asks for one itself.
                context.verify_mode = ssl.CERT_OPTIONAL
        except ssl.SSLError as error:
            raise InvalidArgumentError(
                f"The TLS files cannot be used ({error.reason or 'not PEM'}). Each must be PEM, and --tls-key "
                "must be the unencrypted key of --tls-cert."
            ) from None
        return cls((key.read_bytes(), cert.read_bytes(), client_ca.read_bytes() if client_ca else None), context)

    def credentials(self) -> grpc.ServerCredentials:
        key, cert, client_ca = self.for_grpc
        return grpc.ssl_server_credentials([(key, cert)], client_ca, require_client_auth=client_ca is not None)
