"""Plain HTTP calls, with nothing added that a test did not ask for."""

import http.client
import json
from typing import NamedTuple
from urllib.parse import urlsplit

from tokpin.v1 import wire


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def connection_to(server, tls=None):
    url = urlsplit(server.http)
    if url.scheme == "https":
        return http.client.HTTPSConnection(url.netloc, context=tls, timeout=120)
    return http.client.HTTPConnection(url.netloc, timeout=120)


def send(server, verb, path, body=None, headers=None, tls=None):
    connection = connection_to(server, tls)
    try:
        connection.request(verb, path, body, {name: value for name, value in (headers or {}).items() if value})
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())
    finally:
        connection.close()


def post(server, method, body, headers=None, tls=None):
    """`method` is an RPC's name or a path. A dict is sent as JSON, and anything else as it is."""
    path = method if method.startswith("/") else f"/{wire.SERVICE}/{method}"
    data = json.dumps(body).encode() if isinstance(body, dict) else body
    return send(server, "POST", path, data, {"Content-Type": "application/json"} | (headers or {}), tls)
