"""JSON over HTTP answers as gRPC does."""

import gzip
import json

import grpc
import pytest
from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import texts
from tests.web.calls import connection_to, post, send
from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire
from tokpin_server import connect
from tokpin_server.limits import MAX_JSON_BODY_VALUES

CHAT = {"requestJson": json.dumps({"messages": [{"role": "user", "content": "Hi é"}]})}
LONG = texts.document(400_000)
CALLS = [
    ("Count", {"tokenizer": "gpt2", "texts": ["Hello, world!", "", "寿司 🍣\x00"]}),
    ("Count", {"tokenizer": "bert", "texts": ["Hello [SEP]"], "addSpecialTokens": False, "parse_special": True}),
    ("Count", {"tokenizer": "gpt2", "texts": [LONG, "a"], "limit": "18446744073709551615"}),
    ("Count", {"tokenizer": "gpt2", "texts": None, "limit": None}),
    ("Encode", {"tokenizer": "gpt2", "texts": ["", "Hello", LONG]}),
    ("Encode", {"tokenizer": "t5", "texts": ["Hello there"], "sampling": {"alpha": 0.1, "seed": "7"}}),
    ("Decode", {"tokenizer": "gpt2", "sequences": [{"ids": [15496, 8582]}, {}, {"ids": ["11", 995.0]}]}),
    ("Decode", {"tokenizer": "gpt2", "sequences": [{"ids": [8582, 187]}], "asBytes": True}),
    ("Spans", {"tokenizer": "gpt2", "texts": ["a 🍣 b"], "unit": "OFFSET_UNIT_UTF16"}),
    ("Truncate", {"tokenizer": "gpt2", "texts": ["one two three", "a"], "maxTokens": 2, "keep": 2}),
    ("Chunk", {"tokenizer": "gpt2", "texts": ["One two. Three four."], "max_tokens": 3}),
    ("CountChat", {"tokenizer": "smollm2", "chat": CHAT}),
    ("EncodeChat", {"tokenizer": "smollm2", "chat": CHAT | {"contents": ["Other words"]}}),
    ("FitChat", {"tokenizer": "smollm2", "chat": CHAT, "maxTokens": 500}),
    ("GetTokenizer", {"tokenizer": "bert"}),
    ("ListTokenizers", {}),
]
FAILURES = [
    ("Count", {"texts": ["a"]}, 400),
    ("Count", {"tokenizer": "missing", "texts": ["a"]}, 404),
    ("Count", {"tokenizer": "<b>é</b>\r\nX: y"}, 400),
    ("Count", {"tokenizer": f"gpt2@sha256:{'0' * 64}", "texts": ["a"]}, 400),
    ("Count", {"tokenizer": "gpt2", "texts": [""] * (wire.MAX_BATCH_ITEMS + 1)}, 400),
    ("Decode", {"tokenizer": "gpt2", "sequences": [{"ids": [1]}, {"ids": [99999]}]}, 400),
    ("Encode", {"tokenizer": "gpt2", "texts": ["a"], "sampling": {"alpha": 1}}, 400),
    ("CountChat", {"tokenizer": "smollm2", "chat": {"requestJson": "["}}, 400),
]


@pytest.fixture(scope="module")
def over_grpc(server):
    def call(method, body):
        request = json_format.ParseDict(body, getattr(pb, f"{method}Request")())
        answer = channel.unary_unary(f"/{wire.SERVICE}/{method}")(request.SerializeToString())
        return getattr(pb, f"{method}Response").FromString(answer)

    with grpc.insecure_channel(server.address) as channel:
        yield call


def test_every_read_only_unary_method_is_served_and_tried_here():
    methods = pb.DESCRIPTOR.services_by_name["TokenizerService"].methods
    assert set(connect.METHODS) == {each.name for each in methods if not each.client_streaming} == dict(CALLS).keys()


@pytest.mark.parametrize(("method", "body"), CALLS, ids=[method for method, _ in CALLS])
def test_an_answer_is_grpcs_in_protobufs_own_json(server, over_grpc, method, body):
    reply = post(server, method, body)
    assert (reply.status, reply.headers["Content-Type"]) == (200, "application/json")
    assert reply.json == json_format.MessageToDict(over_grpc(method, body), always_print_fields_with_no_presence=True)


@settings(max_examples=40)
@given(st.lists(st.text(), max_size=4), st.booleans())
def test_a_count_equals_grpcs(server, over_grpc, items, escaped):
    body = {"tokenizer": "gpt2", "texts": items}
    reply = post(server, "Count", json.dumps(body, ensure_ascii=escaped).encode())
    assert reply.json["counts"] == over_grpc("Count", body).counts


@pytest.mark.parametrize(("method", "body", "status"), FAILURES, ids=range(len(FAILURES)))
def test_an_error_is_grpcs(server, over_grpc, method, body, status):
    with pytest.raises(grpc.RpcError) as caught:
        over_grpc(method, body)
    reply, metadata = post(server, method, body), dict(caught.value.trailing_metadata())
    expected = {"code": caught.value.code().name.lower(), "message": caught.value.details()}
    index = {"index": int(metadata[wire.INDEX_KEY])} if wire.INDEX_KEY in metadata else {}
    assert (reply.status, reply.json) == (status, expected | {"reason": metadata[wire.REASON_KEY]} | index)
    assert {key: reply.headers[key] for key in metadata} == metadata


def test_answers_hold_only_kinds_that_the_writer_knows():
    def kinds(message):
        for field in message.fields:
            assert not field.containing_oneof
            yield from kinds(field.message_type) if field.message_type else [field.type]

    known = {getattr(FieldDescriptor, f"TYPE_{name}") for name in ("STRING", "BYTES", "BOOL", "UINT32", "FIXED32")}
    assert {kind for name in connect.METHODS for kind in kinds(getattr(pb, f"{name}Response").DESCRIPTOR)} == known


@pytest.mark.parametrize(
    ("method", "body", "words"),
    [
        ("Count", b"", "not JSON"),
        ("Count", b'{"texts": ["a"', "line 1 column 15"),
        ("Count", b'["a"]', "must be a JSON object"),
        ("Count", b'{"texts": ["caf\xe9"]}', "not UTF-8 at byte 15"),
        ("Count", b'{"texts": ' + b"[" * 100_000, "nested too deeply"),
        ("Count", {"tokenizer": "gpt2", "text": "a"}, 'no field named "text"'),
        ("Count", {"tokenizer": "gpt2", "texts": "a"}, "`texts` must be a list of strings"),
        ("Count", {"tokenizer": "gpt2", "texts": ["a", None]}, "`texts` must be a list of strings"),
        ("Count", {"tokenizer": 5}, "tokenizer"),
        ("Count", {"tokenizer": "\ud800"}, "does not fit CountRequest"),
        ("Count", {"tokenizer": "gpt2", "\ud800": 1}, "does not fit CountRequest"),
        ("Count", {"tokenizer": "gpt2", "parseSpecial": "false"}, "parseSpecial"),
        ("Count", {"tokenizer": "gpt2", "limit": -1}, "limit"),
        ("Count", b'{"tokenizer": "gpt2", "limit": 1e999}', "limit"),
        ("Encode", b'{"tokenizer": "t5", "sampling": {"alpha": 1' + b"0" * 400 + b"}}", "does not fit EncodeRequest"),
        ("Encode", {"tokenizer": "t5", "sampling": 3}, "sampling"),
        ("Encode", {"tokenizer": "t5", "sampling": [[]]}, "sampling"),
        ("Decode", {"tokenizer": "gpt2", "sequences": [[1, 2]]}, '{"ids": [1, 2]}'),
        ("Decode", {"tokenizer": "gpt2", "sequences": [{"ids": [1 << 32]}]}, "out of range"),
        ("Decode", {"tokenizer": "gpt2", "sequences": [{"ids": [True]}]}, "does not fit DecodeRequest"),
        ("Decode", {"tokenizer": "gpt2", "sequences": [{"ids": [1], "id": 2}]}, 'no field named "id"'),
        ("Spans", {"tokenizer": "gpt2", "unit": "bytes"}, "unit"),
        ("Spans", b'{"tokenizer": "gpt2", "unit": Infinity}', "does not fit SpansRequest"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_told_what_is_wrong(server, method, body, words):
    reply = post(server, method, body)
    assert reply.status == 400
    assert words in reply.json["message"]


def test_a_lone_surrogate_is_the_replacement_character(server):
    assert post(server, "Encode", {"tokenizer": "gpt2", "texts": ["a\ud83c"]}).json == (
        post(server, "Encode", {"tokenizer": "gpt2", "texts": ["a\ufffd"]}).json
    )
    chats = [{"tokenizer": "smollm2", "chat": CHAT | {"contents": [text]}} for text in ("\ud83c", "\ufffd")]
    assert post(server, "EncodeChat", chats[0]).json["result"] == post(server, "EncodeChat", chats[1]).json["result"]


def test_bodies_as_tools_really_send_them(server):
    plain = json.dumps({"tokenizer": "gpt2", "texts": ["Hello, world!"]}, indent=1).encode()
    for body, headers in [
        (b"\xef\xbb\xbf" + plain.replace(b"\n", b"\r\n") + b"\r\n\r\n", {}),
        (plain, {"Content-Type": "Application/JSON; charset=utf-8", "Connect-Protocol-Version": "1"}),
        (gzip.compress(plain), {"Content-Encoding": "gzip"}),
        (iter([plain[:9], plain[9:]]), {"Connect-Timeout-Ms": "60000"}),
    ]:
        assert post(server, "Count", body, headers).json["counts"] == [4]
    assert post(server, "Count", plain, {"Content-Encoding": "gzip"}).status == 400


def test_a_body_past_a_limit_is_refused(server):
    connection = connection_to(server)
    headers = {"Content-Type": "application/json", "Content-Length": wire.MAX_MESSAGE_BYTES + 1}
    connection.request("POST", f"/{wire.SERVICE}/Count", headers=headers)  # and none of it is sent
    assert json.load(connection.getresponse())["reason"] == "LIMIT_EXCEEDED"
    connection.close()
    inflating = gzip.compress(b" " * (wire.MAX_MESSAGE_BYTES + 1))  # so small that it arrives at once
    assert post(server, "Count", inflating, {"Content-Encoding": "gzip"}).json["reason"] == "LIMIT_EXCEEDED"
    many = b'{"texts": [' + b"[]," * MAX_JSON_BODY_VALUES + b"[]]}"
    assert "2,097,152 values" in post(server, "Count", many).json["message"]


def test_what_looks_like_values_inside_a_text_is_not_limited(server, over_grpc):
    body = {"tokenizer": "gpt2", "texts": ["\\", '"[, ' * MAX_JSON_BODY_VALUES], "limit": 10}
    assert post(server, "Count", body).json["counts"] == over_grpc("Count", body).counts


def test_a_deadline_ends_a_call(server):
    body = {"tokenizer": "gpt2", "texts": [LONG] * 10}
    reply = post(server, "Spans", body, {"Connect-Timeout-Ms": "1"})
    assert (reply.status, reply.json["code"]) == (504, "deadline_exceeded")
    assert post(server, "Count", {"tokenizer": "gpt2"}, {"Connect-Timeout-Ms": "soon"}).status == 400


def test_writing_and_streaming_methods_are_not_served(server):
    for reply in (
        post(server, "Train", {}),
        post(server, "EncodeStream", {}),
        send(server, "GET", f"/{wire.SERVICE}/Count"),
    ):
        assert (reply.status, reply.json["code"]) == (404, "unimplemented")


def test_calls_are_in_the_same_metrics(server):
    before = server.metrics()
    post(server, "Count", {"tokenizer": "gpt2", "texts": ["Hello, world!"]})
    post(server, "Count", b"{")
    after = server.metrics()
    rises = {name: value - before.get(name, 0) for name, value in after.items()}
    assert rises['tokpin_requests_total{code="OK",method="Count"}'] == 1
    assert rises['tokpin_requests_total{code="INVALID_ARGUMENT",method="Count"}'] == 1
    assert rises['tokpin_tokens_total{method="Count"}'] == 4
    assert after["tokpin_bytes_in_flight"] == after["tokpin_calls_in_flight"] == 0
