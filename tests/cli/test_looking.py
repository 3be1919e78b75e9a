"""compare, the questions that inspect answers, and encode --show."""

import json
from pathlib import Path

import pytest

from tests import real


@pytest.fixture
def local(command, server):
    return lambda *arguments, **options: command(*arguments, "--store", server.store, **options)


def test_compare_gives_each_pair_its_cost(tokpin):
    texts = {"en": "The train leaves at nine.\r\n", "ja": "電車は九時に出ます。"}
    for name, text in texts.items():
        Path(name).write_bytes(text.encode())
    costs = json.loads(tokpin("compare", "-t", "gpt2", "-t", "bert", "en", "ja", "--json").stdout)["costs"]
    assert [(each["file"], each["tokenizer"]) for each in costs] == [(f, t) for f in texts for t in ("gpt2", "bert")]
    for each in costs:
        text = texts[each["file"]]
        count = len(real.oracle(each["tokenizer"]).encode(text, add_special_tokens=False))
        assert (each["tokens"], each["bytes_per_token"]) == (count, len(text.encode()) / count)
        assert (each["ratio"], each["attention"]) == (count / 8, (count / 8) ** 2)


def test_compare_reads_standard_input_once_for_all(tokpin):
    lines = tokpin("compare", "-t", "gpt2", "-t", "gpt2:1", stdin="Hello, world!").stdout.splitlines()
    assert lines[2].split() == ["gpt2:1", "-", "4", "3.25", "1.00", "1.00"]
    assert lines[4].startswith("0.0% of the 4 tokens of gpt2 differ")


def test_compare_names_a_file_that_is_not_text(tokpin):
    Path("bad").write_bytes(b"caf\xe9 au lait")
    assert "bad: " in tokpin("compare", "-t", "gpt2", "bad", code=1).stderr


def test_compare_shows_what_an_extension_changed(command):
    Path("old").write_text("ab ab ab")
    Path("new").write_text("cd cd")
    command("train", "--name", "own", "--vocab-size", 257, "old")
    command("train", "--name", "own", "--vocab-size", 258, "--base", "own", "new")
    shown = command("compare", "-t", "own:1", "-t", "own:2", "--text", "abcd").stdout
    assert "66.7% of the 3 tokens" in shown
    assert "IDs: 257 kept, 0 changed, 0 removed, 1 added" in shown
    assert '257  "cd"' in shown
    report = json.loads(command("compare", "-t", "own:1", "-t", "own:2", "--json").stdout)
    assert report["ids"]["added"] == [{"id": 257, "old": None, "new": {"text": "cd", "hex": "6364"}, "moved_to": None}]
    assert (report["costs"], report["drift"]) == ([], None)


def test_inspect_answers_questions_about_the_vocabulary(local):
    Path("corpus").write_text("Hello, world!")
    questions = ("--search", "hello", "--single", "== !=", "--unreachable", "--unused", "corpus")
    report = json.loads(local("inspect", "gpt2", *questions, "--json").stdout)
    assert [each["text"] for each in report["search"]] == ["hello", "Hello", " Hello", " hello"]
    assert [(each["single"], each["single_after_space"]) for each in report["single"]] == [(True, True), (False, True)]
    assert report["unreachable"][0] == {
        "id": 124,
        "text": "\ufffd",
        "hex": "c0",
        "reason": "no UTF-8 text has these bytes",
    }
    assert set(range(50256)) - {each["id"] for each in report["unused"]} == {15496, 11, 995, 0}
    shown = local("inspect", "gpt2", *questions).stdout
    assert '124  "\\xc0"  no UTF-8' in shown
    assert "never uses: 50,252 of 50,256" in shown
    assert "and 50,232 more; --all" in shown


def test_inspect_spells_out_control_codes(local):
    assert '"\\x1b"' in local("inspect", "gpt2", "--search", "\x1b", "--all").stdout


def test_inspect_says_that_a_server_sends_no_vocabulary(command, server):
    assert "--store" in command("inspect", "gpt2", "--unreachable", "--server", server.address, code=2).stderr


def test_show_marks_each_token(tokpin):
    shown = tokpin("encode", "-t", "gpt2", "--show", stdin="Hello 🍣\n\x1b[2J", env={"FORCE_COLOR": None}).stdout
    assert shown == "Hello| \\xf0\\x9f|\\x8d|\\xa3|\\n\n|\\x1b|[|2|J\n"
    shown = tokpin("encode", "-t", "bert", "--show", "--text", "Tokpin  IS", env={"FORCE_COLOR": None}).stdout
    assert shown == "<101>|To|k|pin  |IS|<102>\n"


def test_show_colours_neighbours_differently(tokpin):
    env = {"FORCE_COLOR": "1", "NO_COLOR": None}
    first, second, rest = tokpin("encode", "-t", "gpt2", "--show", "--text", "a b", env=env).stdout.split("\x1b[0m")
    assert (first.partition("m")[2], second.partition("m")[2], rest) == ("a", " b", "\n")
    assert first.partition("m")[0] != second.partition("m")[0]
