"""BPE, the cuts inside words and the word table, against the textbook version on generated vocabularies."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import real, texts
from tests.reference import bpe
from tokpin_core.kernels.output import KEEP_IDS
from tokpin_core.runtime import pool
from tokpin_core.runtime.flow import Flow
from tokpin_core.runtime.workspace import new_word_table
from tokpin_core.spec import Bpe, Spec, Split
from tokpin_core.tokenizer import Tokenizer

pytestmark = pytest.mark.kernels

LETTERS = "ab▁é水火のあ🦦"
UNKNOWN = "z猫"


def generate(chance):
    """A small tokenizer with unreachable tokens, tied scores, shuffled merges and missing symbols."""
    by_character = chance.random() < 0.5
    units = [c.encode() for c in LETTERS] if by_character else [bytes([byte]) for byte in range(256)]
    order = chance.choice(["listed", "ids", "scores"])
    if order == "listed" and not by_character and chance.random() < 0.4:
        units.remove(chance.choice([b"z", b"\xe7"]))
    suffix = "</w>" if order == "listed" and chance.random() < 0.3 else ""
    vocabulary, merges = [b"", *units, *(unit + suffix.encode() for unit in units if suffix)], []
    for _ in range(chance.choice([5, 40, 120])):
        word = "".join(chance.choices(LETTERS, k=4))
        model = Bpe(tuple(merges), alphabet="characters" if by_character else "bytes", end_of_word=suffix)
        symbols = bpe.encode(word, vocabulary, model)
        if len(symbols) > 1:
            at = chance.randrange(len(symbols) - 1)
            if (token := vocabulary[symbols[at]] + vocabulary[symbols[at + 1]]) not in vocabulary:
                vocabulary.append(token)
            merges.append((symbols[at], symbols[at + 1]))
    if chance.random() < 0.3:
        chance.shuffle(merges)
    vocabulary += sorted({"".join(chance.choices(LETTERS, k=2)).encode() for _ in range(4)} - set(vocabulary))
    fallback = by_character and not suffix and chance.random() < 0.4
    size = len(vocabulary)
    vocabulary += [b""] * 256 * fallback
    model = Bpe(
        merges=tuple(merges) if order == "listed" else None,
        scores=tuple(float(chance.randrange(6)) for _ in vocabulary) if order == "scores" else None,
        alphabet="characters" if by_character else "bytes",
        whole_words=not suffix and chance.random() < 0.5,
        end_of_word=suffix,
        byte_fallback=tuple(range(size, len(vocabulary))),
        unknown=chance.choice([None, 0]),
        fuse_unknown=chance.random() < 0.5,
    )
    return Spec(tuple(vocabulary), model, splits=(Split(",", "removed"),))


def expected(spec, words):
    return [id for word in words for id in bpe.encode(word, spec.vocabulary, spec.model)]


@settings(max_examples=150)
@given(st.integers())
def test_every_kind_of_bpe_equals_the_textbook(seed):
    chance = random.Random(seed)
    spec = generate(chance)
    sizes = [*chance.choices([1, 2, 2, 3, 5, 9], k=150), 21, 31, 63, 64, 65, 150]
    words = ["".join(chance.choices(LETTERS * 3 + UNKNOWN, k=size)) for size in sizes] + ["a" * 63, "a" * 64]
    tokenizer, ids = Tokenizer(spec), expected(spec, words)
    assert tokenizer.encode(",".join(words)) == ids
    assert tokenizer.encode(",".join(words)) == ids  # now from the word table


def test_a_word_table_that_is_always_full_changes_no_id(monkeypatch):
    monkeypatch.setattr(pool, "FIRST_SLOT_BITS", 3)
    tokenizer, chance = Tokenizer(real.spec("gpt2")), random.Random(2)
    long_words = [" " + "q" * 40 + "".join(chance.choices("aя\0", k=chance.randrange(30))) for _ in range(300)]
    text = texts.document(100_000) + "".join(chance.choices(long_words, k=3000)) + "\0" * 32
    assert tokenizer.encode(text) == real.oracle("gpt2").encode(text)


def test_threads_share_a_tokenizer():
    tokenizer, document = Tokenizer(real.spec("cl100k")), texts.document(400_000)
    parts = [document[start : start + 5000] for start in range(0, len(document), 1000)]
    with ThreadPoolExecutor(12) as threads:
        assert list(threads.map(tokenizer.encode, parts)) == [real.oracle("cl100k").encode(part) for part in parts]


def test_callers_beyond_the_cores_get_the_same_ids_from_small_tables(monkeypatch):
    made = []
    monkeypatch.setattr(pool, "usable_cpus", lambda: 2)
    monkeypatch.setattr(pool, "new_word_table", lambda bits: made.append(bits) or new_word_table(bits))
    engine, text = Tokenizer(real.spec("gpt2"))._compiled.plain, texts.document(40_000)
    for _ in range(2):
        # Each holds its workspace, as a thread does that has lost its core.
        callers = [engine.run(Flow(KEEP_IDS), text.encode(), last=True) for _ in range(8)]
        held = [next(caller) for caller in callers]
        assert [each.new_ids().tolist() for each in held] == [real.oracle("gpt2").encode(text)] * 8
        assert not any(list(caller) for caller in callers)
    assert made == [pool.FIRST_SLOT_BITS, *[pool.LARGE_SLOT_BITS] * 2, *[pool.SMALL_SLOT_BITS] * 5]
