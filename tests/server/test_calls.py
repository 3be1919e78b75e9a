"""The contract as a raw gRPC client sees it."""

import json

import pytest
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import real, texts
from tests.server.calls import SERVING, Outbox, refusal
from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire
from tokpin_server.limits import INLINE_BYTES, SLICE_BYTES

TEXT = "Hello, wörld! 你好 🙂\r\n"


def ids(*values):
    return pb.TokenIds(ids=values)


@given(st.lists(st.integers(0, 2**32 - 1), max_size=5000))
def test_packing_equals_protobufs_own(values):
    message = pb.TokenIds()
    wire.pack(message, b"".join(value.to_bytes(4, "little") for value in values))
    assert list(message.ids) == values
    assert wire.unpack(pb.TokenIds(ids=values)).cast("I").tolist() == values


@pytest.mark.parametrize("name", ["gpt2", "bert", "t5"])
def test_every_size_of_text_gives_the_engines_answer_in_one_batch(raw, name):
    engine = real.load(name)
    batch = [TEXT, "", *(texts.document(size) for size in (INLINE_BYTES, 2 * SLICE_BYTES, SLICE_BYTES // 2)), TEXT]
    expected = engine.encode_batch(batch)

    encoded = raw.Encode(pb.EncodeRequest(tokenizer=name, texts=batch))
    assert encoded.digest == engine.digest
    assert [list(result.ids) for result in encoded.results] == expected
    assert raw.Count(pb.CountRequest(tokenizer=name, texts=batch)).counts == list(map(len, expected))
    assert raw.Decode(pb.DecodeRequest(tokenizer=name, sequences=encoded.results)).texts == engine.decode_batch(
        expected
    )
    as_bytes = raw.Decode(pb.DecodeRequest(tokenizer=name, sequences=encoded.results, as_bytes=True))
    assert as_bytes.data == list(map(engine.decode_bytes, expected))


def test_special_tokens_are_added_unless_turned_off(raw):
    def count(**options):
        return raw.Count(pb.CountRequest(tokenizer="bert", texts=["hello"], **options)).counts[0]

    assert (count(), count(add_special_tokens=True), count(add_special_tokens=False)) == (3, 3, 1)


def test_an_empty_batch_has_an_empty_answer(raw):
    answer = raw.Count(pb.CountRequest(tokenizer="gpt2"))
    assert (answer.digest, answer.counts) == (real.load("gpt2").digest, [])


@pytest.mark.parametrize("limit", [0, 100])
def test_a_limit_stops_a_long_count_early(raw, limit):
    short, long = raw.Count(pb.CountRequest(tokenizer="gpt2", texts=["", "word " * 10**6], limit=limit)).counts
    assert short == 0
    assert limit < long < 10_000


def test_a_stream_answers_a_limit_before_its_end(raw):
    with Outbox() as outbox:
        outbox.put(pb.CountStreamRequest(tokenizer="gpt2", data=b"word " * 10**5, limit=100))
        assert 100 < raw.CountStream(iter(outbox), timeout=30).count < 10_000


@pytest.mark.parametrize(
    ("ref", "code", "reason"),
    [
        ("", "INVALID_ARGUMENT", "INVALID_ARGUMENT"),
        ("../names/gpt2", "INVALID_ARGUMENT", "INVALID_ARGUMENT"),
        ("界" * 100_000, "INVALID_ARGUMENT", "INVALID_ARGUMENT"),
        ("missing", "NOT_FOUND", "TOKENIZER_NOT_FOUND"),
        ("gpt2:99", "NOT_FOUND", "TOKENIZER_NOT_FOUND"),
        ("gpt2@sha256:" + "0" * 64, "FAILED_PRECONDITION", "PIN_MISMATCH"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_bad_reference(raw, ref, code, reason):
    assert refusal(raw.count, ref)[:2] == (code, reason)


def test_a_pin_is_not_met_by_a_loaded_tokenizer_of_another_name(raw):
    assert refusal(raw.count, f"gpt2@{raw.get('bert').digest}").reason == "PIN_MISMATCH"


@pytest.mark.parametrize("method", ["Count", "Encode", "Spans", "Truncate", "Chunk"])
@pytest.mark.parametrize("size", [10, 2 * SLICE_BYTES])
def test_invalid_utf8_is_reported_by_item_and_offset(raw, method, size):
    kind = getattr(pb, f"{method}Request")
    budget = {"max_tokens": 500} if method in ("Truncate", "Chunk") else {}
    payload = kind(tokenizer="gpt2", texts=["fine", "a " * (size // 2) + "BAD", "fine"], **budget).SerializeToString()
    refused = refusal(raw.send_bytes, method, payload.replace(b"BAD", b"\xffAD"))
    assert (refused.reason, refused.trailers[wire.INDEX_KEY]) == ("INVALID_TEXT", "1")
    assert str(size) in refused.message.replace(",", "")


@pytest.mark.parametrize("before", [1, SLICE_BYTES])
def test_an_unknown_id_is_named(raw, before):
    refused = refusal(raw.Decode, pb.DecodeRequest(tokenizer="gpt2", sequences=[ids(1), ids(*[1] * before, 999_999)]))
    assert (refused.reason, refused.trailers[wire.INDEX_KEY]) == ("UNKNOWN_ID", "1")
    assert f"ID 999999 at index {before} " in refused.message


def test_an_unknown_choice_is_refused(raw):
    assert refusal(raw.Spans, pb.SpansRequest(tokenizer="gpt2", texts=["a"], unit=9)).reason == "INVALID_ARGUMENT"


@pytest.mark.parametrize(
    ("chat", "reason"),
    [
        ({"request_json": "{"}, "INVALID_CHAT"),
        ({"request_json": "[]"}, "INVALID_CHAT"),
        ({"request_json": "{}"}, "INVALID_CHAT"),
        ({"request_json": '{"messages": [{"role": "user", "content": ""}]}', "contents": ["a", "b"]}, "INVALID_CHAT"),
        ({"request_json": "[" * 100_000}, "LIMIT_EXCEEDED"),
    ],
)
def test_a_bad_chat(raw, chat, reason):
    assert refusal(raw.CountChat, pb.CountChatRequest(tokenizer="smollm2", chat=chat)).reason == reason


def test_a_whole_request_body_is_counted_as_it_is(raw):
    messages = [{"role": "user", "content": "half an emoji: \ud83d"}]
    body = json.dumps({"messages": messages, "temperature": 0.2, "stream": True})
    answer = raw.CountChat(pb.CountChatRequest(tokenizer="smollm2", chat={"request_json": body}))
    assert answer.total == real.load("smollm2").count_chat(messages).total


@settings(max_examples=150)
@given(st.sampled_from(["Count", "Encode", "Decode", "Spans", "Chunk", "Truncate", "FitChat"]), st.binary(max_size=24))
def test_no_bytes_are_an_internal_error(raw, method, junk):
    payload = pb.CountRequest(tokenizer="gpt2").SerializeToString() + junk
    call = raw.channel.unary_unary(f"/{wire.SERVICE}/{method}").future(payload)
    assert call.code().name in ("OK", "INVALID_ARGUMENT", "NOT_FOUND", "FAILED_PRECONDITION"), call.details()


def test_a_failed_batch_does_not_end_its_stream(raw):
    batches = [[ids(15496)], [ids(1), ids(999_999)], [ids(995)]]
    first, failed, last = raw.DecodeBatches(
        pb.DecodeBatchesRequest(request={"tokenizer": "gpt2", "sequences": batch}) for batch in batches
    )
    assert (first.response.texts, last.response.texts) == (["Hello"], [" world"])
    assert (failed.error.code, failed.error.reason, failed.error.index) == (3, "UNKNOWN_ID", 1)


def test_batches_are_answered_in_order(raw):
    batches = [{"tokenizer": "gpt2", "texts": [" a" * size]} for size in (300_000, 1, 50_000, 2)]
    counted = raw.CountBatches(pb.CountBatchesRequest(request=batch) for batch in batches)
    encoded = raw.EncodeBatches(pb.EncodeBatchesRequest(request=batch) for batch in batches)
    assert [answer.response.counts[0] for answer in counted] == [300_000, 1, 50_000, 2]
    assert [len(answer.response.results[0].ids) for answer in encoded] == [300_000, 1, 50_000, 2]


@pytest.mark.parametrize("method", ["EncodeStream", "CountStream", "DecodeStream", "ImportTokenizer"])
@pytest.mark.parametrize("messages", [0, 2])
def test_a_stream_without_its_last_message_has_no_result(raw, method, messages):
    request = getattr(pb, f"{method}Request")(**{"name" if method == "ImportTokenizer" else "tokenizer": "gpt2"})
    assert refusal(getattr(raw, method), iter([request] * messages))[:2] == ("ABORTED", "STREAM_INCOMPLETE")


def test_a_large_part_comes_back_in_messages_that_a_default_client_takes(raw):
    answers = list(
        raw.EncodeStream(iter([pb.EncodeStreamRequest(tokenizer="gpt2", data=b"\x01" * 1_200_000, last=True)]))
    )
    assert sum(len(answer.result.ids) for answer in answers) == 1_200_000
    assert max(answer.ByteSize() for answer in answers) < 4 << 20
    assert [answer.last for answer in answers] == [False] * (len(answers) - 1) + [True]


def test_describing_a_tokenizer(raw):
    bert, smollm2 = raw.get("bert"), raw.get("smollm2")
    assert (bert.name, bert.version, bert.model, bert.vocab_size) == ("bert", 1, "wordpiece", 30522)
    assert (bert.bos, bert.eos, bert.control_tokens["[MASK]"], bert.chat_templates) == ([101], [102], 103, [])
    assert smollm2.chat_templates == ["default"]


def test_health_and_reflection(raw):
    assert raw.check() == raw.check(wire.SERVICE) == SERVING
    assert refusal(raw.check, "other").code == "NOT_FOUND"
    database = ProtoReflectionDescriptorDatabase(raw.channel)
    assert wire.SERVICE in database.get_services()
    assert database.FindFileContainingSymbol(wire.SERVICE).name == pb.DESCRIPTOR.name


def test_metrics_follow_the_calls(server, raw):
    request = pb.CountRequest(tokenizer="gpt2", texts=["Hello world", "a", "b"])
    before = server.metrics()
    raw.Count(request)
    refusal(raw.count, "sha256:" + "0" * 64)
    rise = {name: value - before.get(name, 0) for name, value in server.metrics().items()}

    assert rise['tokpin_requests_total{code="OK",method="Count"}'] == 1
    assert rise['tokpin_requests_total{code="FAILED_PRECONDITION",method="Count"}'] == 1
    assert rise["tokpin_pin_failures_total"] == 1
    assert rise['tokpin_tokens_total{method="Count"}'] == 4
    assert rise['tokpin_request_bytes_total{method="Count"}'] == request.ByteSize()
    assert rise['tokpin_batch_size_bucket{le="2.0",method="Count"}'] == 0
    assert rise['tokpin_batch_size_bucket{le="4.0",method="Count"}'] == 1
    assert rise['tokpin_request_duration_seconds_count{method="Count"}'] == 2
    assert 'tokpin_request_duration_seconds_bucket{le="5e-05",method="Count"}' in rise
