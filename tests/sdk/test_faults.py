"""Pins, retries, deadlines and replicas, against servers that misbehave on cue."""

import pickle
import threading
import time

import pytest

import tokpin
from tests.sdk.scripted import DIGEST, OTHER_DIGEST, refuse, scripted

LARGE = "x" * (3 << 20)


def test_every_answer_is_checked_against_the_pin(connect, fake):
    client = connect(fake.address)
    tokenizer = client.tokenizer("fake")
    assert tokenizer.count("abc") == 3
    fake.digest = OTHER_DIGEST
    for call in (
        lambda: tokenizer.count("abc"),
        lambda: tokenizer.count(LARGE),
        lambda: next(tokenizer.encode_stream(["abc"])),
        lambda: client.tokenizer(f"fake@{DIGEST}"),
        lambda: client.tokenizer(DIGEST),
    ):
        with pytest.raises(tokpin.PinMismatchError, match=OTHER_DIGEST):
            call()


@pytest.mark.parametrize("text", ["abc", LARGE], ids=["unary", "as a stream"])
def test_passing_faults_are_retried(connect, fake, text):
    fake.faults = [refuse("UNAVAILABLE"), refuse("UNAVAILABLE", "SHUTTING_DOWN", 1), refuse("CANCELLED")]
    assert connect(fake.address).tokenizer("fake").count(text) == len(text)
    assert not fake.faults


def test_the_retry_hint_is_waited_for(connect, fake):
    tokenizer = connect(fake.address).tokenizer("fake")
    fake.faults = [refuse("RESOURCE_EXHAUSTED", "OVERLOADED", 200)]
    start = time.monotonic()
    assert tokenizer.count("abc") == 3
    assert time.monotonic() - start >= 0.2


def test_a_hint_past_the_deadline_is_handed_to_the_caller(connect, fake):
    fake.faults = [refuse("RESOURCE_EXHAUSTED", "OVERLOADED", 600_000)]
    with pytest.raises(tokpin.OverloadedError) as raised:
        connect(fake.address).tokenizer("fake").count("abc")
    assert pickle.loads(pickle.dumps(raised.value)).retry_after == 600


@pytest.mark.parametrize(
    ("code", "reason", "error"),
    [
        ("FAILED_PRECONDITION", "PIN_MISMATCH", tokpin.PinMismatchError),
        ("DATA_LOSS", "CORRUPT_ARTIFACT", tokpin.CorruptArtifactError),
        ("INTERNAL", "INTERNAL", tokpin.TokpinError),
        ("INVALID_ARGUMENT", "A_NEWER_REASON", tokpin.InvalidArgumentError),
        ("RESOURCE_EXHAUSTED", "", tokpin.LimitExceededError),
    ],
)
def test_lasting_faults_are_typed_and_not_retried(connect, fake, code, reason, error):
    fake.faults = [refuse(code, reason)]
    with pytest.raises(tokpin.TokpinError, match="refused") as raised:
        connect(fake.address).tokenizer("fake").count("abc")
    assert (type(raised.value), raised.value.reason, len(fake.batches)) == (error, reason or error.reason, 1)


def test_a_deadline(connect, fake):
    released = threading.Event()
    fake.faults = [lambda _: released.wait(10)]
    tokenizer = connect(fake.address).tokenizer("fake")
    with pytest.raises(tokpin.DeadlineExceededError):
        tokenizer.with_timeout(0.1).count("abc")
    released.set()
    assert tokenizer.count("abc") == 3


def test_a_stream_that_breaks_is_never_a_short_result_and_never_resent(connect, fake):
    tokenizer = connect(fake.address).tokenizer("fake")
    with pytest.raises(tokpin.StreamError):
        list(tokenizer.encode_stream(["abc"]))
    fake.faults = [refuse("UNAVAILABLE")]
    with pytest.raises(tokpin.UnavailableError):
        tokenizer.count_stream(iter(["abc"]))


def test_a_server_that_dies_in_the_middle_of_a_stream(connect, fake):
    def parts():
        yield from [LARGE] * 3
        threading.Thread(target=fake.stop).start()
        while True:
            yield LARGE

    with pytest.raises(tokpin.UnavailableError):
        connect(fake.address).tokenizer("fake").count_stream(parts())


def test_calls_spread_over_replicas_and_outlive_one(connect, fake):
    with scripted() as other:
        tokenizer = connect(f"{fake.address}, {other.address}").tokenizer("fake")
        for _ in range(10):
            tokenizer.count("abc")
        assert len(fake.batches) == len(other.batches) == 5
    assert [tokenizer.count("abc") for _ in range(4)] == [tokenizer.count_stream(["abc"]) for _ in range(4)] == [3] * 4


def test_a_server_with_workers_gets_several_connections(connect, fake):
    fake.workers = 2
    tokenizer = connect(fake.address).tokenizer("fake")
    for _ in range(16):
        tokenizer.count("abc")
    assert len(fake.peers) == 8


def test_no_server(connect, fake):
    fake.stop()
    with pytest.raises(tokpin.UnavailableError, match=fake.address):
        connect(fake.address, timeout=0.3).tokenizer("fake")


def test_a_closed_client(connect, fake):
    client = connect(fake.address)
    tokenizer = client.tokenizer("fake")
    fake.faults = [lambda _: client.close()]
    for _when in ("during the call", "before it"):
        with pytest.raises(tokpin.TokpinError, match="closed"):
            tokenizer.count("abc")


def test_a_text_with_no_streamed_form_is_refused_before_it_is_sent(connect, fake):
    with pytest.raises(tokpin.LimitExceededError, match="64 MiB"):
        connect(fake.address).tokenizer("fake").spans("x" * (64 << 20))


@pytest.mark.parametrize("options", [{"address": "http://127.0.0.1:1"}, {"address": []}, {"timeout": 0}])
def test_settings_that_make_no_sense(connect, options):
    with pytest.raises(tokpin.InvalidArgumentError):
        connect(**options)
