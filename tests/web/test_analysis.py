"""`tokpin_core.analysis`, held against the engine and other libraries."""

import functools
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import real, texts
from tests.reference import bpe
from tokpin_core.analysis import comparison, lesson, merges, reach, vocabulary, words
from tokpin_core.errors import UnsupportedError
from tokpin_core.spec import AddedToken, Bpe, Spec, Split
from tokpin_core.tokenizer import Tokenizer
from tokpin_core.training import Options, train

pytestmark = pytest.mark.kernels

BYTES = tuple(bytes([value]) for value in range(256))
load = functools.cache(real.load)
short_texts = st.one_of(st.text(max_size=30), st.text("abeht \n'1é寿<>/s", max_size=40))


def split(name, text, **options):
    return [word.text for word in words.split_words(load(name), text, **options)]


def test_the_split_is_the_patterns_alone():
    text = "I'LL pay 12345 for 寿司和生鱼片"  # the engine also cuts between Chinese characters that no token joins
    assert split("gpt2", text) == ["I", "'", "LL", " pay", " 12345", " for", " 寿司和生鱼片"]
    assert split("cl100k", text) == ["I", "'LL", " pay", " ", "123", "45", " for", " 寿司和生鱼片"]
    assert split("mistral", "one two 寿司") == ["▁one▁two▁寿司"]
    assert split("gpt2", "") == []


def test_an_added_token_is_a_word_of_its_own():
    assert words.split_words(load("gpt2"), "a<|endoftext|>", parse_special=True)[1] == ("<|endoftext|>", 50256)
    assert split("gpt2", "a<|endoftext|>") == ["a", "<|", "endoftext", "|>"]


@pytest.mark.parametrize("name", ["gpt2", "bert", "t5"])
def test_the_split_equals_the_librarys_on_a_long_text(name):
    library, text = real.oracle(name).library, texts.document(60_000) + "x" * 40_000
    normalized = library.normalizer.normalize_str(text) if library.normalizer else text
    pieces = library.pre_tokenizer.pre_tokenize_str(normalized)
    assert split(name, text) == [text[slice(*place)] if name == "gpt2" else piece for piece, place in pieces]


@functools.cache
def bpe_tokenizer(name):
    if name == "end_of_word":
        return Tokenizer(train(["the heat beat the bee then"], Options(vocab_size=40, end_of_word="</w>")).spec)
    return load(name)


@pytest.mark.parametrize("name", ["gpt2", "llama3", "smollm2", "mistral", "end_of_word"])
@settings(max_examples=30)
@given(short_texts)
def test_the_merge_steps_end_in_the_engines_ids(name, text):
    tokenizer = bpe_tokenizer(name)
    traces = merges.trace_merges(tokenizer, text)
    ended = [token for trace in traces for token in merges.replay(trace.start, trace.steps)]
    assert ended == tokenizer.encode(text, add_special_tokens=False)


def test_the_merge_steps_come_by_rank_and_then_as_a_whole_word():
    spec = Spec((*BYTES, b"bc", b"ab", b"abc"), Bpe(merges=((98, 99), (97, 98)), whole_words=True))
    assert merges.trace_merges(Tokenizer(spec), "abcab")[0].steps == [(1, 2, 256, 0), (2, 2, 257, 1)]
    assert merges.trace_merges(Tokenizer(spec), "abc")[0].steps == [(1, 2, 256, 0), (0, 2, 258, None)]
    with pytest.raises(UnsupportedError, match="no merges"):
        merges.trace_merges(load("bert"), "a")


def test_each_reason_for_an_unreachable_entry():
    tokens = (*BYTES, b"bc", b"ab", b"abc", b"a ", b"\xa9\xc3")
    model = Bpe(merges=((98, 99), (97, 98), (257, 99), (97, 32), (0xA9, 0xC3)))
    spec = Spec(tokens, model, (AddedToken("<s>", 261, control=True),), splits=(Split(r"\S+"),))
    not_utf8 = dict.fromkeys([0xC0, 0xC1, *range(0xF5, 0x100)], reach.NOT_UTF8)
    assert dict(reach.unreachable(Tokenizer(spec))) == not_utf8 | {258: reach.UNMERGED, 259: reach.SPLIT}


@functools.cache
def unreachable(name):
    return dict(reach.unreachable(load(name)))


@pytest.mark.parametrize("name", ["gpt2", "bert", "t5", "mistral"])
def test_no_real_text_gives_an_unreachable_entry(name):
    assert not unreachable(name).keys() & set(load(name).encode(texts.MIXED + texts.document(300_000)))


def test_unreachable_entries_of_real_tokenizers():
    def reason(name, entry):
        return unreachable(name).get(vocabulary.entries(real.spec(name)).index(entry))

    assert len(unreachable("gpt2")) == 13
    assert reason("bert", b"[unused0]") == reason("bert", b"##!") == reach.SPLIT
    assert reason("bert", "##人".encode()) == reach.UNPROVEN
    assert reason("bert", b"##ing") is None
    assert reason("mistral", b"a") == reach.SHADOWED


def test_search_puts_the_exact_match_first():
    def found(name, text):
        return [vocabulary.entries(real.spec(name))[each].decode() for each in vocabulary.search(real.spec(name), text)]

    assert found("gpt2", "Token")[:3] == ["Token", "token", " token"]
    assert found("gpt2", "endoftext") == ["<|endoftext|>"]
    assert found("t5", " hello") == ["▁hello", "▁Hello"]


def test_the_unknown_token_is_no_single_token():
    assert [(each.single, each.single_after_space) for each in vocabulary.try_strings(load("bert"), ["🍣", "+"])] == [
        (False, False),
        (True, True),
    ]
    assert vocabulary.try_strings(load("mistral"), ["=="])[0].single_after_space


@given(st.binary())
def test_readable_parts_lose_nothing(token):
    parts = vocabulary.readable(token)
    assert b"".join(bytes([part]) if isinstance(part, int) else part.encode() for part in parts) == token


def test_what_changed_between_two_versions():
    old = Spec((*BYTES, b"ab", b"cd", b"ef"), Bpe(merges=((97, 98), (99, 100), (101, 102))))
    new = replace(old, vocabulary=(*BYTES, b"ab", b"ef"), model=Bpe(merges=((97, 98), (101, 102))))
    changes = comparison.id_changes(old, new)
    assert changes == comparison.Changes(257, [(257, b"cd", b"ef", None)], [(258, b"ef", b"", 257)], [], ["model"])
    assert comparison.id_changes(new, old).added == [(258, b"", b"ef", None)]
    drift = comparison.Drift()
    drift.add(Tokenizer(old), Tokenizer(new), [b"abcdef\xc3", b"\xa9"])
    assert (drift, drift.share) == (comparison.Drift(5, 1, 1), 0.4)


def test_costs_do_not_divide_by_zero():
    assert comparison.costs([(8, 2), (9, 3), (0, 0)])[1:] == [(9, 3, 3, 1.5, 2.25), (0, 0, None, 0, 0)]
    assert comparison.costs([(0, 0), (9, 3)])[1] == (9, 3, 3, None, None)


@settings(max_examples=25)
@given(st.text("abc", min_size=1, max_size=60), st.integers(0, 30))
def test_each_merge_of_a_lesson_saves_what_it_says(word, wanted):
    found = lesson.learn(word, wanted)
    pairs = tuple(merge[:2] for merge in found.merges)
    sizes = [len(bpe.encode(word, found.vocabulary, Bpe(merges=pairs[:known]))) for known in range(len(pairs) + 1)]
    assert len(pairs) == min(wanted, found.most_merges)
    assert [merge.times for merge in found.merges] == [sizes[at] - sizes[at + 1] for at in range(len(pairs))]
    assert found.ids == bpe.encode(word, found.vocabulary, Bpe(merges=pairs))
