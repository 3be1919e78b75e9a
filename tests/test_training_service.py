"""The Train call against a real server: through both clients, and raw, to break it off."""

import asyncio
import contextlib
import os
import queue
import signal

import grpc
import psutil
import pytest

from tests import texts
from tests.programs import eventually
from tests.servers import serve
from tokpin import AsyncClient, Client, TokpinError
from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire
from tokpin.v1.tokenizer_pb2_grpc import TokenizerServiceStub
from tokpin_core.store import Store
from tokpin_core.tokenizer import Tokenizer
from tokpin_core.training import Options, train

FINISH = pb.TrainRequest(finish=pb.TrainFinish())


@pytest.fixture(scope="module")
def server():
    with serve() as running:
        yield running


@pytest.fixture
def client(server):
    with Client(server.address) as client:
        yield client


def digest(documents, **options):
    return Tokenizer(train(documents, Options(**options)).spec).digest


def start(name, **options):
    return pb.TrainRequest(start=pb.TrainStart(name=name, **{"vocab_size": 300} | options))


def corpus(*parts, unfinished=False):
    return pb.TrainRequest(corpus=pb.TrainCorpus(parts=parts, unfinished=unfinished))


@contextlib.contextmanager
def raw_call(server, *messages):
    """The call, and a queue for more messages. None ends them."""
    outbox = queue.SimpleQueue()
    for message in messages:
        outbox.put(message)
    with grpc.insecure_channel(server.address) as channel:
        call = TokenizerServiceStub(channel).Train(iter(outbox.get, None))  # it would be cancelled if it were dropped
        try:
            yield call, outbox
        finally:
            outbox.put(None)


def failure(call):
    with pytest.raises(grpc.RpcError):
        list(call)
    return dict(call.trailing_metadata())[wire.REASON_KEY], call.details()


def jobs(server):
    children = psutil.Process(server.process.pid).children(recursive=True)
    return [child for child in children if "tokpin_server.training_job" in child.cmdline()]


def the_job(server):
    return eventually(lambda: jobs(server), ignoring=(psutil.Error,), seconds=15)[0]


def assert_ends_with_nothing_stored(server, job, name):
    eventually(lambda: not job.is_running() or job.status() == psutil.STATUS_ZOMBIE, ignoring=(psutil.Error,))
    assert name not in {version.name for version in Store(server.store).versions()}


def test_the_sync_client_trains_a_version_that_is_served_at_once_and_extends_it(client):
    text, events = texts.document() * 3, []
    documents = [text, "", *texts.SAMPLES.values()]
    result = client.train(documents, name="sync", vocab_size=900, special_tokens=["<s>"], progress=events.append)
    assert result.digest == digest(documents, vocab_size=900, special_tokens=["<s>"])
    assert (result.name, result.version, result.vocab_size, result.documents) == ("sync", 1, 900, len(documents))
    assert result.corpus_bytes == len("".join(documents).encode())
    assert (events[0].phase, events[-1].phase) == ("counting", "merging")

    first = client.tokenizer(f"sync@{result.digest}")
    assert client.train(["zorblatt " * 9], name="sync", base="sync:1", vocab_size=920).version == 2
    assert client.tokenizer("sync").count("zorblatt") == 1 < first.count("zorblatt")


def test_the_async_client_trains_from_parts_cut_inside_characters(server):
    data = texts.MIXED.encode()

    async def parts():
        for place in range(0, len(data), 7):
            yield data[place : place + 7]

    async def documents():
        yield parts()
        yield "one more"

    async def run():
        async with AsyncClient(server.address) as client:
            result = await client.train(documents(), name="async", algorithm="unigram", vocab_size=500)
            tokenizer = await client.tokenizer("async")
            return result.digest, await tokenizer.decode(await tokenizer.encode(texts.MIXED))

    assert asyncio.run(run()) == (digest([data, "one more"], algorithm="unigram", vocab_size=500), texts.MIXED)


def test_a_document_goes_on_across_messages(server):
    messages = (
        corpus(b"ab", b"a\xe7", unfinished=True),
        corpus(),
        corpus(b"\x8c", unfinished=True),
        corpus(b"\xabb", b""),
    )
    with raw_call(server, start("cut"), *messages, FINISH) as (call, _):
        result = list(call)[-1].result
    assert (result.digest, result.documents) == (digest(["ab", "a猫b"], vocab_size=300), 3)


@pytest.mark.parametrize(
    ("documents", "options", "reason", "message"),
    [
        ([], {}, "INVALID_CORPUS", "is empty"),
        (["text"], {"vocab_size": 100}, "INVALID_CORPUS", "at least 256"),
        (["text"], {"algorithm": "lzw"}, "INVALID_ARGUMENT", "Unknown algorithm"),
        (["text"], {"name": "a/../b"}, "INVALID_ARGUMENT", "name"),
        (["text"], {"base": "absent"}, "TOKENIZER_NOT_FOUND", "absent"),
        (["text"], {"base": __file__}, "INVALID_ARGUMENT", "not a tokenizer reference"),
    ],
)
def test_refusals_reach_the_client(client, documents, options, reason, message):
    with pytest.raises(TokpinError, match=message) as caught:
        client.train(documents, **{"name": "refused", "vocab_size": 300} | options)
    assert caught.value.reason == reason


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        ([], "INVALID_ARGUMENT"),
        ([corpus(b"text"), FINISH], "INVALID_ARGUMENT"),
        ([start("broken"), start("broken"), corpus(b"text"), FINISH], "INVALID_ARGUMENT"),
        ([start("broken"), corpus(b"text", unfinished=True), FINISH], "INVALID_ARGUMENT"),
        ([start("broken"), corpus(b"text")], "STREAM_INCOMPLETE"),
    ],
)
def test_a_broken_stream_stores_nothing(server, messages, reason):
    with raw_call(server, *messages, None) as (call, _):
        assert failure(call)[0] == reason
    assert not jobs(server)
    assert "broken" not in {version.name for version in Store(server.store).versions()}


@pytest.mark.parametrize("finished", [False, True])
def test_a_job_runs_alone_at_low_priority_until_it_is_cancelled(server, client, finished):
    with raw_call(server, start("cancelled"), corpus(b"text")) as (call, outbox):
        job = the_job(server)
        assert eventually(lambda: job.nice() == 19)
        with pytest.raises(TokpinError, match="limit of training jobs") as caught:
            client.train(["text"], name="second", vocab_size=300)
        assert caught.value.reason == "OVERLOADED"
        if finished:
            job.suspend()  # so that it cannot win the race with the cancel
            outbox.put(FINISH)
        call.cancel()
    assert_ends_with_nothing_stored(server, job, "cancelled")


def test_a_killed_job_is_reported_and_frees_its_place(server, client):
    with raw_call(server, start("killed"), corpus(b"text")) as (call, _):
        job = the_job(server)
        job.kill()
        assert "was killed" in failure(call)[1]
    assert_ends_with_nothing_stored(server, job, "killed")
    assert client.train(["text"], name="next", vocab_size=300).version == 1


@pytest.mark.slow
def test_workers_share_the_job_limit_and_a_job_ends_with_its_worker():
    with serve(workers=2) as server, raw_call(server, start("orphan"), corpus(b"text")):
        job = the_job(server)
        for _ in range(8):
            with Client(server.address) as client, pytest.raises(TokpinError, match="limit of training jobs"):
                client.train(["text"], name="second", vocab_size=300)
        os.kill(job.ppid(), signal.SIGKILL)
        assert_ends_with_nothing_stored(server, job, "orphan")
