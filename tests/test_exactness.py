"""IDs and decoded text equal those of each file's own library."""

import functools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import oracles, real, shapes, texts
from tokpin_core import formats
from tokpin_core.tokenizer import Tokenizer


class Pair:
    """One tokenizer in tokpin and in its own library."""

    def __init__(self, name):
        self.name = name
        if name in real.NAMES:
            self.ours, self.theirs = real.load(name), real.oracle(name)
        else:
            file = shapes.tokenizer_json(name)
            self.ours, self.theirs = Tokenizer(formats.read_bytes(file.encode())), oracles.Tokenizers(file)
        spec = self.ours.spec
        # The unknown token is special too, but the model gives it for any character that it lacks.
        self.controls = {token.id for token in spec.added_tokens if token.control} - {spec.model.unknown}
        self.spellings = [token.content for token in spec.added_tokens[:5] + spec.added_tokens[-5:]]
        if name == "tekken":
            self.spellings = sorted(self.theirs.library.special_tokens_set)

    def check(self, text):
        ids = self.ours.encode(text, add_special_tokens=False)
        expected = self.theirs.encode(text, add_special_tokens=False)
        assert self.controls.isdisjoint(ids)
        if self.controls.isdisjoint(expected) and not self._spells_unknown(text):
            assert_same(ids, expected, self.ours)
        assert self.ours.count(text, add_special_tokens=False) == len(ids)
        assert_same_text(self.ours.decode(expected), self.theirs.decode(expected))

    def check_parsed(self, text):
        if self.name in real.SENTENCEPIECE:
            return
        ids = self.theirs.encode(text, parse_special=True)
        assert_same(self.ours.encode(text, parse_special=True), ids, self.ours)
        for skip in (False, True):
            expected = self.theirs.decode(ids, skip_special_tokens=skip)
            if self.name == "harmony":  # tiktoken picks either name of the ID 200018
                expected = expected.replace("<|reserved_200018|>", "<|endofprompt|>")
            assert_same_text(self.ours.decode(ids, skip_special_tokens=skip), expected)

    def _spells_unknown(self, text):
        """tokenizers' Unigram matches "<unk>" in text, which here is plain text."""
        return "<unk>" in text and self.name in ("t5", "xlmr", "albert", "unigram_fallback")


def first_difference(left, right):
    return next((at for at, (a, b) in enumerate(zip(left, right, strict=False)) if a != b), min(len(left), len(right)))


def assert_same(ids, expected, tokenizer):
    """pytest's own diff of two long lists takes minutes."""
    if ids != expected:
        around = slice(max(0, (at := first_difference(ids, expected)) - 3), at + 6)
        pytest.fail(f"{ids[around]} is not {expected[around]}, at {at} in {tokenizer.decode(expected[around])!a}")


def assert_same_text(text, expected):
    if text != expected:
        around = slice(max(0, (at := first_difference(text, expected)) - 10), at + 20)
        pytest.fail(f"decoded {text[around]!a}, not {expected[around]!a}")


pair_of = functools.cache(Pair)
each_tokenizer = pytest.mark.parametrize("name", real.NAMES + shapes.NAMES)


@each_tokenizer
def test_hard_inputs_and_many_scripts(name):
    pair = pair_of(name)
    for text in (*texts.HARD.values(), *texts.SAMPLES.values()):
        pair.check(text)
        pair.check_parsed(text)


@each_tokenizer
def test_bos_and_eos(name):
    pair = pair_of(name)
    for text in ("", "Hello there"):
        assert pair.ours.encode(text) == pair.theirs.encode(text)


@each_tokenizer
def test_a_megabyte_of_real_text(name):
    pair_of(name).check(texts.document())


@each_tokenizer
@settings(max_examples=150)
@given(st.data())
def test_generated_text(name, data):
    pair = pair_of(name)
    text = data.draw(texts.generated(extra=pair.spellings))
    pair.check(text)
    pair.check_parsed(text)


@each_tokenizer
def test_a_spread_of_code_points(name):
    for text in texts.every_code_point(step=151):
        pair_of(name).check(text)


@pytest.mark.slow
@each_tokenizer
def test_every_code_point(name):
    for text in texts.every_code_point():
        pair_of(name).check(text)


@each_tokenizer
def test_runs(name):
    for text in texts.HARD_LONG.values():
        pair_of(name).check(text[:6000])


@pytest.mark.slow
@each_tokenizer
def test_long_runs(name):
    pair = pair_of(name)
    for case, text in texts.HARD_LONG.items():
        # tiktoken overflows its stack on a million spaces.
        overflows = case == "run-space" and isinstance(pair.theirs, oracles.Tiktoken)
        pair.check(text[:500_000] if overflows else text)


def test_a_million_spaces():
    assert real.load("o200k").count(texts.HARD_LONG["run-space"]) == 8595


@each_tokenizer
def test_no_text_yields_a_control_token(name):
    pair = pair_of(name)
    full_width = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
    contents = [token.content for token in pair.ours.spec.added_tokens if token.control]
    spellings = [each for text in contents for each in (text, text.upper(), text.translate(full_width))]
    batch = [*spellings, " ".join(spellings), "".join(spellings), "\x00".join(contents[0])]
    assert pair.controls or name == "sennrich"
    for ids in pair.ours.encode_batch(batch, add_special_tokens=False):
        assert pair.controls.isdisjoint(ids)


@each_tokenizer
def test_every_token_decodes_alike(name):
    pair = pair_of(name)
    spec = pair.ours.spec
    # Bytes are left out where stray ones would meet: there tokenizers loses the whole characters beside them.
    skipped = {*getattr(spec.model, "byte_fallback", ()), *(token.id for token in spec.added_tokens)}
    ids = [id for id, token in enumerate(spec.vocabulary) if token and id not in skipped]
    assert_same_text(pair.ours.decode(ids), pair.theirs.decode(ids))
