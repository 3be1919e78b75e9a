"""Limits, overload, deadlines and idle streams."""

import asyncio
import itertools
import threading
from concurrent.futures import CancelledError

import grpc
import pytest

from tests.oversized import REQUESTS
from tests.programs import eventually
from tests.server.calls import OPTIONS, SERVING, Outbox, Raw, artifact_path, refusal, stalled, tiny
from tests.servers import serve
from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire
from tokpin.v1.tokenizer_pb2_grpc import TokenizerServiceStub
from tokpin_core import cancellation, formats
from tokpin_core.store import Store
from tokpin_core.tokenizer import Tokenizer
from tokpin_server.admission import Admission, Ticket, finish_here
from tokpin_server.errors import ItemError
from tokpin_server.handlers import documents
from tokpin_server.limits import LARGE_BYTES, MAX_CALLS_A_CONNECTION, MAX_DECODED_BYTES, MAX_SAMPLED_BYTES
from tokpin_server.metrics import Metrics

MIB = 1 << 20


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    Store(store).add(tiny("ab"), "tiny")
    with serve(store=store, max_inflight_mb=4, stream_idle_seconds=0.5) as server:
        yield server


def is_at_rest(server):
    metrics = server.metrics()
    return metrics["tokpin_calls_in_flight"] == metrics["tokpin_bytes_in_flight"] == 0


def test_a_message_past_the_limit(raw):
    assert refusal(raw.count, "gpt2", "a" * wire.MAX_MESSAGE_BYTES).code == "RESOURCE_EXHAUSTED"


def test_a_batch_at_the_limit_and_past_it(raw):
    for text in ("", "forty bytes of text, so a large request."):
        request = pb.CountRequest(tokenizer="gpt2", texts=[text] * wire.MAX_BATCH_ITEMS)
        assert len(raw.Count(request).counts) == wire.MAX_BATCH_ITEMS
        request.texts.append(text)
        assert refusal(raw.Count, request)[:2] == ("OUT_OF_RANGE", "LIMIT_EXCEEDED")


def test_millions_of_empty_items_are_refused_before_they_are_parsed(raw):
    # The last byte would be a parse error.
    assert refusal(raw.send_bytes, "Decode", b"\x12\x00" * (8 * MIB) + b"\xff").reason == "LIMIT_EXCEEDED"


def test_ids_that_expand_past_the_limit(raw):
    longest = raw.Encode(pb.EncodeRequest(tokenizer="gpt2", texts=["-" * 64])).results[0].ids[0]
    request = pb.DecodeRequest(tokenizer="gpt2")
    wire.pack(request.sequences.add(), longest.to_bytes(4, "little") * (MAX_DECODED_BYTES // 64 + 1))
    assert refusal(raw.Decode, request).reason == "LIMIT_EXCEEDED"


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("spans", "16,777,216 spans"),
        ("chunks", "2,097,152 chunks"),
        ("chunks that overlap", "2,097,152 chunks"),
        ("a large budget to truncate to", "max_tokens over 524,288"),
        ("a large budget for chunks", "max_tokens over 524,288"),
        ("a text to sample", f"{MAX_SAMPLED_BYTES >> 20} MiB"),
        ("values in a chat", "2,097,152 values"),
        ("contents in a chat", "100,000 messages"),
    ],
)
def test_a_request_that_would_take_gigabytes_is_refused(raw, case, words):
    method, request = REQUESTS[case]("gpt2")
    refused = refusal(raw.send_bytes, method, request)
    assert refused.reason == "LIMIT_EXCEEDED"
    assert words in refused.message


@pytest.mark.parametrize("case", ["values in a file", "the highest ID", "added tokens", "states of a pattern"])
def test_an_upload_past_a_limit_stores_nothing(raw, case):
    assert refusal(raw.send_bytes, *REQUESTS[case]("")).reason == "LIMIT_EXCEEDED"
    assert refusal(raw.get, "refused").reason == "TOKENIZER_NOT_FOUND"


@pytest.mark.parametrize(
    ("limit", "most", "handler", "message"),
    [
        ("MAX_SPANS", 6, documents.spans, pb.SpansRequest()),
        ("MAX_CHUNKS", 6, documents.chunk, pb.ChunkRequest(max_tokens=1)),
        ("MAX_DECODED_BYTES", 8, documents.chunk, pb.ChunkRequest(max_tokens=1)),
    ],
)
def test_the_limits_on_an_answer_cover_its_whole_batch(monkeypatch, limit, most, handler, message):
    monkeypatch.setattr(documents, limit, most)
    message.texts.extend(["abcd", "abcd"])
    assert finish_here(handler(Tokenizer(tiny("ab")), message))[1] == 6
    message.texts.append("e")
    with pytest.raises(ItemError) as raised:
        finish_here(handler(Tokenizer(tiny("ab")), message))
    assert (raised.value.index, raised.value.error.reason) == (2, "LIMIT_EXCEEDED")


def test_one_texts_chunks_are_found_in_steps():
    request = pb.ChunkRequest(texts=["a b " * 5000], max_tokens=1)
    assert len(list(documents.chunk(Tokenizer(tiny("ab")), request))) >= 9


def test_a_truncation_stops_once_it_is_cancelled():
    with pytest.raises(CancelledError):
        cancellation.run(lambda: Tokenizer(tiny("ab")).truncate("a b c", 2), lambda: True)


def test_an_endless_upload(raw):
    parts = itertools.repeat(pb.ImportTokenizerRequest(name="endless", data=bytes(8 * MIB)))
    refused = refusal(raw.ImportTokenizer, parts)
    assert refused.reason == "LIMIT_EXCEEDED"
    assert f"{formats.MAX_SOURCE_BYTES >> 20} MiB" in refused.message


def test_overload_sheds_large_requests_while_small_ones_and_health_pass(tight):
    raw, version = Raw(tight), Store(tight.store).add(tiny("cd"), "slow")
    large = "a " * LARGE_BYTES
    with stalled(artifact_path(tight.store, version)):
        waiting = raw.Count.future(pb.CountRequest(tokenizer="slow", texts=[large]))
        eventually(lambda: tight.metrics()["tokpin_bytes_in_flight"] > len(large))

        refused = refusal(raw.count, "tiny", large)
        assert refused[:2] == ("RESOURCE_EXHAUSTED", "OVERLOADED")
        assert int(refused.trailers[wire.RETRY_AFTER_KEY]) > 0
        assert raw.count("tiny") == 1
        assert raw.count("tiny", "ab" * 100_000) == 100_000
        assert raw.check() == SERVING

        waiting.cancel()
        eventually(lambda: is_at_rest(tight))
        assert raw.count("tiny", large) == len(large)


def test_a_burst_of_small_calls_waits_and_none_fails(tight):
    async def burst():
        async with grpc.aio.insecure_channel(tight.address, OPTIONS) as channel:
            count, request = TokenizerServiceStub(channel).Count, pb.CountRequest(tokenizer="tiny", texts=["ab"])
            await count(request)
            return await asyncio.gather(*(count(request) for _ in range(4 * MAX_CALLS_A_CONNECTION)))

    assert {answer.counts[0] for answer in asyncio.run(burst())} == {1}


def test_a_deadline_frees_what_its_call_held(tight):
    request = pb.ChunkRequest(tokenizer="tiny", texts=["a b. " * 200] * 30_000, max_tokens=8, omit_text=True)
    assert refusal(Raw(tight).Chunk, request, timeout=0.5).code == "DEADLINE_EXCEEDED"
    eventually(lambda: is_at_rest(tight))
    assert tight.metrics()['tokpin_tokens_total{method="Chunk"}'] == 0


def test_calls_that_wait_for_renderers_leave_threads_for_other_work():
    released = threading.Event()

    async def work_beside_waiting_calls():
        admission = Admission(MIB, Metrics(1).rows[0])
        waiting = [asyncio.create_task(Ticket(admission, waits=True).run(released.wait)) for _ in range(16)]
        await asyncio.sleep(0)
        try:
            return await asyncio.wait_for(Ticket(admission).run(lambda: "done"), 30)
        finally:
            released.set()
            await asyncio.gather(*waiting)

    assert asyncio.run(work_beside_waiting_calls()) == "done"


def test_cancelled_work_takes_no_further_step():
    entered, cancelled, taken = threading.Event(), threading.Event(), []

    def steps():
        for step in range(100):
            taken.append(step)
            entered.set()
            cancelled.wait()
            yield

    async def cancel_in_first_step():
        admission = Admission(MIB, Metrics(1).rows[0])
        task = asyncio.create_task(Ticket(admission).finish(steps()))
        await asyncio.to_thread(entered.wait)
        task.cancel()
        cancelled.set()
        await asyncio.sleep(0.05)
        admission.common.threads.shutdown()

    asyncio.run(cancel_in_first_step())
    assert taken == [0]


@pytest.mark.parametrize("method", ["EncodeStream", "CountBatches", "Train"])
def test_a_silent_stream_is_ended(tight, method):
    with Outbox() as outbox:
        assert refusal(getattr(Raw(tight), method), iter(outbox))[:2] == ("ABORTED", "STREAM_IDLE")


def test_a_caller_that_never_reads_is_held_back_and_then_let_go(tight):
    sent = itertools.count()
    parts = (pb.EncodeStreamRequest(tokenizer="tiny", data=b"a " * 100_000) for _ in sent)
    call = Raw(tight).EncodeStream(parts)
    eventually(
        lambda: tight.metrics().get('tokpin_requests_total{code="ABORTED",method="EncodeStream"}') and is_at_rest(tight)
    )
    assert next(sent) < 500
    call.cancel()
