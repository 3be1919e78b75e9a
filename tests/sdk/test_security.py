"""TLS, mutual TLS and tokens, against a real server."""

import pytest

import tokpin
from tests import programs
from tests.servers import serve
from tokpin import Tls


def self_signed(folder, name):
    cert, key = folder / f"{name}.crt", folder / f"{name}.key"
    programs.run(
        *(programs.require("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
        *("-nodes", "-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name}", "-out", cert, "-keyout", key),
    )
    return cert, key


@pytest.fixture(scope="module")
def guarded(server, tmp_path_factory):
    """A server's address, and the TLS settings that it accepts."""
    folder = tmp_path_factory.mktemp("tls")
    (cert, key), (client_cert, client_key) = self_signed(folder, "tokpin.test"), self_signed(folder, "client.test")
    flags = {"tls_cert": cert, "tls_key": key, "tls_client_ca": client_cert, "http": "off"}
    with serve(store=server.store, token="reader-secret-token", admin_token="admin-secret-token", **flags) as running:
        yield running.address, Tls(cert, client_cert.read_bytes(), client_key.read_text(), "tokpin.test")


def test_mutual_tls_with_a_token(connect, guarded):
    address, tls = guarded
    tokenizer = connect(address, tls=tls, token="reader-secret-token\n").tokenizer("gpt2")
    assert tokenizer.count("Hello, world") == tokenizer.count_stream(["Hello,", " world"]) == 3
    assert "PRIVATE" not in repr(tls)


def test_tokens(connect, guarded):
    address, tls = guarded
    with pytest.raises(tokpin.UnauthenticatedError):
        connect(address, tls=tls, token="wrong").tokenizer("gpt2")
    with pytest.raises(tokpin.PermissionDeniedError):
        connect(address, tls=tls, token="reader-secret-token").import_tokenizer(b"x" * (8 << 20), name="new")
    with pytest.raises(tokpin.InvalidSourceError):
        connect(address, tls=tls, token="admin-secret-token").import_tokenizer(b"x", name="new")


def test_no_connection_without_the_right_certificates(connect, guarded):
    address, tls = guarded
    for wrong in (None, True, Tls(tls.ca, server_name=tls.server_name), Tls(tls.ca, tls.cert, tls.key)):
        with pytest.raises(tokpin.UnavailableError):
            connect(address, tls=wrong, token="reader-secret-token", timeout=0.2).tokenizer("gpt2")


def test_a_token_does_not_leave_the_machine_unencrypted_by_default(connect):
    """A client connects only at its first call, so this sends nothing."""
    with pytest.raises(tokpin.InvalidArgumentError, match="unencrypted"):
        connect(["127.0.0.1:1", "tokpin.invalid:1"], token="secret")
    assert "secret" not in repr(connect("tokpin.invalid:1", token="secret", tls=False))
