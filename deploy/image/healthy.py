"""The image's health check. It finds the server by the same variables as the server read."""

import http.client
import os
import socket
import ssl
import sys
from urllib.parse import urlsplit


def own_address(variable: str) -> tuple[str, int | None]:
    parts = urlsplit(f"//{os.environ[variable]}")
    host = parts.hostname or ""
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), parts.port


def connect() -> http.client.HTTPConnection:
    if "TOKPIN_TLS_CERT" not in os.environ:
        return http.client.HTTPConnection(*own_address("TOKPIN_HTTP"), timeout=4)
    # The certificate names the service, not this address, and nothing secret is sent.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return http.client.HTTPSConnection(*own_address("TOKPIN_HTTP"), timeout=4, context=context)


def is_healthy() -> bool:
    if os.environ["TOKPIN_HTTP"] == "off":  # the gRPC port accepts connections only once the server is warm
        with socket.create_connection(own_address("TOKPIN_LISTEN"), timeout=4):
            return True
    connection = connect()
    connection.request("GET", "/healthz")
    return connection.getresponse().status == 200


if __name__ == "__main__":
    try:
        sys.exit(0 if is_healthy() else "The server is draining.")
    except OSError as error:
        sys.exit(f"The server does not answer: {error}")
