"""Takes the server's ports before any slow work, so that one in use is an error at once."""

import socket

from tokpin_core.errors import InvalidArgumentError
from tokpin_server.settings import Address


def reserve(address: Address, flag: str) -> tuple[socket.socket, Address]:
    """A bound socket that does not listen yet, and its address, which has a port even if 0 was asked for.

    Workers share the gRPC port through SO_REUSEPORT, which would also share it with a stranger without a word. A
    plain bind fails if anyone listens there, and the socket that then holds the port makes the next one fail.
    """
    try:
        with _bound(address, socket.SO_REUSEADDR) as probe:
            address = address._replace(port=probe.getsockname()[1])
        return _bound(address, socket.SO_REUSEPORT), address
    except OSError as error:
        raise InvalidArgumentError(
            f"Cannot listen on {address}: {error.strerror}. Stop what uses it, or choose another with {flag}."
        ) from None


def listen(reserved: socket.socket) -> None:
    # Connections inherit the option. Without it, closed ones would keep the next server off the port for a minute.
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reserved.listen()


def _bound(address: Address, option: int) -> socket.socket:
    bound = socket.socket(address.family)
    try:
        bound.setsockopt(socket.SOL_SOCKET, option, 1)
        bound.bind(address)
    except OSError:
        bound.close()
        raise
    return bound
