"""Tokens, TLS, and what the log may hold."""

import json
import ssl
import urllib.error
import urllib.request

import grpc
import pytest
import trustme
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from tests.server.calls import SERVING, Raw, refusal, tiny
from tests.servers import serve
from tokpin import Client, Tls
from tokpin.v1 import tokenizer_pb2 as pb
from tokpin_core import artifact
from tokpin_core.store import Store
from tokpin_server import logs
from tokpin_server.access import Access
from tokpin_server.errors import PermissionDeniedError, status_of
from tokpin_server.settings import Address, Settings

READER, ADMIN = "reader-secret", "admin-secret"
CA = trustme.CA()
METHODS = list(pb.DESCRIPTOR.services_by_name["TokenizerService"].methods)


def bearer(token):
    return [("authorization", f"Bearer {token}")]


def upload():
    return iter([pb.ImportTokenizerRequest(name="new", data=artifact.dump(tiny("cd")), last=True)])


def tls_flags(folder):
    certificate = CA.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    certificate.private_key_pem.write_to_path(folder / "key.pem")
    return {"tls_cert": folder / "cert.pem", "tls_key": folder / "key.pem"}


def credentials(identity=None):
    own = (identity.private_key_pem.bytes(), identity.cert_chain_pems[0].bytes()) if identity else ()
    return grpc.ssl_channel_credentials(CA.cert_pem.bytes(), *own)


def http_status(server, path, token=None, identity=None):
    context = ssl.create_default_context(cadata=CA.cert_pem.bytes().decode())
    if identity:
        identity.configure_cert(context)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))
    try:
        return opener.open(
            urllib.request.Request(server.http + path, headers=dict(bearer(token) if token else ()))
        ).status
    except urllib.error.HTTPError as error:
        return error.code


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    Store(folder / "store").add(tiny("ab"), "tiny")
    (folder / "admin").write_bytes(f"\ufeff{ADMIN}\r\n\r\n".encode())
    flags = tls_flags(folder) | {"admin_token_file": folder / "admin", "log_level": "debug"}
    with serve(store=folder / "store", env={"TOKPIN_TOKEN": READER}, **flags) as running:
        yield running


@pytest.fixture
def raw(server):
    return Raw(server, credentials())


@pytest.mark.parametrize("method", METHODS, ids=lambda m: m.name)
def test_every_method_needs_a_token(raw, method):
    request = getattr(pb, method.input_type.name)()
    for metadata in (None, bearer("wrong"), bearer(""), [("authorization", READER)]):
        given = iter([request]) if method.client_streaming else request
        assert refusal(getattr(raw, method.name), given, metadata=metadata)[:2] == ("UNAUTHENTICATED",) * 2


def test_both_tokens_read_and_only_one_writes(raw):
    assert raw.count("tiny", metadata=bearer(READER)) == raw.count("tiny", metadata=bearer(ADMIN)) == 1
    assert refusal(raw.ImportTokenizer, upload(), metadata=bearer(READER)).code == "PERMISSION_DENIED"
    assert refusal(raw.Train, iter([pb.TrainRequest()]), metadata=bearer(READER)).code == "PERMISSION_DENIED"
    assert raw.ImportTokenizer(upload(), metadata=bearer(ADMIN)).version == 1


def test_health_alone_needs_no_token(server, raw):
    assert raw.check() == SERVING
    assert refusal(ProtoReflectionDescriptorDatabase(raw.channel).get_services).code == "UNAUTHENTICATED"
    assert [http_status(server, path) for path in ("/healthz", "/livez", "/metrics")] == [200, 200, 401]
    assert http_status(server, "/metrics", READER) == 200


def test_plain_text_is_refused_and_the_sdk_connects(server):
    assert refusal(Raw(server).check).code == "UNAVAILABLE"
    with Client(server.address, token=READER, tls=Tls(ca=CA.cert_pem.bytes())) as client:
        assert client.tokenizer("tiny").count("abab") == 2


def test_the_log_is_json_with_no_text_and_no_secret(server, raw):
    private = "my private words"
    raw.count("tiny", private, metadata=bearer(READER))
    refusal(raw.count, private, metadata=bearer(ADMIN))
    refusal(raw.count, "tiny", metadata=bearer(private))
    refusal(
        raw.CountChat, pb.CountChatRequest(tokenizer="tiny", chat={"request_json": private}), metadata=bearer(READER)
    )

    assert "INVALID_CHAT" in [event["reason"] for event in server.events("call failed")]
    assert all(json.loads(line)["level"] for line in server.logs().splitlines())
    assert not [secret for secret in (private, READER, ADMIN) if secret in server.logs()]


def test_an_unexpected_error_shows_its_place_but_not_its_words(capsys, monkeypatch):
    monkeypatch.setattr("logging.root.handlers", [])
    logs.configure("warning", "json")
    try:
        int("my private words")
    except ValueError as error:
        status = status_of(error)
    logged = capsys.readouterr().err
    assert (status.reason, json.loads(logged)["error"]) == ("INTERNAL", "ValueError")
    assert "test_access.py" in logged
    assert "private" not in logged + status.message


@pytest.mark.parametrize("port", ["listen", "http"])
def test_with_no_admin_token_only_a_loopback_server_writes(port):
    Access(Settings(**{port: Address("::1", 1)})).check_admin("")
    for token in (None, READER):
        with pytest.raises(PermissionDeniedError):
            Access(Settings(**{port: Address("0.0.0.0", 1)}, token=token)).check_admin(f"Bearer {token}")


def test_mutual_tls(store, tmp_path):
    CA.cert_pem.write_to_path(tmp_path / "ca.pem")
    known, stranger = CA.issue_cert("client.test"), trustme.CA().issue_cert("client.test")
    with serve(store=store, tls_client_ca=tmp_path / "ca.pem", **tls_flags(tmp_path)) as server:
        assert Raw(server, credentials(known)).count("tiny") == 1
        for identity in (None, stranger):
            assert refusal(Raw(server, credentials(identity)).count, "tiny").code == "UNAVAILABLE"
        assert [http_status(server, path) for path in ("/healthz", "/metrics")] == [200, 403]
        assert http_status(server, "/metrics", identity=known) == 200
