"""The pattern compiler and the splitter, seen through a tokenizer whose every word is one unknown token."""

import contextlib
import random

import pytest
import tokenizers
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests import texts
from tests.reference.split import split
from tokpin_core import pattern
from tokpin_core.errors import EngineError, InvalidArgumentError, LimitExceededError, UnsupportedError
from tokpin_core.spec import Bpe, Spec, Split
from tokpin_core.tokenizer import Tokenizer

pytestmark = pytest.mark.kernels

BEHAVIORS = ["isolated", "removed", "merged_with_previous", "merged_with_next", "contiguous"]


def word_counter(splits):
    return Tokenizer(Spec((b"",), Bpe(merges=(), alphabet="characters", unknown=0, fuse_unknown=True), splits=splits))


def pieces(tokenizer, text):
    return [text[span.start : span.end] for span in tokenizer.spans(text)]


def group(kind, inner):
    return f"({kind}{inner})"


ATOMS = st.sampled_from(["a", "b", " ", "水", "[ab]", "[^a]", ".", r"\s", r"\S", r"\d", "é"])
REPEATS = st.sampled_from(["", "", "+", "*", "?", "{1,3}", "{2}", "+?", "*?", "??", "++", "*+", "?+", "{1,2}+"])
PATTERNS = st.recursive(
    st.builds(str.__add__, ATOMS, REPEATS) | st.sampled_from(["^", "$", r"\b", "(?<=a)", "(?<!b)"]),
    lambda inner: st.one_of(
        st.lists(inner, min_size=2, max_size=3).map("".join),
        st.lists(inner, min_size=2, max_size=3).map("|".join),
        st.builds(group, st.sampled_from(["?:", "?>", "?=", "?!"]), inner),
        st.builds(lambda item, repeat: group("?:", item) + repeat, inner, st.sampled_from(["+", "*", "?", "+?"])),
    ),
    max_leaves=6,
)
SPLITS = st.builds(Split, PATTERNS, st.sampled_from(BEHAVIORS), st.booleans())


@settings(max_examples=300)
@given(st.lists(SPLITS, min_size=1, max_size=3).map(tuple), st.integers())
def test_any_chain_of_splits_cuts_as_a_backtracking_matcher_does(splits, seed):
    try:
        pattern.check_splits(splits)
    except (UnsupportedError, LimitExceededError):
        assume(False)
    tokenizer, chance = word_counter(splits), random.Random(seed)
    for size in (1, 2, 5, 12, 700):  # the last crosses lanes and tiles
        text = "".join(chance.choice("aab  \n1水é🦦") * chance.choice([1, 1, 1, 2, 5]) for _ in range(size))
        expected = split(text, splits)
        assert pieces(tokenizer, text) == expected
        assert tokenizer.count_stream(iter(text[:60])) == len(split(text[:60], splits))


@pytest.mark.parametrize(
    "source",
    [
        pattern.NAMED["o200k"],
        r"\p{N}{1,3}+|\s+$|^\p{Lu}",
        r"\d{1,3}(?=(?:\d{3})*\b)",
        r"[\p{Han}]+|[\p{Lu}\p{Ll}&&[^\p{Cyrillic}]]{2}?\w|\W",
        r" ?[^(\s|[.,!?…。，、।۔،])]+",
        r"(?i:'s|k)|[\w]+",
    ],
)
def test_oniguruma_patterns_cut_as_in_tokenizers_both_ways(source):
    translated = pattern.from_oniguruma(source)
    tokenizer = word_counter((Split(translated),))
    text = texts.MIXED + "1234567 x²½ a\u200db 5\u212a it'ſ  \nEnd \n" + next(texts.every_code_point(step=541))
    for spelling in (source, pattern.to_oniguruma(translated)):
        theirs = tokenizers.pre_tokenizers.Split(tokenizers.Regex(spelling), "isolated")
        assert pieces(tokenizer, text) == [piece for piece, _ in theirs.pre_tokenize_str(text)]


def test_the_dialects_differ_on_counted_repeats_and_line_ends():
    assert pieces(word_counter((Split(r"\d{1,3}+|x$"),)), "12345ax\nax") == ["123", "45", "ax\na", "x"]
    theirs = Split(pattern.from_oniguruma(r"\d{1,3}+|x$"))
    assert pieces(word_counter((theirs,)), "12345ax\nax") == ["12345", "a", "x", "\na", "x"]


@given(st.text(st.characters(codec="utf-8") | st.sampled_from(r"\.+*?()|[]{}^$-&~#"), min_size=1, max_size=5))
@settings(max_examples=30)
def test_an_escaped_text_matches_itself(literal):
    assert pieces(word_counter((Split(pattern.escape(literal), "removed", invert=True),)), literal * 2) == [literal] * 2


def test_a_pattern_that_makes_backtracking_explode_takes_linear_time():
    assert word_counter((Split("(?:a+)+b|a"),)).count("a" * 200_000) == 200_000


@pytest.mark.parametrize(
    ("source", "error", "named"),
    [
        (r"(a)\1", UnsupportedError, "backreference"),
        ("(?<=ab)c", UnsupportedError, "lookbehind"),
        ("(?m)a", UnsupportedError, "flag"),
        (r"\p{Klingon}", UnsupportedError, "Klingon"),
        ("[[:alpha:]]", UnsupportedError, "POSIX"),
        ("(?i:é)", UnsupportedError, "case"),
        ("(a*)*", UnsupportedError, "empty"),
        ("(a", InvalidArgumentError, "missing"),
        ("a)", InvalidArgumentError, "unmatched"),
        ("[b-a]", InvalidArgumentError, "reversed"),
        ("*", InvalidArgumentError, "repeat"),
        ("a\\", InvalidArgumentError, "unfinished"),
        ("(" * 60 + ")" * 60, LimitExceededError, "nest"),
        ("a" * 30_000, LimitExceededError, "characters"),
        ("(?:(?:){99999}){99999}", LimitExceededError, "parts"),
        ("[ab]{20}a", LimitExceededError, "states"),
        (r"\U{10FFF0}" * 1900, LimitExceededError, "steps"),
        ("(?:" + "|".join(map(chr, range(0x100, 0x170))) + ").{0,800}x", LimitExceededError, "steps"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_other_patterns_are_refused_by_name(source, error, named):
    with pytest.raises(error, match=named):
        pattern.check(source)


def test_a_damaged_pattern_compiles_or_gets_a_clear_error():
    chance, compiled = random.Random(1), 0
    for _ in range(400):
        source = list(chance.choice(list(pattern.NAMED.values())))
        for _ in range(chance.randint(1, 4)):
            source[chance.randrange(len(source))] = chance.choice([*r"()[]{}\|?*+^$-&:<>=!,09pxw", "", "\ud800"])
        with contextlib.suppress(EngineError):
            assert "".join(pieces(word_counter((Split("".join(source)),)), texts.MIXED)) == texts.MIXED
            compiled += 1
    assert 20 < compiled < 380
