import functools
import random
from array import array
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer as Library
from tokenizers import decoders, models, normalizers

from tests import real, texts
from tokpin_core import formats
from tokpin_core.errors import InvalidArgumentError, LimitExceededError, UnknownIdError
from tokpin_core.spec import AddedToken, Bpe, Spec
from tokpin_core.tokenizer import Tokenizer

pytestmark = pytest.mark.kernels

TOKENS = [
    *("<unk>", "a", "猫", "▁", "▁▁", "▁a", "a▁b", "▁a▁", " ", "##", "##a", "##▁", "a</w>", "</w>", "a</w>b"),
    *(".", "?", "'", "' ", "n't", "'s", "do not", "a , b", "a token of more than sixteen bytes"),
]
LLAMA = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
DECODERS = {
    "none": None,
    "metaspace": decoders.Metaspace(),
    "metaspace_never": decoders.Metaspace(prepend_scheme="never"),
    "gemma": decoders.Sequence(LLAMA),
    "llama": decoders.Sequence([*LLAMA, decoders.Strip(" ", 1, 0)]),
    "wordpiece": decoders.WordPiece(),
    "wordpiece_raw": decoders.WordPiece(cleanup=False),
    "end_of_word": decoders.BPEDecoder(),
}
FIRST_BYTE = len(TOKENS)
SPECIAL, ADDED = FIRST_BYTE + 256, FIRST_BYTE + 257


def spelled(text):
    return [FIRST_BYTE + byte for byte in text.encode()]


@functools.cache
def pair(decoder):
    tokens = [*TOKENS, *(f"<0x{byte:02X}>" for byte in range(256))]
    library = Library(models.Unigram([(token, -1.0) for token in tokens], 0, decoder in ("gemma", "llama")))
    library.decoder = DECODERS[decoder]
    library.normalizer = normalizers.Lowercase()
    library.add_special_tokens(["<s>"])
    library.add_tokens(["▁Added"])
    return Tokenizer(formats.read_bytes(library.to_str().encode())), library


@functools.cache
def plain():
    """Every byte, a gap at 256, a long token and a special one."""
    vocabulary = (*(bytes([byte]) for byte in range(256)), b"", b"x" * 1000, b"")
    return Tokenizer(Spec(vocabulary, Bpe(merges=()), (AddedToken("<č>", 258, special=True, control=True),)))


RUNS = [*([token] for token in range(len(TOKENS))), *[[SPECIAL]] * 4, [ADDED], *map(spelled, " ▁é🦦")]


@pytest.mark.parametrize("decoder", DECODERS)
@given(runs=st.lists(st.sampled_from(RUNS), max_size=6), skip=st.booleans(), step=st.integers(1, 3))
def test_each_decoder_equals_tokenizers(decoder, runs, skip, step):
    ours, library = pair(decoder)
    ids = [token for run in runs for token in run]
    # tokenizers' BPEDecoder cannot take an empty list.
    expected = library.decode(ids, skip_special_tokens=skip) if set(ids) - {SPECIAL if skip else None} else ""
    blocks = [ids[start : start + step] for start in range(0, len(ids), step)]
    assert ours.decode(ids, skip_special_tokens=skip) == expected
    assert ours.decode_bytes(np.array(ids, np.uint32), skip_special_tokens=skip) == expected.encode()
    assert "".join(ours.decode_stream(blocks, skip_special_tokens=skip)) == expected


@pytest.mark.parametrize("name", ["gpt2", "bert", "t5", "mistral", "t5_model"])
def test_random_ids_of_real_tokenizers(name):
    ours, oracle, draw = real.load(name), real.oracle(name), random.Random(0)
    for _ in range(300):
        ids = [draw.randrange(draw.choice([4, 300, 30_000])) for _ in range(draw.randrange(8))]
        if name == "mistral":  # sentencepiece does not join bytes across a control piece
            ids.sort(key=lambda token: token not in (1, 2))
        for skip in (False, True):
            expected = oracle.decode(ids, skip_special_tokens=skip)
            assert ours.decode(ids, skip_special_tokens=skip) == expected
            assert "".join(ours.decode_stream(([token] for token in ids), skip_special_tokens=skip)) == expected


@given(st.lists(st.sampled_from(b"a\x80\x90\xa0\xbf\xc3\xe0\xe7\xed\xf0\xf4\xff")))
def test_stray_bytes_stream_as_they_decode(ids):
    assert "".join(plain().decode_stream([token] for token in ids)) == bytes(ids).decode(errors="replace")


def test_text_comes_as_soon_as_it_is_final():
    def parts(decoder, ids):
        stream = pair(decoder)[0].decoder()
        return [stream.feed([token]) for token in ids] + [stream.finish()]

    word, end = TOKENS.index("▁a"), TOKENS.index("a</w>")
    assert parts("llama", [word, word, *spelled("猫"), spelled("猫")[0]]) == ["a", " a", "", "", "猫", "", "\ufffd"]
    assert parts("end_of_word", [end, end]) == ["a", " a", ""]


def test_text_that_tokenizers_corrupts_is_kept():
    assert pair("llama")[0].decode([*spelled("猫")[:2], *spelled("é")]) == "\ufffd\ufffdé"
    assert plain().decode([258]) == "<č>"


def test_an_added_token_that_shares_a_bytes_id_does_not_corrupt_other_text():
    library = Library.from_str(real.oracle("gpt2").library.to_str())
    library.add_tokens(["ç"])
    ours = Tokenizer(formats.read_bytes(library.to_str().encode()))
    ids = [library.token_to_id(character) for character in "çĮ«"]
    assert ours.decode(ids) == library.decode(ids) == "猫"


FORMS = [
    list,
    tuple,
    iter,
    np.array,
    lambda ids: [np.int64(token) for token in ids],
    lambda ids: array("I", ids),
    lambda ids: array("q", ids),
    lambda ids: memoryview(array("I", ids).tobytes()).cast("I"),
    lambda ids: np.array(ids, ">u4"),
    lambda ids: np.repeat(np.array(ids, np.uint32), 2)[::2],
]


@pytest.mark.parametrize("form", FORMS)
def test_ids_come_in_any_form(form):
    assert plain().decode(form([104, 105])) == "hi"
    assert plain().decode(form([])) == ""
    assert "".join(plain().decode_stream([form([104]), form([]), form([105])])) == "hi"


@pytest.mark.parametrize("bad", [256, 259, -1, 2**32 - 1, 2**32 + 104, 2**64 + 104, -(2**70)])
@pytest.mark.parametrize("form", [list, np.array])
def test_an_unknown_id_is_named(bad, form):
    with pytest.raises(UnknownIdError, match=f"ID {bad} at index 1 "):
        plain().decode(form([104, bad]))
    with pytest.raises(UnknownIdError, match=f"ID {bad} at index 0 "):
        plain().decode(form([bad]), skip_special_tokens=True)


@pytest.mark.parametrize(
    "bad", ["hi", b"hi\0\0", None, 104, [104.0], [None], [[104]], np.ones((2, 2), int), np.ones(2)]
)
def test_what_is_not_ids_is_refused(bad):
    with pytest.raises(InvalidArgumentError, match="IDs must be"):
        plain().decode(bad)


def test_a_batch_names_the_item_that_failed():
    assert plain().decode_batch([[104], [], [258, 105]], skip_special_tokens=True) == ["h", "", "i"]
    with pytest.raises(UnknownIdError, match="ID 256") as caught:
        plain().decode_batch([[104], [256]])
    assert "Item 1" in str(caught.value)


def test_a_stream_survives_a_bad_block():
    stream = plain().decoder()
    assert stream.feed([0xC3]) == ""
    with pytest.raises(UnknownIdError):
        stream.feed([104, 256])
    assert stream.feed([0xA9]) == "é"


def test_output_of_any_size_up_to_the_limit():
    for size in (*range(2**18 - 20, 2**18 + 3), 3_000_000):
        assert plain().decode([257] * (size // 1000) + [120] * (size % 1000)) == "x" * size
    with pytest.raises(LimitExceededError, match="decode_stream"):
        plain().decode(np.full(1_100_000, 257, np.uint32))


def test_threads_do_not_mix_their_text():
    samples = [text * 200 for text in texts.SAMPLES.values()] * 10
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(plain().decode, [list(text.encode()) for text in samples])) == samples
