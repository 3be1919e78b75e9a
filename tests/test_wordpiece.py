import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.reference import wordpiece as reference
from tokpin_core.errors import LimitExceededError, UnsupportedError
from tokpin_core.spec import Spec, Split, WordPiece
from tokpin_core.tokenizer import Tokenizer

pytestmark = pytest.mark.kernels

LETTERS = "ab#\0é猫🦦"


def tokenizer(tokens, **options):
    vocabulary = (b"[UNK]", *(token if isinstance(token, bytes) else token.encode() for token in tokens))
    return Tokenizer(Spec(vocabulary, WordPiece(0, **options), splits=(Split(" ", "removed"),)))


@given(
    pieces=st.lists(st.tuples(st.booleans(), st.text(LETTERS, min_size=1, max_size=3)), min_size=5, max_size=60),
    continuation=st.sampled_from(["##", "", "猫"]),
    limit=st.sampled_from([3, 100]),
    data=st.data(),
)
def test_equals_the_plain_version(pieces, continuation, limit, data):
    tokens = sorted({continuation * inside + text for inside, text in pieces})
    ours = tokenizer(tokens, continuation=continuation, max_word_characters=limit)
    part = st.sampled_from([text for _, text in pieces])
    words = data.draw(st.lists(st.lists(part, min_size=1, max_size=4).map("".join), max_size=20))
    ids = {token: index for index, token in enumerate(tokens, 1)}
    expected = [token for word in words for token in reference.encode_word(word, ids, ours.spec.model)]
    assert ours.encode(" ".join(words)) == expected


def test_the_word_limit_counts_characters():
    ours = tokenizer(["猫", "##猫"])
    assert ours.encode("猫" * 100) == [1] + [2] * 99
    assert ours.encode("猫" * 101) == [0]
    assert ours.encode("猫" * 1_000_000 + " 猫") == [0, 1]


def test_one_unknown_character_makes_the_word_unknown():
    assert tokenizer(["a", "##a"]).encode("aa aaza a") == [1, 2, 0, 1]


def test_a_vocabulary_that_packs_loosely_still_builds():
    tokens = [
        chr(first) + chr(second) for first in range(33, 127) for second in range(33 + first % 7, 127, first % 5 + 1)
    ]
    assert tokenizer(tokens).encode(" ".join(tokens)) == list(range(1, len(tokens) + 1))


def test_tokens_that_the_trie_cannot_hold_are_refused():
    assert tokenizer(["a" * 1023], max_word_characters=2000).encode("a" * 1023) == [1]
    with pytest.raises(LimitExceededError, match="Token 2 has 1,024 bytes"):
        tokenizer(["a", "a" * 1024]).encode("a")
    with pytest.raises(UnsupportedError, match="Token 2 is not UTF-8"):
        tokenizer(["a", b"\xe7\x8c", b"\xab"]).encode("a")
