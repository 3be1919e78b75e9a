"""count, encode, decode, spans, truncate and chunk, in process and through a server."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from tests import real, texts
from tokpin_server.cli import documents, inputs

HELLO = "Hello, world!"
TOKPIN = [sys.executable, "-m", "tokpin_server.cli"]


def saved(name, data):
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return name


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a few kilobytes take the paths that a huge file does."""
    monkeypatch.setattr(inputs, "BLOCK_BYTES", 101)
    monkeypatch.setattr(documents, "WINDOW_CHARACTERS", 500)


def test_count(tokpin):
    assert tokpin("count", "-t", "gpt2", stdin=HELLO).stdout == "4\n"
    assert tokpin("count", "-t", "bert", "--text", HELLO, "--no-special-tokens").stdout == "4\n"
    assert tokpin("count", "-t", "gpt2", "--text", "<|endoftext|>", "--parse-special").stdout == "1\n"
    files = saved("[red]a", HELLO), saved("b\x1b\n", "")
    assert tokpin("count", "-t", "gpt2", *files).stdout == "4 [red]a\n0 b\\x1b\\n\n4 total\n"
    assert records(tokpin("count", "-t", "gpt2", "--json", files[0])) == [
        {"count": 4, "file": "[red]a", "digest": real.load("gpt2").digest}
    ]


def test_count_with_a_limit_stops_reading(tokpin):
    assert tokpin("count", "-t", "gpt2", "--limit", 4, stdin=HELLO).stdout == "4\n"
    assert 10 < int(tokpin("count", "-t", "gpt2", "--limit", 10, stdin="word " * 2_000_000).stdout) < 1_000_000


def test_text_goes_there_and_back_byte_for_byte(tokpin, small_blocks):
    text = "\ufeff" + texts.MIXED + "\r\n\x1b[31m[bold]\r\n\n"
    file, ids = saved("text", text), real.oracle("gpt2").encode(text)
    assert tokpin("count", "-t", "gpt2", file).stdout == f"{len(ids)} text\n"
    plain, as_json = tokpin("encode", "-t", "gpt2", file), tokpin("encode", "-t", "gpt2", "--json", file)
    assert plain.stdout == " ".join(map(str, ids)) + "\n"
    assert records(as_json)[0]["ids"] == ids
    for encoded in (plain.stdout, as_json.stdout):
        assert tokpin("decode", "-t", "gpt2", stdin=encoded).stdout_bytes == text.encode()
    assert records(tokpin("decode", "-t", "gpt2", "--json", stdin=plain.stdout))[0]["text"] == text


def test_empty_input(tokpin):
    assert tokpin("encode", "-t", "gpt2", stdin="").stdout == "\n"
    assert records(tokpin("encode", "-t", "gpt2", "--json", stdin=""))[0]["ids"] == []
    for verb in (["decode"], ["spans"], ["truncate", "--max-tokens", 5], ["chunk", "--max-tokens", 5]):
        assert tokpin(*verb, "-t", "gpt2", stdin="").stdout == ""


@pytest.mark.parametrize(
    "ids",
    ["15496,11,995,0", "[15496, 11, 995, 0]\n", "\ufeff15496\r\n11\r\n995\r\n0\r\n\r\n", '{\n"ids": [15496,11,995,0]}'],
)
def test_ids_as_people_save_them(tokpin, ids):
    assert tokpin("decode", "-t", "gpt2", saved("ids", ids)).stdout == HELLO


@pytest.mark.parametrize(
    ("ids", "cause"),
    [
        ("11\n11 1.5", "line 2: '1.5'"),
        ("-1", "'-1' is not an ID"),
        ("9" * 5000, "is not an ID"),
        ("60000", "60000"),
        ("11".encode("utf-16"), "not UTF-8"),
        ('{"ids": [true]}', "whole numbers"),
        ('{"ids": [1', "not valid JSON"),
    ],
)
def test_bad_ids(tokpin, ids, cause):
    error = tokpin("decode", "-t", "gpt2", saved("ids", ids), code=1).stderr
    assert error.startswith("Error: ids: ")
    assert cause in error


def test_ids_of_another_tokenizer_are_refused(tokpin):
    encoded = tokpin("encode", "-t", "bert", "--json", stdin=HELLO).stdout
    assert real.load("bert").digest in tokpin("decode", "-t", "gpt2", stdin=encoded, code=3).stderr


@pytest.mark.parametrize("verb", [["count"], ["encode"], ["spans"], ["chunk", "--max-tokens", 9]])
def test_invalid_text_is_placed(tokpin, small_blocks, verb):
    error = tokpin(*verb, "-t", "gpt2", saved("latin", b"a " * 100 + b"caf\xe9 "), code=1).stderr
    assert error.startswith("Error: latin: ")
    assert "byte 203" in error


def test_exit_codes(tokpin, command):
    tokpin("count", "-t", "nothing", stdin="", code=3)
    tokpin("count", "-t", "gpt2@sha256:" + "0" * 64, stdin="", code=3)
    tokpin("count", "-t", "gpt2", "missing.txt", code=2)
    tokpin("count", "-t", "gpt2", "--text", "a", saved("b", "b"), code=2)


def test_spans(tokpin):
    assert tokpin("spans", "-t", "gpt2", stdin="é\tok").stdout == '2634\t0\t1\t"é"\n197\t1\t2\t"\\t"\n482\t2\t4\t"ok"\n'
    (record,) = records(tokpin("spans", "-t", "gpt2", "--unit", "bytes", "--json", stdin="é ok"))
    assert (record["starts"], record["ends"]) == ([0, 2], [2, 5])


@pytest.mark.parametrize("keep", ["head", "tail", "ends"])
@pytest.mark.parametrize("budget", [30, 100_000])
def test_truncating_in_blocks_equals_truncating_the_whole(tokpin, small_blocks, keep, budget):
    text = texts.document(200_000)[:8000]
    expected = real.load("gpt2").truncate(text, budget, keep)
    (cut,) = records(tokpin("truncate", "-t", "gpt2", "--max-tokens", budget, "--keep", keep, "--json", stdin=text))
    assert (cut["text"], cut["count"], cut["truncated"]) == (expected.text, expected.count, expected.truncated)


@pytest.mark.parametrize("overlap", [0, 10])
def test_chunking_in_windows_loses_nothing(tokpin, small_blocks, overlap):
    text = texts.MIXED * 3
    chunks = records(tokpin("chunk", "-t", "gpt2", "--max-tokens", 50, "--overlap", overlap, "--json", stdin=text))
    assert [chunk["text"] for chunk in chunks] == [text[chunk["start"] : chunk["end"]] for chunk in chunks]
    assert all(chunk["count"] == real.load("gpt2").count(chunk["text"]) <= 50 for chunk in chunks)
    ends = [0, *(chunk["end"] for chunk in chunks)]
    assert all(chunk["start"] <= end < chunk["end"] for chunk, end in zip(chunks, ends, strict=False))
    assert ends[-1] == len(text)
    assert ("".join(chunk["text"] for chunk in chunks) == text) == (overlap == 0)


def test_a_terminal_is_sent_no_control_codes(server):
    ours, theirs = pty.openpty()
    ids = " ".join(map(str, real.load("gpt2").encode("a\x1b]0;title\x07b")))
    subprocess.run(
        [*TOKPIN, "decode", "-t", "gpt2", "--server", server.address, "--text", ids], stdout=theirs, check=True
    )
    assert os.read(ours, 100) == b"a\\x1b]0;title\\x07b\r\n"
    os.close(ours)
    os.close(theirs)


def test_a_reader_that_leaves_early_causes_no_noise(server):
    command = [*TOKPIN, "encode", "-t", "gpt2", "--server", server.address, saved("long", "word " * 1_000_000)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_command_ends_cleanly_while_its_input_is_still_open(server):
    command = [*TOKPIN, "count", "-t", "gpt2", "--server", server.address, "--limit", "2"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b"one two three four five")
        process.stdin.flush()
        assert (process.wait(60), process.stdout.read()) == (0, b"4\n")


@pytest.mark.parametrize("remote", [False, True])
def test_help_and_calls_to_a_server_do_not_import_numba(server, remote):
    arguments = ["count", "-t", "gpt2", "--server", server.address, "--text", HELLO] if remote else ["--help"]
    done = subprocess.run([TOKPIN[0], "-X", "importtime", *TOKPIN[1:], *arguments], capture_output=True, check=True)
    assert b"click" in done.stderr
    assert b"numba" not in done.stderr


def test_a_closed_standard_input_is_one_line_of_error(server):
    command = [sys.executable, "-m", "tokpin_server.cli", "count", "-t", "gpt2", "--server", server.address]
    done = subprocess.run(["sh", "-c", '"$@" <&-', "sh", *command], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (1, "Error: Standard input is closed. Give a file, or --text.\n")
