"""Models with no pre-tokenizer run on plain spaces and on extra cuts. Neither may change an ID."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import AddedToken, models, normalizers, pre_tokenizers
from tokenizers import Tokenizer as Library

from tests import real
from tokpin_core import formats
from tokpin_core.models.scripts import cuts_between_scripts
from tokpin_core.runtime.plain_spaces import with_plain_spaces
from tokpin_core.tokenizer import Tokenizer

pytestmark = pytest.mark.kernels

ALPHABET = "▁▁abé.-1я "
LLAMA = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
MARKING = {
    "llama": (LLAMA, None),
    "gemma": (normalizers.Replace(" ", "▁"), None),
    **{
        scheme: (None, pre_tokenizers.Metaspace(prepend_scheme=scheme, split=False))
        for scheme in ("always", "first", "never")
    },
}


@st.composite
def bpe_models(draw):
    tokens, merges = sorted(set(draw(st.sampled_from([ALPHABET, ALPHABET, ALPHABET[2:]])))), []
    for _ in range(draw(st.integers(0, 12))):
        left, right = draw(st.sampled_from(tokens)), draw(st.sampled_from(tokens))
        if left + right not in tokens:
            tokens.append(left + right)
            merges.append((left, right))
    tokens += [f"<0x{byte:02X}>" for byte in range(256)]
    return models.BPE({token: index for index, token in enumerate(tokens)}, merges, byte_fallback=True)


@given(
    model=bpe_models(),
    marking=st.sampled_from(list(MARKING)),
    added=st.builds(AddedToken, st.sampled_from(["<x>", "x x", "▁x"]), normalized=st.booleans(), lstrip=st.booleans()),
    batch=st.lists(st.lists(st.sampled_from([*ALPHABET, *"  \nx", "<x>"]), min_size=10).map("".join), min_size=3),
)
def test_ids_equal_tokenizers(model, marking, added, batch):
    library = Library(model)
    library.normalizer, library.pre_tokenizer = MARKING[marking]
    library.add_tokens([added])
    ours = Tokenizer(formats.read_bytes(library.to_str().encode()))
    assert ours.encode_batch(batch) == [library.encode(text).ids for text in batch]


def test_mistral_gets_both():
    spec = with_plain_spaces(real.spec("mistral"))
    assert b" the" in spec.vocabulary
    assert len(cuts_between_scripts(spec.vocabulary)) == 3


@pytest.mark.parametrize("size", [400, 600])
def test_a_large_class_is_cut_or_left_whole(size):
    letters = [chr(0x4E00 + 2 * index) for index in range(size)]
    tokens = ["▁", "a", ".", *letters, *("a" + letter for letter in letters)]
    merges = [("a", letter) for letter in letters]
    library = Library(models.BPE({token: index for index, token in enumerate(tokens)}, merges, unk_token="."))
    text = "".join(f"a{letter}.{letter}az" for letter in letters)
    assert Tokenizer(formats.read_bytes(library.to_str().encode())).encode(text) == library.encode(text).ids


@pytest.mark.parametrize("family", ["bpe", "unigram"])
def test_extra_cuts_that_pass_a_pattern_limit_are_done_without(family):
    letters = [chr(0x4E00 + 2 * index) for index in range(3000)]
    tokens = ["?", "▁", *letters, *(letter + "▁" for letter in letters)]
    if family == "bpe":
        merges = [(letter, "▁") for letter in letters]
        library = Library(models.BPE({token: index for index, token in enumerate(tokens)}, merges, unk_token="?"))
    else:
        library = Library(models.Unigram([(token, -1.0) for token in tokens], unk_id=0))
    library.normalizer = LLAMA
    text = " z ".join(letters)
    assert Tokenizer(formats.read_bytes(library.to_str().encode())).encode(text) == library.encode(text).ids
