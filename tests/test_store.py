import contextlib
import dataclasses
import itertools
import pickle
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import tokpin_core
from tokpin_core import artifact
from tokpin_core.errors import (
    CorruptArtifactError,
    InvalidArgumentError,
    InvalidSourceError,
    NotFoundError,
    PinMismatchError,
    UnavailableError,
)
from tokpin_core.objects import Objects
from tokpin_core.spec import Bpe, Spec
from tokpin_core.store import Store, Version
from tokpin_core.tokenizer import Tokenizer

ABSENT = "sha256:" + "0" * 64


def spec(extra=0):
    """Bytes, then "ab" at 256 + extra."""
    return Spec((*(bytes([byte]) for byte in range(256)), *[b""] * extra, b"ab"), Bpe(merges=((97, 98),)))


def digest(extra=0):
    return artifact.digest_of(artifact.dump(spec(extra)))


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path)
    store.add(spec(0), "mine")
    return store


def test_versions_are_added_and_never_overwritten(store):
    assert store.add(spec(0), "mine") == Version("mine", 1, digest(0))
    assert store.add(spec(1), "mine") == Version("mine", 2, digest(1))
    assert store.add(spec(0), "mine") == Version("mine", 3, digest(0))
    assert [store.open(f"mine:{number}").encode("ab") for number in (1, 2, 3)] == [[256], [257], [256]]


def test_every_form_of_reference(store):
    first, second = store.resolve("mine"), store.add(spec(1), "mine")
    assert store.resolve("mine") == second
    assert store.resolve("mine:1") == store.resolve(first.pin) == store.resolve(first.digest) == first
    assert store.open(first.pin).digest == first.digest
    assert tokpin_core.load("mine:1", store=store.location).encode("ab") == [256]


def test_a_name_is_not_a_prefix_of_another(store):
    store.add(spec(1), "mine2")
    assert store.versions() == [Version("mine", 1, digest(0)), Version("mine2", 1, digest(1))]
    assert store.resolve("mine").digest == digest(0)


def test_tags(store):
    assert store.tag("mine", "live") == store.tag("mine", "live") == Version("live", 1, digest(0))
    store.add(spec(1), "mine")
    assert store.resolve("live").digest == digest(0)
    assert store.tag("mine", "live") == Version("live", 2, digest(1))


def test_model_names_resolve_unless_they_are_stored_themselves(store):
    version = store.tag("mine", "o200k_base")
    for ref in ("gpt-4o", "gpt-4o-2024-08-06:1", f"gpt-5@{digest(0)}", "ft:gpt-4.1-mini:acme::9x", "o3"):
        assert store.resolve(ref) == version
    assert store.add(spec(1), "gpt-4o") == store.resolve("gpt-4o")


@pytest.mark.parametrize(
    ("ref", "error", "message"),
    [
        ("other", NotFoundError, "tokpin list"),
        ("gpt-4", NotFoundError, "tokpin import cl100k_base"),
        ("mine:2", NotFoundError, "latest is 1"),
        ("mine:0", NotFoundError, "latest is 1"),
        (f"mine@{ABSENT}", PinMismatchError, ABSENT),
        (ABSENT, PinMismatchError, ABSENT),
        *[
            (ref, InvalidArgumentError, "not a tokenizer reference")
            for ref in ("", "../mine", "mine\n", "mine@", "mine@sha256:abc", "sha256:123", "mine:-1", "m" * 200)
        ],
    ],
)
def test_references_that_cannot_be_met(store, ref, error, message):
    with pytest.raises(error, match=message):
        store.resolve(ref)


def test_a_pin_is_not_met_by_another_names_artifact(store):
    store.add(spec(1), "other")
    with pytest.raises(PinMismatchError):
        store.resolve(f"mine@{digest(1)}")


@pytest.mark.parametrize("name", ["", "..", "a/b", "a:1", "a@b", "sha256", "-a", "é", "a" * 129])
def test_bad_names_store_nothing(tmp_path, name):
    with pytest.raises(InvalidArgumentError, match="cannot name"):
        Store(tmp_path).add(spec(), name)
    assert not list(tmp_path.iterdir())


def test_a_malformed_spec_stores_nothing(tmp_path):
    with pytest.raises(InvalidSourceError):
        Store(tmp_path).add(dataclasses.replace(spec(), bos=(999,)), "mine")
    assert not list(tmp_path.iterdir())


def test_reading_creates_no_folder_and_sees_later_versions(tmp_path):
    reader = Store(tmp_path / "new folder")
    assert reader.versions() == []
    assert not list(tmp_path.iterdir())
    version = Store((tmp_path / "new folder").as_uri()).add(spec(), "mine")
    assert reader.resolve("mine") == version


def test_fetched_files_open_without_the_store(store):
    assert pickle.loads(pickle.dumps(store.fetch("mine"))).open().encode("ab") == [256]


def test_racing_writers_lose_nothing(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        added = list(pool.map(lambda extra: Store(tmp_path).add(spec(extra), "mine"), range(16)))
        same = list(pool.map(lambda _: Store(tmp_path).add(spec(), "same"), range(8)))
    assert sorted(version.version for version in added) == list(range(1, 17))
    assert set(Store(tmp_path).versions()) == {*added, Version("same", 1, digest())} == {*added, *same}


@pytest.mark.parametrize("pattern", ["artifacts/*.tokpin", "artifacts/*.probes.json"])
def test_a_flipped_byte_is_refused_and_importing_again_mends_it(store, tmp_path, pattern):
    (file,) = tmp_path.glob(pattern)
    whole = file.read_bytes()
    for at in range(0, len(whole), 37):
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(CorruptArtifactError, match="damaged"):
            store.open("mine")
    assert store.add(spec(), "mine").version == 1
    assert store.open("mine").encode("ab") == [256]


def test_a_damaged_record_never_falls_back_to_an_older_version(store, tmp_path):
    store.add(spec(1), "mine")
    file = tmp_path / "names/mine/00000002.json"
    whole = file.read_bytes()
    for at in range(len(whole)):
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(CorruptArtifactError):
            store.open("mine")
    assert Store(tmp_path).versions() == [Version("mine", 1, digest(0))]
    assert store.add(spec(1), "mine").version == 3


def test_an_engine_whose_ids_have_moved_refuses_to_serve_or_record_them(store, monkeypatch):
    encode = Tokenizer.encode
    monkeypatch.setattr(Tokenizer, "encode", lambda *args, **options: encode(*args, **options)[:-1])
    for attempt in (lambda: store.open("mine"), lambda: store.add(spec(), "mine")):
        with pytest.raises(CorruptArtifactError, match="does not reproduce"):
            attempt()


@pytest.mark.parametrize("writes", [0, 1, 2])
def test_an_import_that_stops_between_writes_adds_no_version(store, monkeypatch, writes):
    write, count = Objects._write, itertools.count()

    def stopping(*args, **options):
        if next(count) == writes:
            raise KeyboardInterrupt
        write(*args, **options)

    monkeypatch.setattr(Objects, "_write", stopping)
    with pytest.raises(KeyboardInterrupt):
        store.add(spec(1), "mine")
    assert store.open("mine").encode("ab") == [256]
    assert store.open(store.add(spec(1), "mine")).encode("ab") == [257]


def test_a_full_disk_harms_no_version(store, tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))  # writes fail part-way, as on a full disk
    try:
        with pytest.raises(UnavailableError, match="Cannot write"):
            store.add(spec(20_000), "mine")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert store.open("mine").encode("ab") == [256]
    assert len(list(tmp_path.glob("artifacts/*.tokpin*"))) == 1


@pytest.mark.slow
def test_killed_writers_leave_only_whole_versions(store):
    script = """if True:
        import itertools, sys
        from tests.test_store import Store, spec
        for extra in itertools.count(int(sys.argv[2])):
            print(Store(sys.argv[1]).add(spec(extra), "mine").digest, flush=True)
    """
    reported = set()
    for attempt in range(8):
        command = [sys.executable, "-c", script, store.location, str(100_000 + 100 * attempt)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as writer:
            reported.add(writer.stdout.readline().strip())
            time.sleep(0.011 * attempt)
            writer.kill()
            reported.update(writer.stdout.read().split())
    assert reported <= {store.open(version).digest for version in store.versions()}


def test_an_s3_store_that_is_down_is_unavailable_and_not_empty(monkeypatch):
    with contextlib.closing(socket.socket()) as closed:
        closed.bind(("127.0.0.1", 0))
        settings = {"ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "ALLOW_HTTP": "true"}
        for name, value in (settings | {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "hidden"}).items():
            monkeypatch.setenv(f"AWS_{name}", value)
        with pytest.raises(UnavailableError, match="Cannot read the store at s3://bucket/tokpin") as raised:
            Store("s3://bucket/tokpin").resolve("mine")
    assert "hidden" not in str(raised.value)


def test_other_kinds_of_location_are_refused():
    with pytest.raises(InvalidArgumentError, match="a folder or s3://"):
        Store("ftp://127.0.0.1/store")
