"""Each normalizer against tokenizers or sentencepiece: in context, on generated text, and under any cut."""

import functools
import random

import pytest
import sentencepiece
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from sentencepiece.sentencepiece_model_pb2 import ModelProto, NormalizerSpec
from tokenizers import Regex
from tokenizers import normalizers as hf

from tests import oracles, real, texts
from tests.reference.normal_forms import normal_form
from tests.stages import run, spec_with
from tokpin_core.errors import EngineError, InvalidSourceError, LimitExceededError, UnsupportedError
from tokpin_core.kernels.staging import run_stage
from tokpin_core.kernels.text import new_text
from tokpin_core.normalizers.spec import (
    CharacterRule,
    Precompiled,
    Prepend,
    Replace,
    SentencePiece,
    Strip,
    UnicodeForm,
)
from tokpin_core.normalizers.stages import compile_stages
from tokpin_core.spec import AddedToken

pytestmark = pytest.mark.kernels

MARKS = (
    "\u0300\u0308\u0316\u0334\u0340\u0344\u0345\u034f\u05b0\u093c\u094d\u09be\u09c7\u0f71\u0f73\u302e\u3099\U0001d165"
)
JOINERS = "\r\u0600\U000110bd\u200c\u200d\ufe0f\u0903\u1100\u11a8가각कक़™©🇳ªÅΩﷺ´＜"
FRAGMENTS = (*MARKS, *JOINERS, "``", "ab", "aba", "x" * 59)
TEXTS = st.lists(texts.generated(FRAGMENTS), min_size=1, max_size=3)
CUTS = {"part": st.integers(1, 80), "capacity": st.integers(8, 200)}


def charsmap_of(**source):
    normalizer = sentencepiece.SentencePieceNormalizer(**source)
    return NormalizerSpec.FromString(normalizer.serialized_normalizer_spec()).precompiled_charsmap


@functools.cache
def charsmap(name):
    if name == "t5":
        return ModelProto.FromString(real.path("t5_model").read_bytes()).normalizer_spec.precompiled_charsmap
    if name == "nmt_nfkc_cf":
        return charsmap_of(rule_name=name)
    rules = {"a": "1", "aba": "2 ", "ab猫": "", "e\u0301": " E", "\t": "", "\u0340": "!", "©": "c", "क": "k"}
    return charsmap_of(norm_map=[*rules.items(), ("가", "g"), ("\u1161", "v")]) if name == "custom" else b""


def bert(**switches):
    return hf.BertNormalizer(**dict.fromkeys(["clean_text", "handle_chinese_chars", "lowercase"], False) | switches)


def rules(*names):
    return [UnicodeForm(name) if name.isupper() else CharacterRule(name) for name in names]


def replacing(old, new):
    return [Replace(old, new, regex=True)], [hf.Replace(Regex(old), new)]


PATTERNS = {
    "space_runs": (" {2,}", "▁"),
    "white_space": (r"\s{2,}|[\n\r\t]", " "),
    "adjacent_matches": (r"\p{M}|ab?(?!a)", "<long replacement>"),
    "looking_back": (r"(?<!\p{L})\p{L}|\d*", ""),
}
CHAINS = {
    **{form: lambda form=form: (rules(form), [getattr(hf, form)()]) for form in ("NFC", "NFD", "NFKC", "NFKD")},
    "lowercase": lambda: (rules("lowercase"), [hf.Lowercase()]),
    "strip_accents": lambda: (rules("strip_accents"), [hf.StripAccents()]),
    "nmt": lambda: (rules("nmt"), [hf.Nmt()]),
    "bert": lambda: (rules("bert_clean", "bert_chinese", "NFD", "bert_accents", "lowercase"), [hf.BertNormalizer()]),
    "bert_cased": lambda: (rules("bert_clean", "bert_chinese"), [hf.BertNormalizer(lowercase=False)]),
    "fused": lambda: (
        [*rules("nmt", "lowercase"), Replace("b", "\u0323e"), *rules("NFKC", "lowercase", "NFD", "strip_accents")],
        [hf.Nmt(), hf.Lowercase(), hf.Replace("b", "\u0323e"), hf.NFKC(), hf.Lowercase(), hf.NFD(), hf.StripAccents()],
    ),
    "precompiled": lambda: ([Precompiled(charsmap("t5"))], [hf.Precompiled(charsmap("t5"))]),
    "custom_precompiled": lambda: ([Precompiled(charsmap("custom"))], [hf.Precompiled(charsmap("custom"))]),
    **{name: functools.partial(replacing, *pair) for name, pair in PATTERNS.items()},
    "strip": lambda: ([Strip(left=True, right=True)], [hf.Strip()]),
    "llama2": lambda: ([Prepend("▁"), Replace(" ", "▁")], [hf.Prepend("▁"), hf.Replace(" ", "▁")]),
    "left_then_prefix": lambda: ([Strip(left=True), Prepend("ab")], [hf.Strip(right=False), hf.Prepend("ab")]),
    "literals": lambda: (
        [Replace("``", '"'), Replace("aba", ""), Replace("  ", "猫" * 30), Replace("Z", "z" * 70), Strip(right=True)],
        [
            hf.Replace("``", '"'),
            hf.Replace("aba", ""),
            hf.Replace("  ", "猫" * 30),
            hf.Replace("Z", "z" * 70),
            hf.Strip(left=False),
        ],
    ),
}
FLAGS = [(prefix, remove, escape) for prefix in (False, True) for remove in (False, True) for escape in (False, True)]


def stages_of(*normalizers, **parts):
    return compile_stages(spec_with(normalizers=normalizers, **parts), parse_special=False)


@functools.cache
def chain(name):
    ours, theirs = CHAINS[name]()
    return stages_of(*ours), hf.Sequence(theirs).normalize_str


@functools.cache
def sentencepiece_chain(name, prefix, remove, escape):
    protected = ("ﬁ", "＜a", "b c")
    model = ModelProto()
    model.pieces.add(piece="<unk>", type=ModelProto.SentencePiece.UNKNOWN)
    model.pieces.add(piece="x")
    for piece in protected:
        model.pieces.add(piece=piece, type=ModelProto.SentencePiece.USER_DEFINED)
    flags = {"add_dummy_prefix": prefix, "remove_extra_whitespaces": remove, "escape_whitespaces": escape}
    model.normalizer_spec.CopyFrom(NormalizerSpec(precompiled_charsmap=charsmap(name), **flags))
    library = sentencepiece.SentencePieceProcessor(model_proto=model.SerializeToString())
    return stages_of(SentencePiece(charsmap(name), protected, **flags)), library.normalize


def check(stages, oracle, inputs, **cuts):
    for text, pieces in zip(inputs, run(stages, inputs, **cuts), strict=True):
        assert "".join(pieces) == oracle(text), ascii(text[:200])


RARE = (
    "क\u094dक\u0301",  # a conjunct is one grapheme
    "\U0001d16d\x01\U0001d165",  # marks that BERT keeps are ordered across a character that it drops
    "\U0001d16d\u034f\U0001d165",  # but not across one that goes only after the ordering
)


def real_texts():
    return [*map(oracles.scrub, texts.HARD.values()), texts.MIXED, "", *RARE]


def shuffled(count, fragments=(*MARKS, *JOINERS, *"aeb \n\t\x00\u0301\u1161▁ﬁ", "e\u0301", "b c")):
    """Short dense sequences, which reach more pairs and triples than text does."""
    generator = random.Random(0)
    return ["".join(generator.choices(fragments, k=generator.randint(1, 7))) for _ in range(count)]


@pytest.mark.parametrize("name", CHAINS)
def test_equals_tokenizers(name):
    check(*chain(name), [*real_texts(), *shuffled(10_000), *texts.every_code_point(step=211)])


@pytest.mark.parametrize("name", CHAINS)
@settings(max_examples=40)
@given(inputs=TEXTS, **CUTS)
def test_any_cut_equals_tokenizers(name, inputs, part, capacity):
    check(*chain(name), inputs, part=part, capacity=capacity)


@pytest.mark.parametrize("name", ["t5", "custom", "none"])
@pytest.mark.parametrize("flags", FLAGS)
def test_equals_sentencepiece(name, flags):
    check(*sentencepiece_chain(name, *flags), [*real_texts(), *shuffled(3000)])


def test_equals_sentencepiece_with_case_folding():
    check(*sentencepiece_chain("nmt_nfkc_cf", True, True, True), [*real_texts(), *texts.every_code_point(step=53)])


@settings(max_examples=200)
@given(name=st.sampled_from(["t5", "custom", "none"]), flags=st.sampled_from(FLAGS), inputs=TEXTS, **CUTS)
def test_any_cut_equals_sentencepiece(name, flags, inputs, part, capacity):
    check(*sentencepiece_chain(name, *flags), inputs, part=part, capacity=capacity)


AMONG_MARKS = "e{0}\u0301\u0345{0}\u0334가{0}\n"
IN_GRAPHEMES = (
    "a{0}\n{0}\u0340\u0301\n{0}a\u0301\n{0}\u200d©\u0301\n©{0}\u200d©\u0301\n{0}\u094dक\u0301\nक{0}क\u0301\n"
    "क\u094d{0}क\u0301\n{0}가\u0301\n{0}\u1161\u0301\n"
)
CONTEXTS = {
    **dict.fromkeys(["NFC", "NFD", "NFKC", "NFKD", "bert", "fused", "precompiled", "sentencepiece"], AMONG_MARKS),
    **dict.fromkeys(["lowercase", "strip_accents", "nmt", "bert_cased", "strip"], "{0}A{0}"),
    "custom_precompiled": IN_GRAPHEMES,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CONTEXTS)
def test_every_code_point(name):
    stages, oracle = sentencepiece_chain("t5", True, True, True) if name == "sentencepiece" else chain(name)
    for start in (*range(0, 0xD800, 0x800), *range(0xE000, 0x110000, 0x800)):
        inputs = [CONTEXTS[name].format(chr(point)) for point in range(start, start + 0x800)]
        check(stages, oracle, inputs if name == "strip" else ["".join(inputs)])


@given(
    text=st.text(st.sampled_from(MARKS + "aeAÅệ한\u1112\u1161\u11abﬁｶﾞ"), max_size=40),
    form=st.sampled_from(list(CHAINS)[:4]),
)
def test_normal_forms_equal_the_plain_version(text, form):
    check(chain(form)[0], lambda text: normal_form(text, form), [text])


@pytest.mark.parametrize("name", ["NFC", "NFKD", "bert", "precompiled", "strip", "space_runs"])
@pytest.mark.parametrize("unit", ["\u0301\u0316", " ", "\u1100", "\x00"])
def test_a_run_far_longer_than_the_buffers(name, unit):
    check(*chain(name), ["e" + unit * 3000 + "e", unit * 3000], part=500, capacity=256)


@pytest.mark.parametrize(
    ("prepend", "expected"),
    [
        (Prepend("▁x"), [["▁xa", 1, 1, "▁x▁x"], [1, "▁x▁"], []]),
        (Prepend("▁x", unless_present=True), [["▁xa", 1, 1, "▁x"], [1, "▁x▁"], []]),
        (Prepend("▁x", first_only=True), [["▁xa", 1, 1, "▁x"], [1, "▁"], []]),
    ],
)
@pytest.mark.parametrize("part", [None, 1])
def test_a_prefix_goes_before_each_segment(prepend, expected, part):
    stages = stages_of(added_tokens=(AddedToken("<s>", 1),), rewrites=(prepend,))
    assert run(stages, ["a<s><s>▁x", "<s>▁", ""], part=part) == expected


def test_nothing_joins_across_an_added_token():
    stages = stages_of(UnicodeForm("NFC"), Strip(True, True), added_tokens=(AddedToken("|", 0x301),))
    assert run(stages, ["e|\u0301 | e\u0301"]) == [["e", 0x301, "\u0301", 0x301, "é"]]


def test_character_rules_and_a_form_make_one_stage():
    assert len(chain("bert")[0]) == 1


def test_a_damaged_character_map_is_refused_or_gives_valid_text():
    generator, refused = random.Random(0), 0
    for _ in range(60):
        damaged = bytearray(charsmap("custom"))
        for _ in range(generator.choice([1, 10, 100])):
            damaged[generator.randrange(len(damaged))] = generator.randrange(256)
        try:
            run(stages_of(Precompiled(bytes(damaged)), SentencePiece(bytes(damaged))), [texts.MIXED, *shuffled(50)])
        except EngineError:
            refused += 1
    assert 0 < refused < 60


@pytest.mark.parametrize("size", [1, 4, 100, -1])
def test_a_cut_off_character_map_is_refused(size):
    with pytest.raises(InvalidSourceError, match="damaged"):
        stages_of(Precompiled(charsmap("custom")[:size]))


def test_replacements_that_multiply_are_refused():
    with pytest.raises(LimitExceededError, match="too large"):
        stages_of(*[Replace("a", "aaaa")] * 6)
    with pytest.raises(LimitExceededError, match="times longer"):
        stages_of(*[Replace("aa", "aaaa")] * 40)


def test_many_replacements_that_do_not_feed_each_other_are_taken():
    steps = [Replace(chr(point), f"<face {point}>") for point in range(0x1F600, 0x1F640)]
    assert run(stages_of(*steps), ["a😀"]) == [["a<face 128512>"]]


@pytest.mark.parametrize("step", [Replace("a*", "b", regex=True), Replace("", "b")])
def test_a_replacement_for_nothing_is_refused(step):
    with pytest.raises(UnsupportedError, match="can match nothing"):
        stages_of(step)


def test_text_with_no_match_is_not_held_back():
    (stage,) = chain("space_runs")[0]
    source, target = new_text(64, False), new_text(64, False)
    source.data[:40], source.size = list(b"a word or two " * 3)[:40], 40
    assert run_stage(stage(64), source, target) >= 38


METASPACE_FIRST = (Replace(" ", "▁"), Prepend("▁", unless_present=True, first_only=True))


@pytest.mark.parametrize("name", ["NFKC", "NFD", "lowercase", "precompiled", "custom_precompiled", "white_space"])
def test_a_first_only_prefix_equals_metaspace(name):
    ours, theirs = CHAINS[name]()
    # With no vocabulary, the model gives back the whole text as one unknown token.
    library = tokenizers.Tokenizer(tokenizers.models.Unigram([("<unk>", 0)], 0))
    library.normalizer = hf.Sequence(theirs)
    library.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    check(stages_of(*ours, rewrites=METASPACE_FIRST), lambda text: "".join(library.encode(text).tokens), shuffled(1500))


@pytest.mark.parametrize("name", ["nmt", "bert", "strip", "literals", "adjacent_matches"])
def test_a_first_only_prefix_is_refused_where_the_start_can_go(name):
    with pytest.raises(UnsupportedError, match='"first"'):
        stages_of(*CHAINS[name]()[0], rewrites=METASPACE_FIRST)


def test_a_piece_whose_spaces_sentencepiece_would_keep_is_refused():
    with pytest.raises(UnsupportedError, match="two spaces"):
        stages_of(SentencePiece(protected=("a  b",)))
