"""Training in process: the trainers against their plain versions, repeatability, and what is refused."""

import io
import itertools
import random
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests import manual, texts
from tests.oracles import scrub
from tests.reference.merge_training import merge_steps
from tests.reference.split import split
from tests.reference.unigram_training import unigram
from tokpin_core.errors import InvalidArgumentError, InvalidCorpusError, InvalidTextError, LimitExceededError
from tokpin_core.tokenizer import Tokenizer
from tokpin_core.training import Options, corpus, counting, train
from tokpin_core.training.job import Job
from tokpin_core.training.outline import BYTES, outline

pytestmark = pytest.mark.kernels

TEXTBOOK = ["low"] * 5 + ["lower"] * 2 + ["newest"] * 6 + ["widest"] * 3
WHOLE = r"[\s\S]+"
KINDS = {
    "bytes": {},
    "characters": {"end_of_word": "</w>"},
    "wordpiece": {"algorithm": "wordpiece", "normalizers": ["bert"]},
    "unigram": {"algorithm": "unigram", "normalizers": ["nfkc"]},
}
DIGESTS = {
    "bytes": "sha256:fa43fb465cf808435f0283598e4edf4a8b2ed66d01808fd818db1e3e99ea10ee",
    "characters": "sha256:fd071d9d3ed57e61b8a79ea9d3034e47133972d15b16df93ed12ed2db141681e",
    "wordpiece": "sha256:5bab3bc233c664b180a832f3eaceb3ca1f9f2a7c6a97508bf85aa50d67384be1",
    "unigram": "sha256:6a9329c3e47f9489fcbd69b1ee1412f63fa6bb24129114dd619e7b2d830d8c81",
}


def word_counts(letters):
    word = st.one_of(st.text(letters[:2], min_size=1, max_size=12), st.text(letters, min_size=1, max_size=8))
    return st.dictionaries(word, st.integers(1, 9), min_size=1, max_size=12)


def trained(words, **options):
    """Each occurrence of a word is a document, and the pattern leaves it whole."""
    return train(Counter(words).elements(), Options(pattern=WHOLE, **options), threads=1).spec


def spelled_merges(spec):
    return [f"{spec.vocabulary[left].decode()} {spec.vocabulary[right].decode()}" for left, right in spec.model.merges]


def test_the_textbook_corpus_gives_the_textbook_merges():
    spec = train([" ".join(TEXTBOOK)], Options(vocab_size=27, end_of_word="</w>")).spec
    assert spelled_merges(spec) == ["e s", "es t</w>", "l o", "e w", "n ew", "new est</w>"]
    tokenizer = Tokenizer(spec)
    assert [spec.vocabulary[id] for id in tokenizer.encode("lowest")] == [b"lo", b"w", b"est</w>"]
    assert tokenizer.decode(tokenizer.encode("lowest  newer")) == "lowest newer"
    assert spelled_merges(train(TEXTBOOK, Options(vocab_size=260)).spec) == ["e s", "es t", "l o", "lo w"]


def test_wordpiece_prefers_a_pair_of_rare_tokens_to_a_frequent_pair():
    words = {"hug": 10, "pug": 5, "pun": 12, "bun": 4, "hugs": 5}
    assert trained(words, algorithm="wordpiece", vocab_size=16).vocabulary[-1] == b"##gs"


@given(word_counts("ab é猫"), st.integers(256, 300), st.integers(1, 6), st.integers(2, 12))
def test_bpe_on_bytes_equals_the_plain_version(words, size, min_frequency, longest):
    spec = trained(words, vocab_size=size, min_frequency=min_frequency, max_token_bytes=longest)
    start = [(list(word.encode()), count) for word, count in words.items()]
    expected = merge_steps(start, BYTES, size, min_frequency=min_frequency, allowed=lambda token: len(token) <= longest)
    assert (list(spec.vocabulary), list(spec.model.merges)) == expected


def in_characters(words, mark, min_frequency):
    """The first vocabulary, and the words in its IDs. `mark(character, place, word)` gives a character's form."""
    totals = Counter("".join(Counter(words).elements()))
    forms = {word: [mark(character, place, word) for place, character in enumerate(word)] for word in words}
    seen = set(itertools.chain(*forms.values()))
    kept = sorted(character for character in totals if totals[character] >= min_frequency)
    both = [(character, form) for form in (str, lambda c: mark(c, 1, "ab")) for character in kept]
    alphabet = ["", *(form(character) for character, form in both if form(character) in seen or character < "\u0800")]
    ids = [([alphabet.index(form) if form in alphabet else 0 for form in forms[word]], words[word]) for word in words]
    return ids, [form.encode() for form in alphabet]


@given(word_counts("ab_é猫"), st.integers(11, 50), st.integers(1, 6))
def test_bpe_on_characters_equals_the_plain_version(words, size, min_frequency):
    spec = trained(words, vocab_size=size, min_frequency=min_frequency, end_of_word="__")
    start = in_characters(words, lambda letter, place, word: letter + "__" * (place == len(word) - 1), min_frequency)
    expected = merge_steps(*start, size, min_frequency=min_frequency)
    assert (list(spec.vocabulary), list(spec.model.merges)) == expected


@given(word_counts("ab#é猫"), st.integers(11, 50), st.integers(0, 6))
def test_wordpiece_equals_the_plain_version(words, size, min_frequency):
    words = {word: count * 7 - 6 for word, count in words.items()}
    spec = trained(words, algorithm="wordpiece", vocab_size=size, min_frequency=min_frequency)
    start = in_characters(words, lambda letter, place, word: "##" * (place > 0) + letter, min_frequency)
    floor = 1 if min_frequency == 1 else sum(words.values()) // size
    expected, _ = merge_steps(*start, size, min_frequency=min_frequency, floor=floor, continuation=b"##")
    assert list(spec.vocabulary) == expected


def assert_plain_unigram(words, size, min_frequency=1, longest=48):
    options = {"vocab_size": 257 + size, "min_frequency": min_frequency, "max_token_bytes": longest}
    spec = trained(words, algorithm="unigram", **options)
    expected = unigram(words, size, 257 + size, min_frequency=min_frequency, max_bytes=longest)
    ranked = sorted(expected.items(), key=lambda item: (-item[1], item[0]))
    assert [
        (piece.decode(), score) for piece, score in zip(spec.vocabulary, spec.model.scores, strict=True) if piece
    ] == ranked


@given(word_counts("ab é猫猪"), st.integers(1, 30), st.integers(1, 4), st.integers(1, 14))
def test_unigram_equals_the_plain_version(words, size, min_frequency, longest):
    assert_plain_unigram(words, size, min_frequency, longest)


def test_unigram_equals_the_plain_version_with_too_many_seeds_and_improbable_words():
    words = Counter(texts.document()[:40_000].split())
    words["".join(random.Random(0).choices("qzxjkvQZXJ", k=70))] = 3
    assert_plain_unigram(words, 20)


def test_unigram_learns_from_a_word_whose_probability_no_float_can_hold():
    word = "".join(random.Random(0).choices(["north", "south", "east", "west"], k=5000))
    spec = trained({word: 1}, algorithm="unigram", vocab_size=261, max_token_bytes=5)
    assert set(spec.vocabulary[257:]) == {b"north", b"south", b"east", b"west"}


@pytest.fixture
def small_slices(monkeypatch):
    """Many slices, each with more distinct words than a thread's table holds."""
    monkeypatch.setattr(corpus, "SLICE_BYTES", 1500)
    monkeypatch.setattr(counting, "SLICE_WORDS", 64)


def cut(data, sizes):
    places = itertools.takewhile(lambda place: place < len(data), itertools.accumulate(itertools.cycle(sizes)))
    return [data[start:end] for start, end in itertools.pairwise([0, *places, len(data)])]


@pytest.mark.usefixtures("small_slices")
@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(
    st.lists(
        st.lists(st.tuples(texts.generated(["<|end|>"], 4), st.sampled_from([1, 1, 700])), max_size=6), max_size=4
    ),
    st.lists(st.integers(1, 900), min_size=1),
)
def test_words_are_those_of_the_pattern_however_the_corpus_is_cut(runs, sizes):
    documents = ["".join(text * times for text, times in document) for document in runs]
    options = Options(vocab_size=300, pattern=r" ?[a-z]+|[0-9]{1,3}| +(?![^ ])| +", special_tokens=["<|end|>"])
    parts = corpus.Corpus(cut(document.encode(), sizes) for document in documents)
    words = counting.count_words(outline(options), parts, Job(options, threads=3))
    segments = [segment for document in documents for segment in document.split("<|end|>")]
    expected = Counter(word.encode() for segment in segments for word in split(segment, outline(options).splits))
    assert dict(zip(words.spellings(), words.counts.tolist(), strict=True)) == expected


def test_a_wrong_guess_at_the_start_of_a_slice_is_counted_again():
    # Digits go in threes from the start of their run, which is further back than any thread looks.
    digits = "".join(random.Random(0).choices("0123456789", k=5_000_000))
    options = Options(vocab_size=300)
    words = counting.count_words(outline(options), corpus.Corpus(["x" + digits]), Job(options, threads=2))
    expected = Counter([b"x", *cut(digits.encode(), [3])])
    assert dict(zip(words.spellings(), words.counts.tolist(), strict=True)) == expected


@pytest.mark.usefixtures("small_slices")
@pytest.mark.parametrize("kind", KINDS)
def test_threads_cuts_and_the_order_of_documents_leave_the_digest_alone(kind):
    documents = [texts.document()[:60_000], *texts.SAMPLES.values()]
    options = Options(vocab_size=1500, special_tokens=["<s>"], **KINDS[kind])
    ways = [
        (documents, 1),
        ([cut(document.encode(), [1, 2, 997]) for document in documents], 2),
        ([io.StringIO(document, newline="") for document in reversed(documents)], 5),
    ]
    results = [train(way, options, threads=threads) for way, threads in ways]
    assert results[0] == results[1] == results[2]
    assert results[0].vocab_size == Tokenizer(results[0].spec).vocab_size == 1500
    assert (results[0].documents, results[0].corpus_bytes) == (len(documents), len("".join(documents).encode()))


@pytest.mark.parametrize("kind", KINDS)
def test_digests_are_fixed(kind):
    """On every CPU, and with no vector instructions."""
    spec = train([texts.MIXED, *texts.HARD.values()], Options(vocab_size=1200, **KINDS[kind])).spec
    assert Tokenizer(spec).digest == DIGESTS[kind]


@pytest.mark.parametrize("kind", ["bytes", "unigram"])
def test_text_in_an_unseen_script_comes_back_exactly(kind):
    options = Options(vocab_size=400, algorithm=KINDS[kind].get("algorithm", ""))
    tokenizer = Tokenizer(train([texts.document()[-20_000:]], options).spec)
    for text in texts.HARD.values():
        assert tokenizer.decode(tokenizer.encode(text)) == scrub(text)


@pytest.mark.parametrize("kind", KINDS)
def test_special_tokens_are_cut_out_and_never_spelled(kind):
    options = KINDS[kind] | {"normalizers": ["lowercase"], "pattern": r"\S+", "special_tokens": ["<s>"]}
    spec = train(["xy<s>zw <S> <S>a <unk> <0x41> " * 20], Options(vocab_size=400, **options)).spec
    assert not {b"<s>", b"<0x41>" if kind == "unigram" else b"<s>"} & set(spec.vocabulary)
    assert not any(b"y<s" in token or b"yz" in token for token in spec.vocabulary)
    tokenizer, special = Tokenizer(spec), spec.added_tokens[-1].id
    assert tokenizer.encode("<s>", parse_special=True) == [special]
    assert special not in tokenizer.encode("<s>")


@pytest.mark.parametrize(("kind", "size"), [("bytes", 268), ("characters", 34), ("wordpiece", 33), ("unigram", 282)])
def test_a_corpus_that_runs_out_reports_the_size_that_it_reached(kind, size):
    result = train(TEXTBOOK, Options(vocab_size=2_000_000, **KINDS[kind]))
    assert result.vocab_size == Tokenizer(result.spec).vocab_size == size
    assert (result.documents, result.distinct_words) == (16, 4)


@pytest.mark.parametrize(("kind", "phase"), [("bytes", "merging"), ("wordpiece", "merging"), ("unigram", "pruning")])
def test_progress_rises_to_the_total(kind, phase):
    events, text = [], texts.document()[:50_000]
    train([text], Options(vocab_size=1000, **KINDS[kind]), progress=events.append)
    assert [name for name, _ in itertools.groupby(event.phase for event in events)] == ["counting", phase]
    assert max(event.done for event in events if event.phase == "counting") == len(text.encode())
    later = [event.done for event in events if event.phase == phase]
    assert len(later) > 3 and later == sorted(later) and later[-1] == events[-1].total


def unread():
    raise AssertionError("the corpus was read")
    yield


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"vocab_size": 0}, InvalidArgumentError, "vocab_size must be"),
        ({"vocab_size": 1 << 21}, LimitExceededError, "2,097,150"),
        ({"vocab_size": 256, "special_tokens": ["<s>"]}, InvalidCorpusError, "at least 257"),
        ({"vocab_size": 257, "algorithm": "unigram"}, InvalidCorpusError, "at least 258"),
        ({"algorithm": "lzw"}, InvalidArgumentError, "bpe, wordpiece, unigram"),
        ({"normalizers": ["upper"]}, InvalidArgumentError, "Unknown normalizer 'upper'"),
        ({"special_tokens": "<s>"}, InvalidArgumentError, "not one string"),
        ({"special_tokens": ["<s>", "<s>"]}, InvalidArgumentError, "twice"),
        ({"special_tokens": [""]}, InvalidArgumentError, "2 to 1024 bytes"),
        ({"special_tokens": ["<\ud800>"]}, InvalidArgumentError, "valid Unicode"),
        ({"algorithm": "unigram", "end_of_word": "_"}, InvalidArgumentError, "is for BPE"),
        ({"max_token_bytes": 5000}, LimitExceededError, "1,024"),
        ({"min_frequency": -1}, InvalidArgumentError, "min_frequency"),
        ({"pattern": "(a"}, InvalidArgumentError, "pattern"),
        ({"pattern": "gpt4"}, InvalidArgumentError, "gpt2, cl100k, o200k"),
    ],
)
def test_bad_options_are_refused_before_the_corpus_is_read(options, error, message):
    with pytest.raises(error, match=message):
        train(unread(), Options(**{"vocab_size": 300} | options))


@pytest.mark.parametrize(
    ("documents", "options", "error", "message"),
    [
        ([], {}, InvalidCorpusError, "is empty"),
        (["", []], {}, InvalidCorpusError, "is empty"),
        (["<s> \n"], {"algorithm": "wordpiece", "special_tokens": ["<s>"]}, InvalidCorpusError, "has no words"),
        (["abc"], {"algorithm": "wordpiece", "vocab_size": 6}, InvalidCorpusError, "at least 7, or set min_frequency"),
        (["fine", [b"ab", b"c\xff"]], {}, InvalidTextError, "document 2, the text is not UTF-8 at byte 3"),
        ([[b"\xe7\x8c"], [b"\xab"]], {}, InvalidTextError, "document 1"),
        ("one text", {}, TypeError, "in a list"),
        ([[3]], {}, TypeError, "not int"),
    ],
)
def test_bad_corpora_are_refused(documents, options, error, message):
    with pytest.raises(error, match=message):
        train(documents, Options(**{"vocab_size": 300} | options))


def test_the_memory_cap_follows_distinct_words_and_stops_the_reading():
    options = Options(vocab_size=300, pattern=r"\S+")
    assert train(["the same words " * 1000] * 1000, options, max_memory=1 << 20).corpus_bytes == 15_000_000
    endless = (f"word{number:060} " for number in itertools.count())
    with pytest.raises(LimitExceededError, match="more than the 1 MiB"):
        train(endless, options, max_memory=1 << 20)


def test_the_example_in_the_manual_holds():
    (example,) = manual.examples("training.md", "python")
    exec(example, {})
