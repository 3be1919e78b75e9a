"""Two servers that share one store on a real SeaweedFS."""

import asyncio
import contextlib
import json
import signal
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import obstore.exceptions
import pytest
from obstore.store import S3Store

from tests import programs
from tests.servers import serve
from tokpin import AsyncClient, Client, TokpinError
from tokpin_core import artifact
from tokpin_core.spec import Bpe, Spec

pytestmark = pytest.mark.slow

CORPUS = ["low lower newest widest " * 20]


def artifact_with(token):
    """Each two-byte token makes another tokenizer, in which it alone is ID 256."""
    return artifact.dump(Spec((*(bytes([byte]) for byte in range(256)), token.encode()), Bpe()))


@pytest.fixture(scope="module")
def seaweedfs(tmp_path_factory):
    """The process. While it runs, the AWS_ variables lead to it."""
    weed, folder = programs.require("weed"), tmp_path_factory.mktemp("seaweedfs")
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, programs.free_ports(len(names)), strict=True))
    identity = {"name": "test", "credentials": [{"accessKey": "test", "secretKey": "test"}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    command = [weed, "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", f"-dir={folder}"]
    command += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=32"]
    command += ["-volume.minFreeSpace=100MiB", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    variables = {
        "AWS_ENDPOINT": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_REGION": "us-east-1",
        "AWS_ALLOW_HTTP": "true",
    }
    with pytest.MonkeyPatch.context() as environment:
        environment.delenv("AWS_ENDPOINT_URL", raising=False)  # a developer's own would win over ours
        environment.delenv("AWS_ENDPOINT_URL_S3", raising=False)
        environment.delenv("AWS_SESSION_TOKEN", raising=False)
        flags = [f"-{name}={port}" for name, port in ports.items()]
        with programs.running(*command, *flags, log=folder / "log", cwd=folder) as process:
            for name, value in variables.items():
                environment.setenv(name, value)
            bucket = S3Store("tokpin", retry_config={"max_retries": 0})  # the first write makes it
            programs.eventually(lambda: bucket.put("ready", b"yes"), ignoring=(obstore.exceptions.BaseError, OSError))
            yield process


@pytest.fixture
def store(seaweedfs):
    return f"s3://tokpin/{uuid.uuid4().hex}"


@pytest.fixture
def clients(store):
    """One for each replica."""
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(serve(store=store, workers=2)) for _ in range(2)]
        yield [stack.enter_context(Client(server.address, timeout=120)) for server in servers]


def test_a_version_trained_on_one_is_served_by_the_other(clients):
    one, other = clients
    for version, size in enumerate((260, 270), 1):
        trained = one.train(CORPUS, name="shared", vocab_size=size)
        pin = f"shared@{trained.digest}"
        assert (trained.version, other.tokenizer(pin).encode(CORPUS[0])) == (
            version,
            one.tokenizer(pin).encode(CORPUS[0]),
        )
        programs.eventually(lambda: other.tokenizer("shared").digest == trained.digest)  # noqa: B023


def test_racing_imports_lose_nothing(clients):
    tokens = [f"{letter}!" for letter in "abcdefghijkl"]
    start = threading.Barrier(len(tokens))

    def upload(number):
        start.wait()
        return clients[number % 2].import_tokenizer(artifact_with(tokens[number]), name="raced")

    with ThreadPoolExecutor(len(tokens)) as pool:
        versions = list(pool.map(upload, range(len(tokens))))
    assert sorted(each.version for each in versions) == list(range(1, len(tokens) + 1))
    for client in clients:
        for token, version in zip(tokens, versions, strict=True):
            assert client.tokenizer(f"raced:{version.version}").encode(token) == [256]


@contextlib.contextmanager
def under_load(address, name, *, at_most_seconds=300):
    """Both clients call all the while, and a failed call fails the test. Gives a function that waits for more calls."""
    done, deadline, answers = threading.Event(), time.monotonic() + at_most_seconds, []
    text = "a! " * 1000

    def going():
        return not done.is_set() and time.monotonic() < deadline

    def call():
        with Client(address) as client:
            tokenizer = client.tokenizer(name)
            while going():
                answers.append(tokenizer.count(text))

    async def call_in_batches():
        async with AsyncClient(address) as client:
            tokenizer = await client.tokenizer(name)
            while going():
                answers.extend(await asyncio.gather(*(tokenizer.count(text) for _ in range(4))))

    def more_calls():
        goal = len(answers) + 500
        programs.eventually(lambda: len(answers) > goal or any(caller.done() for caller in callers))

    with ThreadPoolExecutor(3) as pool:
        callers = [pool.submit(call), pool.submit(call), pool.submit(asyncio.run, call_in_batches())]
        try:
            more_calls()
            yield more_calls
        finally:
            done.set()
    assert [caller.exception() for caller in callers] == [None] * 3
    assert set(answers) == {2000}


def test_a_rolling_restart_under_load_fails_no_call(store):
    with contextlib.ExitStack() as stack:

        def start(address="127.0.0.1:0"):
            return stack.enter_context(serve(store=store, workers=2, listen=address, drain_seconds=0.5))

        replicas = [start(f"127.0.0.1:{port}") for port in programs.free_ports(2)]
        with Client(replicas[0].address) as client:
            client.import_tokenizer(artifact_with("a!"), name="rolled")
        with under_load([replica.address for replica in replicas], "rolled") as more_calls:
            for old in replicas:
                assert old.stop() == 0
                more_calls()
                new = start(old.address)
                programs.eventually(lambda: new.metrics()['tokpin_requests_total{code="OK",method="Count"}'])  # noqa: B023


def test_what_is_loaded_is_served_while_the_store_is_down(seaweedfs, store):
    with serve(store=store) as server, Client(server.address) as client:
        client.import_tokenizer(artifact_with("a!"), name="kept")
        client.import_tokenizer(artifact_with("b!"), name="other")
    with serve("kept", store=store, workers=2) as server, Client(server.address, timeout=10) as client:
        with under_load(server.address, "kept") as more_calls:
            seaweedfs.send_signal(signal.SIGSTOP)  # a store that hangs is harder on a server than one that refuses
            try:
                with pytest.raises(TokpinError):
                    client.tokenizer("other")
                more_calls()
                assert client.tokenizer("kept").encode("a!") == [256]
            finally:
                seaweedfs.send_signal(signal.SIGCONT)
        assert programs.eventually(lambda: client.tokenizer("other"), ignoring=(TokpinError,)).encode("b!") == [256]
