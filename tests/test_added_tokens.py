import itertools
from dataclasses import replace

import numpy as np
import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.reference.added_tokens import cut_added_tokens
from tests.stages import run, spec_with
from tokpin_core.errors import LimitExceededError
from tokpin_core.kernels.literals import MAX_LITERAL_BYTES
from tokpin_core.normalizers.spec import CharacterRule, Prepend, Replace, SentencePiece, UnicodeForm
from tokpin_core.normalizers.stages import compile_prompt_stages, compile_stages, matched_tokens
from tokpin_core.spec import AddedToken

pytestmark = pytest.mark.kernels

FRAGMENTS = ["a", "A", "b", "<", ">", "<s>", " ", "  ", "\n", "\u3000", "é", "猫", "🦦", "_", "."]
TEXTS = st.lists(st.sampled_from([*FRAGMENTS, "x" * 61]), max_size=25).map("".join)
CUTS = {"part": st.integers(1, 80), "capacity": st.integers(8, 200)}


@st.composite
def token_sets(draw, flags=("control", "lstrip", "rstrip", "single_word")):
    content = st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=3).map("".join)
    contents = draw(st.lists(content, min_size=1, max_size=12, unique_by=str.lower))
    return tuple(
        AddedToken(content, id, **dict.fromkeys(draw(st.sets(st.sampled_from(flags), max_size=3)), True))
        for id, content in enumerate(contents, 1)
    )


@settings(max_examples=400)
@given(tokens=token_sets(), texts=st.lists(TEXTS, min_size=1, max_size=3), parse_special=st.booleans(), **CUTS)
def test_any_cut_equals_the_plain_version(tokens, texts, parse_special, part, capacity):
    stages = compile_stages(spec_with(added_tokens=tokens), parse_special=parse_special)
    expected = [cut_added_tokens(text, tokens, lambda token, _: parse_special or not token.control) for text in texts]
    assert run(stages, texts) == expected
    assert run(stages, texts, part=part, capacity=capacity) == expected


class Segments:
    """A pre-tokenizer that notes the segments which reach it."""

    def __init__(self):
        self.seen = []

    def pre_tokenize(self, text):
        text.split(lambda _, segment: self.seen.append(str(segment)) or [segment])


def cut_by_tokenizers(text, tokens, parse_special):
    library = tokenizers.Tokenizer(tokenizers.models.WordLevel({"[unknown]": 0}, "[unknown]"))
    library.normalizer = tokenizers.normalizers.Lowercase()
    library.pre_tokenizer = tokenizers.pre_tokenizers.PreTokenizer.custom(segments := Segments())
    for token in tokens:
        flags = {name: getattr(token, name) for name in ("lstrip", "rstrip", "single_word", "normalized")}
        library.add_tokens([tokenizers.AddedToken(token.content, special=token.control, **flags)])
    library.encode_special_tokens = not parse_special
    return [id or segments.seen.pop(0) for id in library.encode(text).ids]


@settings(max_examples=400)
@given(tokens=token_sets(("control", "lstrip", "rstrip", "single_word", "normalized")), text=TEXTS, parse=st.booleans())
def test_equals_tokenizers(tokens, text, parse):
    # tokenizers panics on a token that strips to its left and lies in white space that another has stripped.
    tokens = tuple(replace(token, lstrip=token.lstrip and not token.content.isspace()) for token in tokens)
    spec = spec_with(added_tokens=tokens, normalizers=(CharacterRule("lowercase"),))
    assert run(compile_stages(spec, parse_special=parse), [text]) == [cut_by_tokenizers(text, tokens, parse)]


def test_a_stage_with_nothing_to_do_is_left_out():
    spec = spec_with(added_tokens=(AddedToken("<s>", 1, control=True),), normalizers=(Prepend(""),))
    assert compile_stages(spec, parse_special=False) == []
    assert len(compile_stages(spec, parse_special=True)) == 1


def test_many_tokens_with_every_first_character():
    letters = [chr(point) for point in itertools.chain(range(1, 0x300), range(0x800, 0x110000, 0x1111))]
    tokens = tuple(AddedToken(f"{letter}|", id) for id, letter in enumerate(letters) if letter.isprintable())
    stages = compile_stages(spec_with(added_tokens=tokens), parse_special=False)
    assert run(stages, ["".join(token.content for token in tokens)]) == [[token.id for token in tokens]]


def test_normalized_tokens_are_matched_by_their_normalized_content():
    tokens = (AddedToken("a b", 1, normalized=True), AddedToken("c d", 2))
    llama = spec_with(added_tokens=tokens, normalizers=(Prepend("▁"), Replace(" ", "▁")))
    assert [token.content for token in matched_tokens(llama)] == ["▁a▁b", "c d"]
    assert run(compile_stages(llama, parse_special=False), ["a b a bc dx"]) == [[1, 1, 2, "▁x"]]


def test_sentencepiece_matches_user_defined_pieces_as_written():
    spec = spec_with(added_tokens=(AddedToken("b▁c", 1, normalized=True),), normalizers=(SentencePiece(),))
    assert run(compile_stages(spec, parse_special=False), ["ab cd"]) == [["▁a", 1, "d"]]


@pytest.mark.parametrize("normalized", [False, True])
@given(turns=st.lists(st.tuples(st.booleans(), st.sampled_from(["<s>", "é", "<tool>"])), max_size=20), **CUTS)
def test_a_prompt_has_control_tokens_only_where_it_says(normalized, turns, part, capacity):
    tokens = (AddedToken("<s>", 1, control=True, normalized=normalized), AddedToken("<tool>", 2))
    text, controls = "", []
    for by_template, string in turns:
        controls += [len(text)] * (by_template and string == "<s>")
        text += string
    offsets = np.array([len(text[:start].encode()) for start in controls], np.int64)
    stages = compile_prompt_stages(spec_with(added_tokens=tokens))(offsets, text.encode())
    expected = cut_added_tokens(text, tokens, lambda token, start: not token.control or start in controls)
    assert run(stages, [text], part=part, capacity=capacity) == [expected]


def test_a_prompt_follows_its_control_tokens_through_the_normalizers():
    tokens = (AddedToken("<s>", 1, control=True, normalized=True), AddedToken("|", 2))
    spec = spec_with(added_tokens=tokens, normalizers=(UnicodeForm("NFKC"), Prepend("▁"), Replace(" ", "▁")))
    prompt = "{}ﬁ <s> ＜s＞ {}|{} <s>"
    controls = [len(prompt.format(*["<s>"] * n, *"###").split("#")[0].encode()) for n in range(3)]
    text = prompt.format(*["<s>"] * 3)
    stages = compile_prompt_stages(spec)(np.array(controls), text.encode())
    assert run(stages, [text]) == [[1, "fi▁<s>▁<s>", 1, 2, 1, "▁<s>"]]


def test_a_message_cannot_hide_the_control_token_after_it():
    tokens = (AddedToken("<s>", 1, control=True), AddedToken("<x<s>", 2, control=True))
    stages = compile_prompt_stages(spec_with(added_tokens=tokens))(np.array([2]), b"<x<s>")
    assert run(stages, ["<x<s>"]) == [["<x", 1]]


def test_a_token_at_the_limit_is_found():
    spec = spec_with(added_tokens=(AddedToken("x" * MAX_LITERAL_BYTES, 7),))
    assert run(compile_stages(spec, parse_special=False), ["x" * (MAX_LITERAL_BYTES + 1)], part=99) == [[7, "x"]]


def test_a_token_past_the_limit_is_refused():
    spec = spec_with(added_tokens=(AddedToken("x" * (MAX_LITERAL_BYTES + 1), 7),))
    with pytest.raises(LimitExceededError, match="added token"):
        compile_stages(spec, parse_special=False)
