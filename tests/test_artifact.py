"""The artifact format. The bytes and digests written here are a promise to every stored pin: never update them."""

import dataclasses
import json
import re

import pytest

from tests import manual, real
from tokpin_core import artifact, catalog, formats
from tokpin_core.errors import InvalidSourceError, LimitExceededError, UnsupportedError
from tokpin_core.normalizers import spec as steps
from tokpin_core.spec import AddedToken, Bpe, Chat, Decoder, Spec, Split, Unigram, WordPiece

DIGESTS = {
    "gpt2": "7c952448378651db7183ef71ed0347dc2a2fede791584af378bf3480a0489835",
    "roberta": "a2466a7ca84bab889cce93f214b69f9e4b49a535a00374464c8a495a13a17fdf",
    "cl100k": "04431d29404b370c238142238280cf3539f235104e2d4af6b11f7efa6afcd837",
    "o200k": "cdd7a5724fe6323a6aa273cf73776950379a0515a09d8bc7b53c00e4b76311f9",
    "harmony": "69cee0387a693917f457c36189d9729bd7401fbaabfee4b6e2341f41eaa47c7e",
    "llama3": "a57cd2bff811e93515f5c00df06b07830baba3c75ef6476599271a905334a22b",
    "llama4": "f6f83fd1a42a5fb78ee55882589f47c99d5fe2833f5d40fbc8b7b1b015c90696",
    "deepseek": "006698989439e1e069c13b24a93c8b090ef7b4d7a77a433d2c2b3ab17e5e6195",
    "smollm2": "9556d1b1248268039d8f2e5d8c82145d63bf0f494cb6bfa182bec99f9ccdad42",
    "modernbert": "112735c435bbbf0e2a481869bf3c3dbd513a08a4b568ca4a44f8cfbd255fcde8",
    "tekken": "692876148c4326b07edea834b86996e9d4b4c7ccba75abd341425db57bf69fde",
    "bert": "eacbff47aa809c9fa6d19115e916f61967be0ffaa59209701622a3edbbfc5978",
    "t5": "127af435911e8e064f3993a809f639b305c57d86df88bc28b492ae869ce6dd21",
    "xlmr": "1b629cc8aa9dae0df73384e8b56ab97c2d52674e36eaf7c70a3d7a4adc77beba",
    "mistral": "a717b218ef74754c6a353a6e6ee3f4eab9cc62e8312ab8623d4ee0cdac3a2554",
    "t5_model": "b20c3bdf004d2cd7d35eef5a8038175e0297a222703fa948c6472fa3df6b100b",
    "xlmr_model": "fe4c9e2a79dc827206419c91235253b5136b290fa98edfeca4f774d1776e8843",
}
TINY = Spec((b"a", b"b", b"ab", b""), Bpe(merges=((0, 1),)), (AddedToken("<é>", 3, special=True, control=True),))
TINY_BYTES = (
    rb'{"$tokpin":1,"added_tokens":[{"content":"<\u00e9>","control":true,"id":3,"special":true}],'
    rb'"model":{"merges":[[0,1]],"type":"Bpe"},"vocabulary":["YQ==","Yg==","YWI=",""]}'
    b"\n"
)
# Every class, and each default as format 1 defines it.
DEFAULTS = {
    Spec: {"added_tokens": (), "normalizers": (), "rewrites": (), "splits": (), "word_prefix": "", "bos": (), "eos": ()}
    | {"decoder": Decoder(), "chat": None, "unicode": "16.0"},
    AddedToken: dict.fromkeys(("special", "control", "normalized", "lstrip", "rstrip", "single_word"), False),
    Split: {"behavior": "isolated", "invert": False},
    Bpe: {"merges": None, "scores": None, "alphabet": "bytes", "whole_words": False, "end_of_word": ""}
    | {"byte_fallback": (), "unknown": None, "fuse_unknown": False},
    WordPiece: {"continuation": "##", "max_word_characters": 100},
    Unigram: {"unknown": None, "byte_fallback": (), "arithmetic": "tokenizers"},
    Decoder: {"kind": "bytes", "marker": "", "strip": "none", "cleanup": False, "surfaces": ()},
    Chat: {"variables": ()},
    steps.SentencePiece: {"charsmap": b"", "protected": ()}
    | dict.fromkeys(("add_dummy_prefix", "remove_extra_whitespaces", "escape_whitespaces"), True),
    steps.Replace: {"regex": False},
    steps.Prepend: {"unless_present": False, "first_only": False},
    steps.Strip: {"left": False, "right": False},
}


def changed(**fields):
    return json.dumps(json.loads(TINY_BYTES) | fields).encode()


def test_canonical_bytes():
    assert artifact.dump(TINY) == TINY_BYTES
    assert artifact.parse(TINY_BYTES) == TINY


@pytest.mark.parametrize("name", real.NAMES)
def test_digests_of_real_tokenizers(name):
    data = artifact.dump(real.spec(name))
    assert artifact.digest_of(data) == "sha256:" + DIGESTS[name]
    assert formats.read_bytes(data) == real.spec(name)


@pytest.mark.parametrize("name", ["gpt2", "cl100k", "o200k", "harmony", "llama3", "llama4"])
def test_the_catalog_knows_its_digests(name):
    assert catalog.name_of("sha256:" + DIGESTS[name]) == real.CATALOG_NAMES.get(name, name)


@pytest.mark.parametrize("cls", DEFAULTS)
def test_an_absent_field_keeps_its_meaning(cls):
    assert {field.name: field.default for field in dataclasses.fields(cls)}.items() >= DEFAULTS[cls].items()


def test_every_kind_of_step_is_spelled_for_good():
    normalizers = (
        *(steps.UnicodeForm("NFC"), steps.CharacterRule("nmt"), steps.Precompiled(b"\0"), steps.SentencePiece()),
        *(steps.Replace("a", "b"), steps.Prepend("c"), steps.Strip(left=True)),
    )
    spec = Spec((b"a",), WordPiece(0), normalizers=normalizers, splits=(Split("d"),), chat=Chat((("default", "e"),)))
    assert artifact.dump(spec) == (
        b'{"$tokpin":1,"chat":{"templates":[["default","e"]]},"model":{"type":"WordPiece","unknown":0},"normalizers":['
        b'{"form":"NFC","type":"UnicodeForm"},{"rule":"nmt","type":"CharacterRule"},'
        b'{"charsmap":"AA==","type":"Precompiled"},{"type":"SentencePiece"},{"new":"b","old":"a","type":"Replace"},'
        b'{"prefix":"c","type":"Prepend"},{"left":true,"type":"Strip"}],"splits":[{"pattern":"d"}],'
        b'"vocabulary":["YQ=="]}\n'
    )
    assert artifact.parse(artifact.dump(spec)) == spec


def test_scores_have_one_spelling():
    spec = Spec((b"a", b"b", b"c", b"d"), Unigram((0, -0.0, -1e-7, -0.1 - 0.2)))
    assert b'"scores":[0.0,0.0,-1e-07,-0.30000000000000004]' in artifact.dump(spec)


def test_a_reformatted_artifact_imports_as_the_same_bytes():
    document = json.loads(changed(word_prefix="", chat=None))
    saved = json.dumps(dict(reversed(document.items())), indent=2, ensure_ascii=False).replace("\n", "\r\n")
    assert artifact.dump(formats.read_bytes(saved.encode("utf-8-sig"))) == TINY_BYTES


def bpe(**fields):
    return {"type": "Bpe", **fields}


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"$tokpin": 2}, UnsupportedError, "format version 2.*Upgrade"),
        ({"novelty": 1}, UnsupportedError, "'novelty'"),
        ({"model": {"type": "Novel"}}, UnsupportedError, "'Novel' at .*model"),
        ({"unicode": "30.0"}, UnsupportedError, "Unicode '30.0'"),
        ({"model": {}}, InvalidSourceError, 'no "type"'),
        ({"model": {"type": "WordPiece"}}, InvalidSourceError, 'no "unknown"'),
        ({"model": bpe(merges=[[0, 4]])}, InvalidSourceError, "ID 4, in the merges"),
        ({"model": bpe(merges=[[-1, 0]])}, InvalidSourceError, "ID -1"),
        ({"model": bpe(merges=[[1, 0]])}, InvalidSourceError, "gives no token"),
        ({"model": bpe(merges=[[0, 3]])}, InvalidSourceError, "gives no token"),
        ({"model": bpe(merges=[[0, 1], [0, 1]])}, InvalidSourceError, "listed twice"),
        ({"model": bpe(scores=[0.0])}, InvalidSourceError, "one score for each ID"),
        ({"model": bpe(scores=[0, 0, 0, 1e300])}, InvalidSourceError, "out of range"),
        ({"model": bpe(byte_fallback=[0])}, InvalidSourceError, "256"),
        ({"model": bpe(unknown=9)}, InvalidSourceError, "ID 9"),
        ({"model": bpe(alphabet="characters"), "vocabulary": ["/w==", "", "", ""]}, InvalidSourceError, "not UTF-8"),
        ({"vocabulary": ["YQ==", "YQ==", "", ""]}, InvalidSourceError, "listed twice"),
        ({"vocabulary": []}, InvalidSourceError, "empty"),
        ({"vocabulary": ["YWFh" * 2000]}, LimitExceededError, "longest token"),
        ({"added_tokens": [{"content": "", "id": 3}]}, InvalidSourceError, "empty"),
        ({"added_tokens": [{"content": "x", "id": 1 << 40}]}, InvalidSourceError, "not in the vocabulary"),
        ({"bos": [4]}, InvalidSourceError, "BOS"),
        ({"bos": [True]}, InvalidSourceError, r"at \$.bos"),
        ({"splits": [{"pattern": "a"}] * 65}, LimitExceededError, "splits"),
        ({"word_prefix": "x" * 300}, LimitExceededError, "prefix"),
        ({"chat": {"templates": [["default", "x" * (1 << 20)]]}}, LimitExceededError, "chat templates"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_artifacts_are_refused(fields, error, message):
    with pytest.raises(error, match=message):
        artifact.parse(changed(**fields))


def test_an_artifact_past_the_size_limit_is_refused_unread():
    with pytest.raises(LimitExceededError):
        artifact.parse(b"[" * (artifact.MAX_ARTIFACT_BYTES + 1))


def test_the_manuals_examples(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKPIN_STORE", str(tmp_path))
    (file,), (code,) = manual.examples("artifacts.md", "json"), manual.examples("artifacts.md", "python")
    assert artifact.dump(artifact.parse(file.encode())) == file.encode()
    exec(code, {})
    fields = {field.name for cls in DEFAULTS for field in dataclasses.fields(cls)}
    assert fields <= set(re.findall(r"`(\w+)`", manual.page("artifacts.md")))
