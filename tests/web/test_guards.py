"""Who may call over HTTP, and how much."""

import json
import ssl

import pytest
import trustme

from tests.programs import eventually
from tests.servers import serve
from tests.web.calls import connection_to, post, send
from tokpin.v1 import wire

COUNT = {"tokenizer": "gpt2", "texts": ["Hello, world!"]}
ROUTES = [("Count", COUNT), ("/playground/tokens", {"tokenizers": ["gpt2"], "texts": ["Hello"]})]
on_every_route = pytest.mark.parametrize("route", ROUTES, ids=["rpc", "playground"])


def page(origin, host=None, site=None):
    """What a browser sends for a page at `origin` that calls `host`, by default its own."""
    return {"Origin": origin, "Host": host or origin.partition("://")[2], "Sec-Fetch-Site": site}


@on_every_route
@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "tokens.example.com"}, 200),  # a program, under any name
        (page("http://127.0.0.1:8051", site="same-origin"), 200),
        (page("http://localhost:8051"), 200),
        (page("http://[::1]:8051"), 200),
        (page("http://10.0.0.7:8051"), 200),
        (page("http://tokpin:8051"), 200),
        (page("http://tokpin.default.svc.cluster.local:8051"), 200),
        (page("https://tokens.example.com", "127.0.0.1:8051", "same-origin"), 200),  # behind a proxy with TLS
        (page("https://other.example", "127.0.0.1:8051", "cross-site"), 403),
        (page("http://localhost:3000", "localhost:8051", "same-site"), 403),
        (page("http://localhost:3000", "localhost:8051"), 403),
        (page("null", "localhost:8051"), 403),
        (page("http://[", "localhost:8051", "same-origin"), 403),
        (page("http://rebound.example:8051"), 403),
        (page("http://localhost.rebound.example:8051"), 403),
        (page("http://127.0.0.1.rebound.example:8051"), 403),
        ({"Content-Type": "text/plain"}, 415),  # what a form, or a fetch with no preflight, can send
        ({"Content-Type": "text/plain; application/json"}, 415),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
        ({"Content-Type": None}, 415),
    ],
)
def test_only_programs_and_the_servers_own_page_may_call(server, route, headers, status):
    assert post(server, *route, headers).status == status


def test_no_preflight_is_granted(server):
    headers = {"Origin": "https://other.example", "Access-Control-Request-Method": "POST"}
    for path in (f"/{wire.SERVICE}/Count", "/playground/tokens"):
        reply = send(server, "OPTIONS", path, headers=headers)
        assert reply.status >= 400
        assert not [name for name in reply.headers if name.lower().startswith("access-control")]


def test_a_rebound_name_gets_no_metrics_but_probes_may_use_any(server):
    assert send(server, "GET", "/metrics", headers={"Host": "rebound.example"}).status == 403
    assert send(server, "GET", "/healthz", headers={"Host": "rebound.example"}).status == 200


@pytest.fixture(scope="module")
def strict(server):
    flags = {"http_hosts": "Tokens.Example.com", "max_inflight_mb": 1, "stream_idle_seconds": 2}
    with serve("gpt2", store=server.store, **flags) as other:
        yield other


@on_every_route
def test_an_operator_can_name_the_server(strict, route):
    assert post(strict, *route, page("http://tokens.example.com")).status == 200
    assert post(strict, *route, page("http://tokens.example.com", "127.0.0.1:8051")).status == 200
    assert "--http-hosts" in post(strict, *route, page("http://rebound.example")).json["message"]


def test_a_stalled_body_holds_its_share_until_it_times_out(strict):
    stalled = connection_to(strict)
    headers = {"Content-Type": "application/json", "Content-Length": 1 << 20}
    stalled.request("POST", f"/{wire.SERVICE}/Count", b" " * 600_000, headers)
    eventually(lambda: strict.metrics()["tokpin_bytes_in_flight"] >= 600_000)
    reply = post(strict, "Spans", COUNT)
    assert (reply.status, reply.json["reason"], reply.headers["Retry-After"]) == (429, "OVERLOADED", "1")
    assert json.load(stalled.getresponse())["reason"] == "STREAM_IDLE"
    stalled.close()
    assert post(strict, "Spans", COUNT).status == 200


def test_the_token_and_the_certificates_are_grpcs(server, tmp_path):
    authority, anonymous, known = trustme.CA(), ssl.create_default_context(), ssl.create_default_context()
    authority.cert_pem.write_to_path(tmp_path / "ca")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "own")
    authority.configure_trust(anonymous)
    authority.configure_trust(known)
    authority.issue_cert("client.example").configure_cert(known)
    files = {"tls_cert": tmp_path / "own", "tls_key": tmp_path / "own", "tls_client_ca": tmp_path / "ca"}
    with serve("gpt2", store=server.store, token="right", **files) as guarded:
        for route in ROUTES:
            assert post(guarded, *route, {"Authorization": "Bearer right"}, known).status == 200
            assert post(guarded, *route, {"Authorization": "Bearer right"}, anonymous).status == 403
            for wrong in ("Bearer wrong", None):
                reply = post(guarded, *route, {"Authorization": wrong}, known)
                assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
        assert send(guarded, "GET", "/", tls=known).status == 200


@pytest.mark.parametrize(
    ("view", "body", "reason"),
    [
        ("tokens", {"tokenizers": ["gpt2"] * 3}, "INVALID_ARGUMENT"),
        ("tokens", {"tokenizers": ["/etc/hostname"]}, "INVALID_ARGUMENT"),
        ("tokens", {"tokenizers": ["gpt2"], "texts": ["a" * 1_000_001]}, "LIMIT_EXCEEDED"),
        ("changes", {"tokenizers": ["gpt2"]}, "INVALID_ARGUMENT"),
        ("merges", {"tokenizers": ["gpt2"], "texts": ["a" * 257]}, "LIMIT_EXCEEDED"),
        ("train", {"texts": ["a" * 300_000]}, "LIMIT_EXCEEDED"),
        ("train", {"texts": ["a"], "merges": 1025}, "LIMIT_EXCEEDED"),
        ("train", {"texts": ["a"], "pattern": "(a*)*b"}, "INVALID_ARGUMENT"),
        ("train", {"texts": [""]}, "INVALID_CORPUS"),
    ],
)
def test_the_playgrounds_work_is_bounded(server, view, body, reason):
    assert post(server, f"/playground/{view}", body).json["reason"] == reason


def test_a_malformed_request_leaves_none_of_its_text_in_the_log(strict):
    start = f"POST /{wire.SERVICE}/Count HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    for rest in (
        "Authorization : Bearer PRIVATE\r\n\r\n",
        "Transfer-Encoding: chunked\r\n\r\nPRIVATE words\r\n",
        "Content-Encoding: gzip\r\nContent-Length: 7\r\n\r\nPRIVATE",
        'Content-Length: 2\r\n\r\n{"texts": ["PRIVATE"]}',
    ):
        connection = connection_to(strict)
        connection.send((start + rest).encode())
        assert connection.sock.recv(12).endswith(b" 400")
        connection.close()
    assert post(strict, "Count", COUNT).status == 200
    assert "PRIVATE" not in strict.logs()
