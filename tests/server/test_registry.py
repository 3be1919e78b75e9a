"""New versions, the bound on loaded tokenizers, and a store that is slow, gone or damaged."""

import time

import pytest

from tests.programs import eventually
from tests.server.calls import Raw, artifact_path, refusal, stalled, tiny
from tests.servers import serve
from tokpin.v1 import tokenizer_pb2 as pb
from tokpin_core import artifact
from tokpin_core.store import Store
from tokpin_server.registry import NAME_SECONDS


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    Store(store).add(tiny("ab"), "tiny")
    artifact_path(store, Store(store).add(tiny("zz"), "damaged-at-start")).write_bytes(b"")
    room_for_three = 7 * Store(store).open("tiny").nbytes // 2
    with serve(store=store, max_loaded_mb=room_for_three >> 20) as running:
        yield running


@pytest.fixture
def raw(server):
    return Raw(server)


def test_one_damaged_artifact_does_not_stop_the_start(server):
    assert [pin.partition("@")[0] for pin in server.events("ready")[0]["tokenizers"]] == ["tiny"]
    assert server.events("not loaded")[0]["reason"] == "CORRUPT_ARTIFACT"


def test_a_name_moves_on_and_a_pin_does_not(server, raw):
    store = Store(server.store)
    assert refusal(raw.count, "moving").reason == "TOKENIZER_NOT_FOUND"
    first = store.add(tiny("ab"), "moving")
    assert raw.count("moving") == 1

    store.add(tiny("cd"), "moving")
    eventually(lambda: raw.count("moving") == 2)
    assert raw.count(first.pin) == raw.count(first.digest) == raw.count("moving:1") == 1

    third = store.add(tiny("ef"), "moving")
    assert raw.get("moving").digest == third.digest


def test_an_upload_is_served_by_name_at_once(raw):
    for pair, count in (("ab", 1), ("gh", 2)):
        data = artifact.dump(tiny(pair))
        parts = [
            pb.ImportTokenizerRequest(name="uploaded", data=data[:99]),
            pb.ImportTokenizerRequest(data=data[99:], last=True),
        ]
        assert raw.ImportTokenizer(iter(parts)).digest == artifact.digest_of(data)
        assert raw.count("uploaded") == count


def test_the_least_used_tokenizers_make_room_and_can_come_back(server, raw):
    pairs = ["ij", "kl", "mn", "op"]
    pins = [Store(server.store).add(tiny(pair), "many").pin for pair in pairs]
    assert [raw.count(pin, pair) for pin, pair in zip(pins * 2, pairs * 2, strict=True)] == [1] * 8
    assert server.metrics()["tokpin_loaded_artifacts"] == 3
    assert raw.get("tiny").digest not in [event["tokenizer"] for event in server.events("unloaded")]


def test_a_slow_load_holds_up_no_other(server, raw):
    store = Store(server.store)
    slow, other = store.add(tiny("qr"), "slow"), store.add(tiny("st"), "other")
    with stalled(artifact_path(server.store, slow)):
        assert refusal(raw.count, "slow", timeout=0.3).code == "DEADLINE_EXCEEDED"
        assert raw.count("tiny") == raw.count(other.pin, "st") == 1
    eventually(lambda: raw.Count.future(pb.CountRequest(tokenizer="slow")).code().name == "OK")


def test_a_flipped_byte_is_refused_until_it_is_mended(server, raw):
    path = artifact_path(server.store, Store(server.store).add(tiny("uv"), "flipped"))
    whole = path.read_bytes()
    path.write_bytes(whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:])
    assert refusal(raw.count, "flipped")[:2] == ("DATA_LOSS", "CORRUPT_ARTIFACT")
    assert server.metrics()["tokpin_store_errors_total"] > 0

    path.write_bytes(whole)
    eventually(lambda: raw.Count.future(pb.CountRequest(tokenizer="flipped")).code().name == "OK")


def test_what_is_loaded_is_served_while_the_store_is_gone(server, raw):
    digest, away = raw.get("tiny").digest, server.store.with_name("away")
    server.store.rename(away)
    try:
        time.sleep(1.1 * NAME_SECONDS)
        assert [raw.count(ref) for ref in ("tiny", "tiny:1", digest, f"tiny@{digest}")] == [1] * 4
        assert raw.get("tiny").digest == digest
    finally:
        away.rename(server.store)
