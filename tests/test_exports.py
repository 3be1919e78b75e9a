"""An exported file gives the same IDs in its own library, or the export is refused."""

import base64
import dataclasses

import pytest
import tiktoken

from tests import oracles, real, shapes, texts
from tokpin_core import formats
from tokpin_core.errors import InvalidArgumentError, UnsupportedError
from tokpin_core.spec import Bpe, Spec, Split
from tokpin_core.tokenizer import Tokenizer

TEXTS = [*texts.HARD.values(), texts.document(100_000)]
BYTES = tuple(bytes([byte]) for byte in range(256))
LARGE = ("o200k", "llama4", "tekken", "deepseek", "xlmr")


def spec_of(name):
    return real.spec(name) if name in real.NAMES else formats.read_bytes(shapes.tokenizer_json(name).encode())


@pytest.mark.parametrize(
    "name",
    [
        *("gpt2", "roberta", "cl100k", "llama3", "smollm2", "modernbert", "bert", "t5", *shapes.NAMES),
        *[pytest.param(name, marks=pytest.mark.slow) for name in LARGE],
    ],
)
def test_tokenizer_json(name):
    spec = spec_of(name)
    ours, theirs = Tokenizer(spec), oracles.Tokenizers(formats.export(spec, "hf").decode())
    for text in (*TEXTS, " ".join(token.content for token in spec.added_tokens)):
        ids = ours.encode(text, parse_special=True)
        same = ids == theirs.encode(text, parse_special=True) and ours.decode(ids) == theirs.decode(ids)
        assert same, text[:80]


@pytest.mark.parametrize("name", ["gpt2", "bert", "t5", *shapes.NAMES])
def test_an_exported_tokenizer_json_imports_as_the_same_spec(name):
    assert formats.read_bytes(formats.export(spec_of(name), "hf")) == spec_of(name)


@pytest.mark.parametrize("name", ["cl100k", "llama3"])
def test_a_rank_file_comes_back_byte_for_byte(name):
    assert formats.export(real.spec(name), "tiktoken") == real.path(name).read_bytes()


def test_a_merge_list_as_a_rank_file():
    spec = dataclasses.replace(spec_of("qwen"), normalizers=(), added_tokens=())
    lines = map(bytes.split, formats.export(spec, "tiktoken").splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    theirs = tiktoken.Encoding("qwen", pat_str=spec.splits[0].pattern, mergeable_ranks=ranks, special_tokens={})
    assert Tokenizer(spec).encode_batch(TEXTS) == theirs.encode_ordinary_batch(TEXTS)


@pytest.mark.parametrize(
    ("name", "format", "reason"),
    [
        ("bert", "tiktoken", "byte-level BPE"),
        ("qwen", "tiktoken", "normalizer"),
        ("smollm2", "tiktoken", "one split pattern"),
        ("roberta", "tiktoken", "BOS"),
        ("harmony", "hf", "two names for the ID 200018"),
        ("mistral", "hf", "SentencePiece"),
        ("t5_model", "hf", "SentencePiece"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(name, format, reason):
    with pytest.raises(UnsupportedError, match=reason):
        formats.export(spec_of(name), format)


@pytest.mark.parametrize(
    ("tokens", "merges", "reason"),
    [
        ((b"ab", b"bc"), ((98, 99), (97, 98)), "order of the IDs"),
        ((b"ab", b"bc", b"abc"), ((97, 98), (98, 99), (97, 257)), "order of the IDs"),
        ((b"ab", b"xyz"), ((97, 98),), "cannot reach"),
    ],
)
def test_merges_that_ranks_would_run_differently_are_refused(tokens, merges, reason):
    with pytest.raises(UnsupportedError, match=reason):
        formats.export(Spec(BYTES + tokens, Bpe(merges), splits=(Split(r"\s|\S+"),)), "tiktoken")


def test_a_pattern_whose_gaps_tiktoken_would_drop_is_refused():
    with pytest.raises(UnsupportedError, match="between its matches"):
        formats.export(Spec(BYTES, Bpe(()), splits=(Split(r" ?\S+|\s+(?!\S)"),)), "tiktoken")


def test_an_unknown_format():
    with pytest.raises(InvalidArgumentError, match="hf, tiktoken, tokpin"):
        formats.export(spec_of("qwen"), "onnx")
