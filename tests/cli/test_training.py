"""`tokpin train`, in process and through a server."""

import gzip
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from tests import texts
from tokpin_core.tokenizer import Tokenizer
from tokpin_core.training import Options, train
from tokpin_server.cli import corpus_files

DOCUMENTS = [texts.SAMPLES[name] for name in sorted(texts.SAMPLES)[:6]] + ["line ends\r\ncount\r\n\r\n" * 9]
TRAIN = ("train", "--name", "mine", "--vocab-size", 330)
BOM = b"\xef\xbb\xbf"


def pin(documents=DOCUMENTS, base=None, **options):
    spec = train(documents, Options(**{"vocab_size": 330} | options), base=base).spec
    return f"mine@{Tokenizer(spec).digest}\n"


def records(field="text", end="\n", documents=DOCUMENTS):
    return "".join(json.dumps({"id": 1, field: text}, ensure_ascii=False) + end for text in documents).encode()


def write(name, data):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data)
    return name


def test_every_option_reaches_the_trainer_and_the_pin_can_be_used(tokpin):
    flags = ["--pattern", r"\w+", "--normalizer", "nfkc", "--normalizer", "lowercase", "--special-token", "<s>"]
    flags += ["--min-frequency", 2, "--max-token-bytes", 5, "--end-of-word", "</w>"]
    options = {"pattern": r"\w+", "normalizers": ["nfkc", "lowercase"], "special_tokens": ["<s>"]}
    options |= {"min_frequency": 2, "max_token_bytes": 5, "end_of_word": "</w>"}
    printed = tokpin(*TRAIN, *flags, write("a.jsonl", records())).stdout
    assert printed == pin(**options)
    assert tokpin("count", "-t", printed.strip(), stdin="LINE ends").stdout.split()[0] == "2"


@pytest.mark.parametrize("algorithm", ["wordpiece", "unigram"])
def test_the_algorithm_is_chosen(command, algorithm):
    result = command(*TRAIN, "--algorithm", algorithm, "--min-frequency", 3, write("a.jsonl", records()))
    assert result.stdout == pin(algorithm=algorithm, min_frequency=3)


def test_a_stored_tokenizer_is_extended(command):
    command(*TRAIN, write("a.jsonl", records()))
    result = command(*TRAIN[:-1], 340, "--base", "mine", "--json", "a.jsonl")
    base = train(DOCUMENTS, Options(vocab_size=330)).spec
    assert json.loads(result.stdout)["pin"] + "\n" == pin(base=base, vocab_size=340)
    assert json.loads(result.stdout)["version"] == 2


def test_a_folder_gives_its_text_files_gzip_and_json_lines_but_nothing_hidden(command):
    write("corpus/a.txt", BOM + DOCUMENTS[0].encode())
    write("corpus/deep/er/b.gz", gzip.compress(DOCUMENTS[-1].encode()))
    write("corpus/c.JSONL.gz", gzip.compress(records(documents=DOCUMENTS[1:-1])))
    write("corpus/empty.txt", b"")
    write("corpus/.git/index", b"\xff")
    assert command(*TRAIN, "corpus").stdout == pin()


@pytest.mark.parametrize(
    "data",
    [
        records("body"),
        BOM + records("body", "\r\n") + b"\r\n\r\n",
        records("body").rstrip(),
        BOM + b"\n" + records("body", "\n \n"),
        gzip.compress(records("body", documents=DOCUMENTS[:2])) + gzip.compress(records("body", "\n", DOCUMENTS[2:])),
    ],
    ids=["clean", "windows", "no last line end", "blank lines", "joined gzip"],
)
def test_json_lines_read_alike_however_they_were_saved(command, data):
    assert command(*TRAIN, "--field", "body", write("data", data)).stdout == pin()
    assert command(*TRAIN, "--field", "body", "-", stdin=data).stdout == pin()


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.jsonl", b'{"text": "a"}\n\n{"body": "b"}', 'line 3 has no field "text". Name one of its fields with'),
        ("a.jsonl", b'{"text": null}', 'line 1 has a field "text" that is not a string'),
        ("a.jsonl", b'[{"text": "a"}]', "line 1 is not a JSON object"),
        ("a.jsonl", b'{\n"text": "a"\n}', "line 1 is not JSON"),
        ("a.jsonl", b"[" * 5000, "line 1 is not JSON"),
        ("a.jsonl", b" " * 7000, "line 1 is longer than"),
        ("a.jsonl", records().decode().encode("utf-16"), "line 1 is not UTF-8"),
        ("a.txt", "café".encode("latin-1") + b" au lait", "the text is not UTF-8 at byte 3"),
        ("a.gz", gzip.compress(records())[:-20], "the gzip data is cut off or damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_and_nothing_is_stored(command, monkeypatch, name, data, message):
    monkeypatch.setattr(corpus_files, "MAX_LINE_BYTES", 6000)
    good = [write("good.jsonl", records()), write("empty.jsonl", b"")]
    assert command(*TRAIN, *good, write(name, data), *good, code=1).stderr.startswith(f"Error: {name}: {message}")
    assert not command("list").stdout


def test_a_file_that_the_server_refuses_is_named(command, server):
    files = [write("good.jsonl", records()), write("bad.txt", b"ab\xff"), write("later.txt", b"text")]
    result = command(*TRAIN, *files, "--server", server.address, code=1)
    assert "bad.txt: the text is not UTF-8 at byte 2" in result.stderr


def test_a_bad_record_ends_the_call_and_the_server_stores_nothing(command, server):
    file = write("a.jsonl", records() + b"{}")
    result = command(*TRAIN, "--name", "half-read", file, "--server", server.address, code=1)
    assert result.stderr.startswith("Error: a.jsonl: line 8 has no field")
    assert "half-read" not in command("list", "--server", server.address).stdout


def test_a_corpus_that_runs_out_says_how_far_it_got(command):
    result = command(*TRAIN, "-", stdin="abab")
    assert "only 258 of the 330 tokens" in result.stderr
    assert result.stdout == pin(["abab"])


def test_an_empty_corpus_a_bad_name_and_the_memory_cap_are_refused(command):
    assert "The corpus is empty" in command(*TRAIN, "-", stdin="", code=1).stderr
    assert "name" in command(*TRAIN, "--name", "../up", "-", stdin=b"\xff", code=1).stderr
    many = " ".join(f"{number:b}".translate({48: "a", 49: "b"}) for number in range(5000))
    assert "more than the 1 MiB" in command(*TRAIN, "--max-memory-mb", 1, "-", stdin=many, code=1).stderr


@pytest.mark.slow
def test_a_terminal_shows_a_bar_while_the_corpus_is_read():
    terminal, theirs = pty.openpty()
    arguments = [sys.executable, "-m", "tokpin_server.cli", *map(str, TRAIN), "--threads", "1", "--store", "store", "-"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=theirs) as process:
        os.close(theirs)
        process.stdin.write(texts.document().encode() * 10)
        shown = b""
        while b"Counting" not in shown:
            shown += os.read(terminal, 4096)
        assert process.communicate()[0].startswith(b"mine@sha256:")
    os.close(terminal)
