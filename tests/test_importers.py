"""Each file format: as users really save it, as failed downloads leave it, and with the files beside it."""

import gzip
import json
import shutil

import pytest
import tiktoken
import tokenizers

from tests import real, shapes, texts
from tokpin_core import formats
from tokpin_core.errors import InvalidArgumentError, InvalidSourceError, LimitExceededError, UnsupportedError
from tokpin_core.sources import read_source
from tokpin_core.spec import Chat
from tokpin_core.tokenizer import Tokenizer

TEXT = texts.MIXED + texts.document(20_000)
SAVED_AS = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "byte-order mark": lambda data: b"\xef\xbb\xbf" + data,
    "blank last lines": lambda data: data + b"\n\n",
    "no last line end": lambda data: data.rstrip(b"\n"),
}


@pytest.fixture(scope="module")
def files():
    """A small file of each format: its bytes, and the arguments that read it."""
    qwen = shapes.document("qwen")
    ranks = b"".join(real.path("cl100k").read_bytes().splitlines(keepends=True)[:2000])
    merges = "#version: 0.2\n" + "".join(f"{left} {right}\n" for left, right in qwen["model"]["merges"])
    entries = [{"rank": rank, "token_bytes": line.split()[0].decode()} for rank, line in enumerate(ranks.splitlines())]
    config = {"pattern": r"\s|\S+", "default_vocab_size": 1000, "default_num_special_tokens": 30, "version": "v13"}
    tekken = {"config": config, "vocab": entries, "special_tokens": [{"rank": 0, "token_str": "[THINK]"}]}
    return {
        "tokenizer.json": (json.dumps(qwen, indent=1, ensure_ascii=False).encode(), {}),
        "ranks": (ranks, {"pattern": "cl100k"}),
        "vocab.json": (
            json.dumps(qwen["model"]["vocab"], indent=1).encode(),
            {"beside": {"merges.txt": merges.encode()}},
        ),
        "vocab.txt": (real.path("bert", "vocab.txt").read_bytes(), {}),
        "tekken.json": (json.dumps(tekken, indent=1).encode(), {}),
    }


def with_config(name="qwen", beside=None, **settings):
    beside = {"tokenizer_config.json": json.dumps(settings)} | (beside or {})
    return formats.read_bytes(shapes.tokenizer_json(name).encode(), beside={k: v.encode() for k, v in beside.items()})


def controls(spec):
    return {token.content for token in spec.added_tokens if token.control and not token.special}


@pytest.mark.parametrize("kind", ["tokenizer.json", "ranks", "vocab.json", "vocab.txt", "tekken.json"])
@pytest.mark.parametrize("save", SAVED_AS)
def test_a_resaved_file_is_the_same_tokenizer(files, kind, save):
    data, options = files[kind]
    beside = {name: SAVED_AS[save](each) for name, each in options.get("beside", {}).items()}
    assert formats.read_bytes(SAVED_AS[save](data), **options | {"beside": beside}) == formats.read_bytes(
        data, **options
    )


def test_a_known_rank_file_is_still_known_from_windows():
    assert formats.read_bytes(b"\xef\xbb\xbf" + SAVED_AS["crlf"](real.path("llama3").read_bytes())) == real.spec(
        "llama3"
    )


@pytest.mark.parametrize("name", ["roberta", "bert", "t5"])
def test_an_old_untyped_file_equals_itself_saved_by_todays_library(name):
    assert formats.read_bytes(real.oracle(name).library.to_str().encode()) == real.spec(name)


def test_saved_padding_and_truncation_are_ignored():
    library = tokenizers.Tokenizer.from_str(shapes.tokenizer_json("qwen"))
    library.enable_padding(length=64)
    library.enable_truncation(4)
    assert formats.read_bytes(library.to_str().encode()) == with_config()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html>\n<html><title>404</title>", "HTML"),
        (gzip.compress(b"{}"), "compressed"),
        ('{"model": {}}'.encode("utf-16"), "UTF-16"),
        (b'{"model_type": "bert", "vocab_size": 5}', "holds no tokenizer"),
        (b'{"model": ' + b"[" * 100_000, "not valid JSON"),
        (b"#version: 0.2\na b\n", "merges.txt"),
        (b'{"a": 0, "model": 1}', "needs its merges.txt"),
        (b"[UNK]\r[CLS]\r[SEP]\r", "CR alone"),
        (b"Entry not found", "not a tokenizer file"),
        (bytes(range(256)), "not a tokenizer file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_tokenizer_is_named(data, message):
    with pytest.raises(InvalidSourceError, match=message):
        formats.read_bytes(data)


@pytest.mark.parametrize("name", ["gpt2", "llama3", "mistral", "bert"])
def test_a_cut_off_download_says_so(name):
    data = real.path(name).read_bytes()
    for size in (100, *range(30_000, 30_020)):
        with pytest.raises(InvalidArgumentError, match="cut off"):
            formats.read_bytes(data[:size])


def test_a_cut_off_merges_file_says_so(files):
    data, options = files["vocab.json"]
    with pytest.raises(InvalidSourceError, match=r"merges\.txt is cut off"):
        formats.read_bytes(data, beside={"merges.txt": options["beside"]["merges.txt"].rsplit(b"\n", 50)[0]})


def test_a_bad_file_beside_it_is_named():
    with pytest.raises(InvalidSourceError, match=r"chat_template\.jinja.*Git LFS"):
        with_config(beside={"chat_template.jinja": "version https://git-lfs.github.com/spec/v1\n"})


def test_input_past_the_limits_is_refused(files):
    with pytest.raises(LimitExceededError, match="may have"):
        formats.read_bytes(bytes(formats.MAX_SOURCE_BYTES + 1))
    with pytest.raises(LimitExceededError, match="JSON values"):
        formats.read_bytes(b'{"model": [' + b"{}," * 9_000_000 + b"{}]}")
    with pytest.raises(LimitExceededError, match="lines"):
        formats.read_bytes(b"YQ== 0\n" * 3_000_000, pattern="gpt2")
    with pytest.raises(LimitExceededError, match="highest ID"):
        formats.read_bytes(files["ranks"][0] + b"AAAA 99999999999\n", pattern="gpt2")


def test_a_rank_files_pattern_and_special_tokens_are_never_guessed(files):
    data = files["ranks"][0]
    with pytest.raises(InvalidArgumentError, match="give its pattern"):
        formats.read_bytes(data)
    with pytest.raises(InvalidArgumentError, match="which is taken"):
        formats.read_bytes(data, pattern="gpt2", special_tokens={"<|end|>": 5})
    with pytest.raises(InvalidArgumentError, match="holds its own pattern"):
        formats.read_bytes(files["tokenizer.json"][0], pattern="gpt2")


def test_a_pattern_that_skips_text_runs_as_in_tiktoken(files):
    spec = formats.read_bytes(files["ranks"][0], pattern=r" ?\p{L}+|\d", special_tokens={"<|end|>": 2500})
    ranks = {token: id for id, token in enumerate(spec.vocabulary) if token}
    theirs = tiktoken.Encoding("t", pat_str=r" ?\p{L}+|\d", mergeable_ranks=ranks, special_tokens={"<|end|>": 2500})
    text = TEXT + "<|end|>"
    assert Tokenizer(spec).encode(text, parse_special=True) == theirs.encode(text, allowed_special="all")


def test_tekken_numbers_its_unnamed_special_tokens(files):
    tokenizer = Tokenizer(formats.read_bytes(files["tekken.json"][0]))
    assert tokenizer.encode("[THINK]<SPECIAL_29>!", parse_special=True) == [0, 29, 30]
    assert tokenizer.vocab_size == 1000


def test_vocab_txt_equals_berts_tokenizer_json():
    assert read_source(real.path("bert", "vocab.txt")).spec == real.spec("bert")


@pytest.mark.parametrize(("settings", "ids"), [({}, [3]), ({"do_lower_case": True}, [4])])
def test_a_vocabulary_with_capitals_is_cased_unless_its_config_says_otherwise(settings, ids):
    beside = {"tokenizer_config.json": json.dumps(settings).encode()}
    spec = formats.read_bytes(b"[UNK]\n[CLS]\n[SEP]\nParis\nparis\n", beside=beside)
    assert Tokenizer(spec).encode("Paris", add_special_tokens=False) == ids


@pytest.mark.parametrize(("name", "tokenizer_class"), [("gpt2", None), ("roberta", "RobertaTokenizer")])
def test_vocab_json_with_merges_gives_the_ids_of_tokenizer_json(tmp_path, name, tokenizer_class):
    for file in ("vocab.json", "merges.txt"):
        shutil.copy(real.path(name, file), tmp_path)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": tokenizer_class}))
    text = TEXT + "<|endoftext|></s>"
    ids = Tokenizer(read_source(tmp_path).spec).encode(text, parse_special=True)
    assert ids == real.oracle(name).encode(text, parse_special=True)


def test_vocab_json_of_a_model_with_another_pattern_needs_that_pattern(files):
    data, options = files["vocab.json"]
    beside = options["beside"] | {"tokenizer_config.json": b'{"tokenizer_class": "Qwen2Tokenizer"}'}
    with pytest.raises(InvalidArgumentError, match="Qwen2Tokenizer"):
        formats.read_bytes(data, beside=beside)
    spec = formats.read_bytes(data, beside=beside, pattern=shapes.QWEN_PATTERN)
    assert Tokenizer(spec).encode(TEXT) == Tokenizer(with_config()).encode(TEXT)


def test_vocab_json_on_characters_is_refused():
    with pytest.raises(UnsupportedError, match="not byte-level"):
        formats.read_bytes(b'{"a": 0, "a</w>": 1}', beside={"merges.txt": b"#version: 0.2\n"})


def test_a_config_beside_a_model_file_adds_bos_and_tokens():
    settings = {"add_bos_token": True, "added_tokens_decoder": {"32000": {"content": "<|end|>", "special": True}}}
    beside = {"tokenizer_config.json": json.dumps(settings).encode()}
    tokenizer = Tokenizer(formats.read_bytes(real.path("mistral").read_bytes(), beside=beside))
    assert tokenizer.encode("hi<|end|>", parse_special=True) == [1, *real.oracle("mistral").encode("hi"), 32000]


def test_every_home_of_a_chat_template_gives_the_same_spec():
    template = "{{ bos_token }}\n{{ messages }}"
    tokens = {"bos_token": {"content": "<|im_start|>"}, "eos_token": "<|im_end|>", "add_bos_token": False}
    spec = with_config(chat_template=template, **tokens)
    assert spec.chat == Chat((("default", template),), (("bos_token", "<|im_start|>"),))
    assert spec == with_config(beside={"chat_template.json": json.dumps({"chat_template": template})}, **tokens)
    from_windows = "\ufeff" + template.replace("\n", "\r\n") + "\r\n"
    assert spec == with_config(beside={"chat_template.jinja": from_windows}, chat_template="older", **tokens)


def test_named_templates(tmp_path):
    listed = with_config(chat_template=[{"name": "tool_use", "template": "b"}, {"name": "default", "template": "a"}])
    assert listed.chat == Chat((("default", "a"), ("tool_use", "b")))
    (tmp_path / "additional_chat_templates").mkdir()
    (tmp_path / "additional_chat_templates/tool_use.jinja").write_text("b")
    (tmp_path / "chat_template.jinja").write_text("a")
    (tmp_path / "tokenizer.json").write_text(shapes.tokenizer_json("qwen"), encoding="utf-8")
    assert read_source(tmp_path).spec == listed


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ messages }}", set()),
        ("<tool_call>\n{{ messages }}", {"<tool_call>"}),
        (r"{{ '\u003ctool_call>' }}", {"<tool_call>"}),
        ("{# <tool_call> #} zork", set()),
        ("{{ '<|' + message.role + '|>' }}", {"<|user|>"}),
        ("{{ eos_token }}", {"<stop>"}),
    ],
)
def test_added_tokens_that_a_template_emits_are_control_tokens(template, expected):
    added = {"5000": {"content": "<|user|>"}, "5001": {"content": "<stop>"}, "5002": {"content": "\n"}}
    spec = with_config(chat_template=template, added_tokens_decoder=added, eos_token="<stop>")
    assert controls(spec) == expected
    tokenizer = Tokenizer(spec)
    for token in spec.added_tokens:
        assert tokenizer.encode(token.content, parse_special=True) == [token.id]
        assert (tokenizer.encode(token.content) == [token.id]) != token.control
