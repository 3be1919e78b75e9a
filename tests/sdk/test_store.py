"""Opening, listing, importing and training, with pins in code and in a lock file."""

import io
import uuid

import pytest

import tokpin
from tests import real, texts
from tokpin import lockfile
from tokpin_core import artifact, training
from tokpin_core.store import Store

UNKNOWN = "sha256:" + "0" * 64
LOCK = f'version = 1\n\n[tokenizers]\n"gpt-4.1" = "{UNKNOWN}"\n'


@pytest.fixture
def name():
    return f"test-{uuid.uuid4().hex}"


@pytest.fixture
def lock(tmp_path):
    return tmp_path / "tokpin.lock"


def test_every_form_of_reference(connect, server):
    client, digest = connect(server.address), real.load("bert").digest
    for reference in ("bert", "bert:1", f"bert@{digest}", digest):
        assert client.tokenizer(reference).digest == digest
    info = client.tokenizer("bert").info
    assert (info.model, info.bos, info.eos, info.control_tokens["[SEP]"]) == ("wordpiece", (101,), (102,), 102)
    assert tokpin.Version("bert", 1, digest) in client.list_tokenizers()
    with pytest.raises(tokpin.NotFoundError):
        client.tokenizer("nothing")
    with pytest.raises(tokpin.PinMismatchError):
        client.tokenizer(f"gpt2@{digest}")


def test_a_new_version_moves_neither_an_open_handle_nor_a_lock(connect, server, name, lock):
    old = Store(server.store).tag("gpt2", name)
    lock.write_text(lockfile.dumps({name: old.digest}))
    handle = connect(server.address).tokenizer(name)
    Store(server.store).tag("bert", name)
    assert handle.encode("Hello") == connect(server.address, lock=lock).tokenizer(name).encode("Hello") == [15496]


def test_under_a_lock_nothing_opens_unpinned(connect, server, lock):
    lock.write_text(lockfile.dumps({"gpt2": UNKNOWN}))
    client, bert = connect(server.address, lock=lock), real.load("bert").digest
    with pytest.raises(tokpin.PinMismatchError):
        client.tokenizer("gpt2")
    with pytest.raises(tokpin.LockError, match="tokpin lock bert"):
        client.tokenizer("bert")
    with pytest.raises(tokpin.LockError, match="in code"):
        client.tokenizer(f"gpt2@{real.load('gpt2').digest}")
    assert client.tokenizer(f"bert@{bert}").digest == bert


@pytest.mark.parametrize("saved", [LOCK, "\ufeff" + LOCK.replace("\n", "\r\n") + "\r\n\r\n", LOCK.rstrip()])
def test_format_1_reads_however_it_was_saved(lock, saved):
    lock.write_bytes(saved.encode())
    assert lockfile.read(lock) == {"gpt-4.1": UNKNOWN}


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"", "not a lock file"),
        (LOCK.encode("utf-16"), "not UTF-8"),
        (LOCK.replace("version = 1", "version = 2").encode(), "Upgrade"),
        (LOCK.replace("000", "", 1).encode(), "64 hex digits"),
        (LOCK.replace('"gpt', '<<<<<<< HEAD\n"gpt').encode(), "line 4"),
    ],
)
def test_a_bad_lock_file_is_refused_with_its_cause(lock, saved, cause):
    with pytest.raises(tokpin.LockError, match="cannot read"):
        tokpin.Client(lock=lock)
    lock.write_bytes(saved)
    with pytest.raises(tokpin.LockError, match=cause):
        tokpin.Client(lock=lock)


def test_import(connect, server, name):
    client = connect(server.address)
    version = client.import_tokenizer(io.BytesIO(artifact.dump(real.spec("bert"))), name=name)
    assert version == tokpin.Version(name, 1, real.load("bert").digest)
    assert client.tokenizer(version.pin).encode("hello") == [101, 7592, 102]
    with pytest.raises(tokpin.InvalidSourceError):
        client.import_tokenizer(b"<html>Not found</html>", name=name)
    with pytest.raises(TypeError, match="bytes"):
        client.import_tokenizer("tokenizer.json", name=name)


def test_training_gives_the_engines_digest_however_documents_are_cut(connect, server, name):
    long = texts.document(200_000)
    documents = [*texts.SAMPLES.values(), "", long]
    cut = [*(iter(text) for text in documents[:-1]), io.BytesIO(long.encode())]
    events = []
    result = connect(server.address).train(
        cut, name=name, vocab_size=400, special_tokens=["<s>"], progress=events.append
    )
    expected = training.train(documents, training.Options(vocab_size=400, special_tokens=("<s>",)))
    assert result.digest == artifact.digest_of(artifact.dump(expected.spec))
    assert (result.name, result.vocab_size, result.documents) == (name, 400, expected.documents)
    assert {event.phase for event in events} <= {"counting", "merging"} and events


def test_failed_training_stores_nothing(connect, server, name):
    def documents():
        yield texts.MIXED
        raise KeyError("mine")

    client = connect(server.address)
    with pytest.raises(TypeError):
        client.train("one text", name=name, vocab_size=300)
    with pytest.raises(tokpin.InvalidArgumentError, match="vocab_size"):
        client.train([], name=name, vocab_size=-1)
    with pytest.raises(KeyError, match="mine"):
        client.train(documents(), name=name, vocab_size=300)
    assert name not in {version.name for version in client.list_tokenizers()}
