"""import, list, inspect, tag, export and lock."""

import base64
import json
import uuid
from pathlib import Path

import pytest

from tests import programs, real
from tokpin import lockfile
from tokpin_core.store import Store

UNKNOWN = "sha256:" + "0" * 64


@pytest.fixture
def name():
    return f"test-{uuid.uuid4().hex}"


@pytest.fixture
def ranks():
    """A rank file of the 256 bytes and "ab"."""
    tokens = [*(bytes([byte]) for byte in range(256)), b"ab"]
    Path("tiny.tiktoken").write_bytes(b"".join(b"%b %d\n" % (base64.b64encode(t), n) for n, t in enumerate(tokens)))
    return "tiny.tiktoken", "--pattern", "gpt2", "--special-token", "<a=b>=257"


def test_import_prints_the_pin_alone(tokpin, ranks, name):
    pin = tokpin("import", *ranks, "--name", name).stdout.removesuffix("\n")
    assert tokpin("encode", "-t", pin, "--parse-special", stdin="ab<a=b>").stdout == "256 257\n"
    listed = {"name": name, "version": 1, "digest": pin.removeprefix(f"{name}@"), "pin": pin}
    assert listed in map(json.loads, tokpin("list", "--json").stdout.splitlines())
    assert [name, "1", listed["digest"]] in map(str.split, tokpin("list").stdout.splitlines())


def test_a_bad_import_stores_nothing(command, ranks):
    assert "pattern" in command("import", ranks[0], code=1).stderr
    command("import", *ranks, "--special-token", "no-number", code=2)
    assert command("list").stdout == ""


def test_an_export_imports_elsewhere_with_the_same_digest(command, ranks):
    pin = command("import", *ranks, "--name", "tiny").stdout
    command("export", "tiny", "--format", "tokpin", "--output", "out")
    assert command("import", "out", "--name", "tiny", "--store", "elsewhere").stdout == pin
    assert command("export", "tiny", "--format", "tiktoken", "-o", "-").stdout_bytes == Path(ranks[0]).read_bytes()
    assert command("tag", "tiny", "stable").stdout == pin.replace("tiny@", "stable@")
    assert "no/folder" in command("export", "tiny", "--format", "hf", "-o", "no/folder", code=1).stderr


def test_a_refused_export_leaves_the_old_file(command, server):
    Path("out").write_text("old")
    command("export", "bert", "--format", "tiktoken", "-o", "out", "--store", server.store, code=1)
    assert Path("out").read_text() == "old"


def test_inspect(tokpin):
    facts = json.loads(tokpin("inspect", "bert", "--json").stdout)
    assert (facts["digest"], facts["model"], facts["vocab_size"]) == (real.load("bert").digest, "wordpiece", 30522)
    assert (facts["bos"], facts["control_tokens"]["[CLS]"], facts["versions"][0]) == ([101], 101, "bert:1")
    assert "101 [CLS]" in tokpin("inspect", "bert").stdout


def test_a_pin_moves_only_when_asked(tokpin, server, name):
    old = Store(server.store).tag("gpt2", name).digest
    assert tokpin("lock", name).stdout.split() == [name, old, "added"]
    new = Store(server.store).tag("bert", name).digest
    tokpin("lock", name, "gpt2")
    assert lockfile.read("tokpin.lock") == {name: old, "gpt2": old}
    assert tokpin("encode", "-t", name, "--lock", "tokpin.lock", stdin="Hello").stdout == "15496\n"
    tokpin("lock", "--update", name)
    assert lockfile.read("tokpin.lock") == {name: new, "gpt2": old}
    tokpin("lock", f"{name}@{old}")
    assert lockfile.read("tokpin.lock") == {name: old, "gpt2": old}


def test_check(tokpin):
    tokpin("lock", "--check", code=1)
    tokpin("lock", "gpt2")
    assert json.loads(tokpin("lock", "--check", "--json").stdout)["status"] == "ok"
    tokpin("lock", "--check", "bert", code=1)
    unmet = lockfile.dumps({"gpt2": real.load("gpt2").digest, "bert": UNKNOWN, "gone": UNKNOWN})
    Path("tokpin.lock").write_text(unmet)
    assert tokpin("lock", "--check", code=3).stderr.endswith("pin of bert, gone\n")
    tokpin("lock", "t5", "nothing", code=3)
    assert Path("tokpin.lock").read_text() == unmet


def test_a_damaged_lock_file_is_not_overwritten(tokpin):
    Path("tokpin.lock").write_text("<<<<<<< HEAD\n")
    assert "line 1" in tokpin("lock", "gpt2", code=1).stderr
    assert Path("tokpin.lock").read_text() == "<<<<<<< HEAD\n"


def test_a_server_that_is_down(command):
    address = f"127.0.0.1:{programs.free_ports(1)[0]}"
    assert address in command("list", "--server", address, "--timeout", 0.2, code=4).stderr
    assert command("list", "--store", "empty", env={"TOKPIN_SERVER": address}).stdout == ""
    command("list", "--store", "empty", "--server", address, code=2)
