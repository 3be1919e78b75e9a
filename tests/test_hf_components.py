"""tokenizer.json's components, one at a time, against tokenizers."""

import json

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import oracles, shapes, texts
from tokpin_core import formats
from tokpin_core.errors import LimitExceededError, UnsupportedError
from tokpin_core.formats.hf_numbers import parse_float, spell_float
from tokpin_core.tokenizer import Tokenizer

pytestmark = pytest.mark.kernels

BEHAVIORS = ("Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous")
TEXTS = [*texts.SAMPLES.values(), *texts.HARD.values(), "..a.. .b 12 ▁x▁▁ y-", " ▁ ", "▁1 ,▁"]


def step(kind, **fields):
    return {"type": kind, **fields}


def chain(*steps):
    return step("Sequence", pretokenizers=list(steps))


def metaspace(scheme="always", split=True):
    return step("Metaspace", replacement="▁", prepend_scheme=scheme, split=split)


def byte_level(add_prefix_space=False, use_regex=True):
    return step("ByteLevel", add_prefix_space=add_prefix_space, trim_offsets=True, use_regex=use_regex)


DIGITS = step("Digits", individual_digits=False)
PRE_TOKENIZERS = [
    *[step("Split", pattern={"String": "."}, behavior=each, invert=on) for each in BEHAVIORS for on in (False, True)],
    *[step("Punctuation", behavior=each) for each in BEHAVIORS],
    *[metaspace(scheme, split) for scheme in ("always", "first", "never") for split in (True, False)],
    *[chain(step(kind), metaspace(split=on)) for kind in ("Whitespace", "BertPreTokenizer") for on in (True, False)],
    chain(step("WhitespaceSplit"), metaspace("never")),
    chain(step("Punctuation", behavior="Isolated"), DIGITS, metaspace()),
    chain(metaspace("first"), DIGITS),
    step("CharDelimiterSplit", delimiter="-"),
    chain(DIGITS, byte_level(add_prefix_space=True, use_regex=False)),
    chain(DIGITS, chain(byte_level())),
    byte_level(add_prefix_space=True, use_regex=False),
]


def file_with(shape, **parts):
    return json.dumps(shapes.document(shape) | parts)


def assert_same_ids(file, inputs=TEXTS):
    spec = formats.read_bytes(file.encode())
    ours, exported = Tokenizer(spec), oracles.Tokenizers(formats.export(spec, "hf").decode())
    theirs = oracles.Tokenizers(file)
    for text in inputs:
        expected = theirs.encode(text, parse_special=True)
        assert ours.encode(text, parse_special=True) == expected == exported.encode(text, parse_special=True)


@pytest.mark.parametrize("pre_tokenizer", PRE_TOKENIZERS, ids=str)
def test_pre_tokenizers(pre_tokenizer):
    assert_same_ids(file_with("clip" if "ByteLevel" in str(pre_tokenizer) else "sennrich", **only(pre_tokenizer)))


def only(pre_tokenizer):
    return {"pre_tokenizer": pre_tokenizer, "normalizer": None}


@pytest.mark.parametrize("pre_tokenizer", [step("Punctuation"), DIGITS, step("BertPreTokenizer")], ids=str)
def test_built_in_classes_on_every_assigned_plane(pre_tokenizer):
    """Each piece is one unknown token, so equal counts in each block mean equal classes."""
    model = step("WordPiece", vocab={"?": 0}, unk_token="?", continuing_subword_prefix="", max_input_chars_per_word=0)
    file = file_with("sennrich", **only(pre_tokenizer), model=model, added_tokens=[])
    codes = [code for code in range(0x20000) if not 0xD800 <= code <= 0xDFFF]
    blocks = ["a".join(map(chr, codes[start : start + 16])) + "a" for start in range(0, len(codes), 16)]
    expected = tokenizers.Tokenizer.from_str(file).encode_batch_fast(["a" + block for block in blocks])
    assert Tokenizer(formats.read_bytes(file.encode())).count_batch(["a" + block for block in blocks]) == [
        len(each.ids) for each in expected
    ]


def test_added_tokens_get_the_ids_that_tokenizers_gives_them():
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
    added = [{"id": id, "content": text, **flags} for id, text in ((9000, "<a>"), (3, "the"), (1, "<b>"), (2, "<a>"))]
    assert_same_ids(file_with("qwen", added_tokens=added), ["<a> the <b>"])


def test_a_merge_listed_twice_has_its_later_rank():
    model = {"vocab": {"a": 0, "b": 1, "c": 2, "ab": 3, "bc": 4}, "merges": ["a b", "b c", "a b"]}
    assert_same_ids(file_with("sennrich", model=model, added_tokens=[]), ["abc"])


@pytest.mark.parametrize(
    ("parts", "name"),
    [
        ({"model": step("WordLevel", vocab={"a": 0}, unk_token="a")}, "WordLevel"),
        ({"model": step("BPE", vocab={"a": 0}, merges=[], dropout=0.1)}, "dropout"),
        ({"model": step("BPE", vocab={"a": 0}, merges=[], continuing_subword_prefix="##")}, "continuing_subword"),
        ({"model": step("BPE", vocab={"<0x00>": 0}, merges=[], byte_fallback=True)}, "some of the bytes"),
        ({"normalizer": step("ByteLevel")}, "normalizer 'ByteLevel'"),
        ({"pre_tokenizer": step("UnicodeScripts")}, "UnicodeScripts"),
        ({"pre_tokenizer": step("FixedLength", length=5)}, "FixedLength"),
        ({"pre_tokenizer": chain(byte_level(), DIGITS)}, "'Digits' after ByteLevel"),
        ({"pre_tokenizer": chain(DIGITS, byte_level(add_prefix_space=True))}, "add_prefix_space"),
        ({"pre_tokenizer": chain(DIGITS, metaspace("first"))}, "first"),
        ({"pre_tokenizer": step("Split", pattern={"Regex": r"(a)\1"}, behavior="Isolated")}, "reference"),
        ({"post_processor": step("Novel")}, "post-processor 'Novel'"),
        ({"decoder": step("CTC")}, "CTC"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_implemented_is_refused_by_name(parts, name):
    with pytest.raises(UnsupportedError, match=name):
        Tokenizer(formats.read_bytes(file_with("sennrich", **parts).encode()))


def test_deep_nesting_is_refused():
    nested = DIGITS
    for _ in range(100):
        nested = chain(nested)
    with pytest.raises(LimitExceededError):
        formats.read_bytes(file_with("sennrich", pre_tokenizer=nested).encode())


def as_tokenizers_reads(number):
    file = f'{{"model": {{"type": "Unigram", "unk_id": 0, "vocab": [["a", {number}]]}}}}'
    return json.loads(tokenizers.Tokenizer.from_str(file).to_str())["model"]["vocab"][0][1]


@settings(max_examples=500)
@given(st.from_regex(r"-?(0|[1-9][0-9]{0,2})\.[0-9]{1,25}(e-?[0-9])?", fullmatch=True))
def test_scores_are_read_and_written_as_tokenizers_rounds_them(number):
    score = parse_float(number)
    assert score == as_tokenizers_reads(number)
    assert score == as_tokenizers_reads(spell_float(score))
