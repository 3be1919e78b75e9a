"""Trained tokenizers in other libraries, beside other libraries' trainers, and as extensions of real ones."""

import base64
import io
import itertools
from collections import Counter

import pytest
import sentencepiece
import tiktoken
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from tests import oracles, real, texts
from tests.reference.merge_training import merge_steps
from tokpin_core import artifact, formats
from tokpin_core.errors import InvalidArgumentError, InvalidCorpusError
from tokpin_core.tokenizer import Tokenizer
from tokpin_core.training import Options, train

CORPUS = [texts.document()[:100_000], *texts.SAMPLES.values()]
UNSEEN = [texts.document()[-30_000:], texts.MIXED, "a <s> b<unk>[UNK] ##c d</w> <0x41>", *texts.HARD.values()]
JARGON = "The zorblatt quuxifies ꙮꙮ a zorblatt, and 鼹鼠 quuxifies 鼹鼠 too.\n" * 30


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"pattern": "gpt2", "normalizers": ["nfc", "lowercase"]},
        {"pattern": r"\p{L}+"},
        {"end_of_word": "</w>"},
        {"end_of_word": "</w>", "pattern": r"\w+", "normalizers": ["strip_accents"], "min_frequency": 3},
        {"algorithm": "wordpiece"},
        {"algorithm": "wordpiece", "normalizers": ["bert"]},
        {"algorithm": "unigram"},
        {"algorithm": "unigram", "pattern": "cl100k", "normalizers": ["nfkc"]},
    ],
    ids=str,
)
def test_an_export_gives_the_same_ids_in_tokenizers(options):
    spec = train(CORPUS, Options(vocab_size=2000, special_tokens=["<s>", "</s>"], **options)).spec
    assert artifact.parse(artifact.dump(spec)) == spec
    assert_same_in_tokenizers(spec, UNSEEN)


def assert_same_in_tokenizers(spec, samples):
    ours, theirs = Tokenizer(spec), oracles.Tokenizers(formats.export(spec, "hf").decode())
    for text in samples:
        assert ours.encode(text, parse_special=True) == theirs.encode(text, parse_special=True)
    ids = ours.encode(CORPUS[0][-5000:])
    assert ours.decode(ids) == theirs.decode(ids)


def in_tiktoken(spec):
    lines = map(bytes.split, formats.export(spec, "tiktoken").splitlines())
    return tiktoken.Encoding(
        "trained",
        pat_str=spec.splits[0].pattern,
        mergeable_ranks={base64.b64decode(token): int(rank) for token, rank in lines},
        special_tokens={token.content: token.id for token in spec.added_tokens},
    )


@pytest.mark.parametrize("pattern", ["gpt2", "cl100k", "o200k"])
def test_an_export_gives_the_same_ids_in_tiktoken(pattern):
    spec = train(CORPUS, Options(vocab_size=2000, pattern=pattern, special_tokens=["<s>"])).spec
    ours, theirs = Tokenizer(spec), in_tiktoken(spec)
    for text in UNSEEN:
        assert ours.encode(text, parse_special=True) == theirs.encode(text, allowed_special="all")


def lines_to_learn_and_to_try():
    lines = texts.document().split("\n")
    pages = [lines[start : start + 100] for start in range(0, len(lines), 100)]
    held_out = list(itertools.chain(*pages[::5]))
    del pages[::5]
    return list(itertools.chain(*pages)), held_out


def test_bpe_needs_no_more_tokens_than_tokenizers_trainer():
    seen, held_out = lines_to_learn_and_to_try()
    theirs = tokenizers.Tokenizer(tokenizers.models.BPE())
    theirs.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = theirs.pre_tokenizer.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=4000, initial_alphabet=alphabet, show_progress=False)
    theirs.train_from_iterator(seen, trainer)
    ours = Tokenizer(train(seen, Options(vocab_size=4000, pattern="gpt2")).spec)
    assert sum(ours.count_batch(held_out)) <= 1.005 * sum(map(len, theirs.encode_batch_fast(held_out)))


@pytest.mark.slow
def test_unigram_needs_no_more_tokens_than_sentencepieces_trainer():
    seen, held_out = lines_to_learn_and_to_try()
    model = io.BytesIO()
    lossless = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False, "add_dummy_prefix": False}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(seen),
        model_writer=model,
        vocab_size=3000,
        byte_fallback=True,
        allow_whitespace_only_pieces=True,
        minloglevel=2,
        **lossless,
    )
    theirs = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    ours = Tokenizer(train(seen, Options(algorithm="unigram", vocab_size=3000)).spec)
    assert sum(ours.count_batch(held_out)) <= 1.02 * sum(map(len, theirs.encode(held_out)))


WORDS = st.lists(st.text("ab é", min_size=1, max_size=10), min_size=1, max_size=20)


@pytest.mark.kernels
@given(WORDS, WORDS, st.integers(1, 30))
def test_an_extension_equals_the_plain_version(old, new, more):
    base = train(old, Options(vocab_size=265, pattern=r"[\s\S]+", special_tokens=["<s>"]), threads=1).spec
    size = len(base.vocabulary) + more
    spec = train(new, Options(vocab_size=size), base=base, threads=1).spec
    tokenizer = Tokenizer(base)
    words = [(tokenizer.encode(word), count) for word, count in Counter(new).items()]
    vocabulary, merges = merge_steps(words, base.vocabulary, size)
    assert (spec.vocabulary, spec.model.merges) == (tuple(vocabulary), base.model.merges + tuple(merges))


@pytest.mark.parametrize(
    "name",
    [
        "gpt2",
        "mistral",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("cl100k", "llama3", "smollm2", "deepseek")),
    ],
)
def test_an_extension_keeps_every_id_and_shortens_its_corpus(name):
    base = real.load(name)
    options = Options(vocab_size=base.vocab_size + 60, special_tokens=["<|jargon|>"])
    spec = train([JARGON], options, base=base.spec).spec
    extended = Tokenizer(artifact.parse(artifact.dump(spec)))

    assert spec.vocabulary[: len(base.spec.vocabulary)] == base.spec.vocabulary
    assert spec.added_tokens[:-1] == base.spec.added_tokens
    assert extended.encode("<|jargon|>", add_special_tokens=False, parse_special=True)[-1] == extended.vocab_size - 1
    plain = "No word of this is new."
    assert extended.encode(plain) == base.encode(plain)
    assert extended.decode(base.encode(texts.MIXED)) == base.decode(base.encode(texts.MIXED))

    line = "The zorblatt quuxifies ꙮꙮ 鼹鼠"
    ids = extended.encode(line, add_special_tokens=False)
    assert sum(id >= base.vocab_size for id in ids) == 4 and len(ids) <= 6  # DeepSeek cuts off the last space
    assert extended.decode(ids) == line
    if name == "cl100k":
        assert in_tiktoken(spec).encode(JARGON + texts.MIXED) == extended.encode(JARGON + texts.MIXED)
    elif name != "mistral":
        assert_same_in_tokenizers(spec, [JARGON, texts.MIXED])


def test_an_extension_on_characters_learns_new_ones():
    base = train(["low lower"], Options(vocab_size=100, end_of_word="</w>")).spec
    extended = Tokenizer(train(["lowest slow"], Options(vocab_size=100), base=base).spec)
    assert extended.count("low lower lowest slow") == 4
    assert extended.decode(extended.encode("lowest slow")) == "lowest slow"


def test_an_extension_refuses_what_would_change_its_base():
    base = train(["low lower"], Options(vocab_size=300, special_tokens=["<s>"])).spec
    for options, message in [
        ({"pattern": "gpt2"}, "keeps the pattern"),
        ({"normalizers": ["nfc"]}, "keeps the normalizers"),
        ({"algorithm": "unigram"}, "only by BPE"),
        ({"special_tokens": ["<s>"]}, "already has"),
    ]:
        with pytest.raises(InvalidArgumentError, match=message):
            train(["text"], Options(vocab_size=400, **options), base=base)
    with pytest.raises(InvalidCorpusError, match=f"at least {len(base.vocabulary) + 1}"):
        train(["text"], Options(vocab_size=len(base.vocabulary)), base=base)
    with pytest.raises(InvalidArgumentError, match="Only a BPE"):
        train(["text"], Options(vocab_size=400), base=train(["a"], Options(vocab_size=9, algorithm="wordpiece")).spec)
