import math
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer as Library
from tokenizers import models, normalizers, pre_tokenizers

from tests import real, texts
from tests.reference import unigram as reference
from tokpin_core import formats
from tokpin_core.errors import InvalidArgumentError, InvalidTextError, UnsupportedError
from tokpin_core.spec import AddedToken, Spec, Split, Unigram
from tokpin_core.tokenizer import Tokenizer

pytestmark = pytest.mark.kernels

LETTERS = "aab▁é猫"
# Few values, none a power of two: many splits tie, and rounding decides. The large ones reach the reset.
SCORES = st.sampled_from([-1.1, -2.2, -3.3, -3.3001, -4.4, -0.7, -9_000.1, -31_000.3])
PIECES = st.dictionaries(st.text(LETTERS, min_size=1, max_size=3), SCORES, min_size=3, max_size=25)


def tokenizer(pieces, *, arithmetic="tokenizers", fallback=False, unknown=0, **parts):
    spare = 256 * fallback
    scores = (-1.0, *pieces.values(), *[-1.0] * spare)
    byte_ids = tuple(range(len(scores) - spare, len(scores)))
    vocabulary = (b"", *(piece.encode() for piece in pieces), *[b""] * spare)
    parts.setdefault("added_tokens", (AddedToken("<unk>", 0, special=True, control=True),))
    return Tokenizer(Spec(vocabulary, Unigram(scores, unknown, byte_ids, arithmetic), **parts))


def ids_of(pieces):
    return {piece: index for index, piece in enumerate(pieces, 1)}


@given(
    pieces=PIECES,
    arithmetic=st.sampled_from(["tokenizers", "sentencepiece"]),
    fallback=st.booleans(),
    batch=st.lists(st.text(LETTERS + "z", max_size=80), min_size=1, max_size=4),
)
def test_cuts_and_cache_equal_one_whole_lattice(pieces, arithmetic, fallback, batch):
    pieces = {"▁": -2.2} | pieces
    ours = tokenizer(pieces, arithmetic=arithmetic, fallback=fallback)
    expected = [reference.encode_word(text, ids_of(pieces), ours.spec.model) for text in batch]
    assert ours.encode_batch(batch * 2) == expected * 2
    assert [token for block in ours.encode_stream(list(batch[0])) for token in block] == expected[0]


@pytest.mark.parametrize("split", [True, False])
@pytest.mark.parametrize("fallback", [True, False])
def test_ties_equal_tokenizers(split, fallback):
    draw = random.Random(1)
    words = ["a", "b", "aa", "aaa", "ab", "ba", "bab", "▁", "▁a", "▁▁", "猫猫", "é"]
    pieces = [("<unk>", 0.0), *((word, -draw.choice([1.1, 1.7]) * len(word)) for word in words)]
    pieces += [(f"<0x{byte:02X}>", 0.0) for byte in range(256 * fallback)]
    library = Library(models.Unigram(pieces, 0, fallback))
    library.add_tokens(["[x]"])
    if split:
        library.pre_tokenizer = pre_tokenizers.Metaspace()
    else:
        library.normalizer = normalizers.Replace(" ", "▁")
    ours = Tokenizer(formats.read_bytes(library.to_str().encode()))
    parts = [*"aaaaabbb   猫éz", "<unk>", "<0x41>", "[x]"]
    for size in [*range(60), 30_000]:
        text = "".join(draw.choices(parts if size < 60 else parts[:-1], k=size))
        assert ours.encode(text) == library.encode(text).ids


@pytest.mark.parametrize("name", ["t5_model", "xlmr_model"])
def test_near_ties_follow_sentencepiece_through_a_long_text(name):
    ours, library = real.load(name), real.oracle(name).library
    draw = random.Random(2)
    words = [draw.choice("-.=*0_aw") * draw.randint(1, 14) for _ in range(40_000)]
    text = " ".join(words)
    expected = library.encode(text)
    assert expected != [token for ids in library.encode(words) for token in ids], "no split depends on its place"
    assert ours.encode(text) == expected
    parts = [text[start : start + 1001] for start in range(0, len(text), 1001)]
    assert [token for block in ours.encode_stream(parts) for token in block] == expected


@pytest.mark.parametrize("name", ["t5", "t5_model"])
@pytest.mark.parametrize("unit", ["ab", "猫"])
def test_a_long_word(name, unit):
    text = unit * 150_000
    assert real.load(name).encode(text) == real.oracle(name).encode(text)


def test_no_unknown_token_is_an_error_only_for_text_that_needs_one():
    ours = tokenizer({"a": -1.0, "▁": -1.0}, unknown=None)
    with pytest.raises(InvalidTextError, match="no unknown token"):
        ours.encode("a▁az▁a")
    assert ours.encode("a▁a") == [1, 2, 1]


def test_scores_that_would_overflow_are_refused():
    with pytest.raises(UnsupportedError, match="scores must lie within"):
        tokenizer({"a": -1e308}).encode("aaa")


@pytest.mark.parametrize("alpha", [0.0, 0.3, 1.0])
def test_samples_follow_the_model(alpha):
    pieces = {"▁": -1.0, "a": -1.5, "猫": -2.0, "▁a": -2.0, "a猫": -2.5, "猫a": -4.0, "▁a猫": -5.0}
    ours = tokenizer(pieces, splits=(Split(" ", "removed"),), word_prefix="▁")
    scores, draws = ours.spec.model.scores, 20_000
    splits = list(reference.splits("▁a猫a", ids_of(pieces)))
    weights = [math.exp(alpha * sum(scores[token] for token in split)) for split in splits]
    counts, word = Counter(), ()
    for token in ours.sample("a猫a " * draws, alpha=alpha, seed=1):
        word += (token,)
        if word in splits:
            counts[word] += 1
            word = ()
    assert counts.total() == draws
    for split, weight in zip(splits, weights, strict=True):
        mean = draws * weight / sum(weights)
        assert abs(counts[split] - mean) < 5 * math.sqrt(mean)


@pytest.mark.parametrize("name", ["t5", "t5_model"])
def test_a_seed_repeats_and_sampling_leaves_encode_alone(name):
    ours, text = real.load(name), texts.SAMPLES["english"] * 300
    first, second = (ours.sample(text, alpha=0.1, seed=seed) for seed in (1, 2))
    assert first == ours.sample(text, alpha=0.1, seed=1) != second
    assert ours.encode(text) == real.oracle(name).encode(text) != first
    assert ours.decode(first) == ours.decode(ours.encode(text))


@pytest.mark.parametrize("alpha", [-1.0, math.nan, math.inf])
def test_a_senseless_alpha_is_refused(alpha):
    with pytest.raises(InvalidArgumentError, match="alpha"):
        real.load("t5").sample("text", alpha=alpha, seed=0)
