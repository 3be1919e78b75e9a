"""`.model` files with each option that matters, against sentencepiece itself."""

import functools
import io
import random

import pytest
import sentencepiece
from hypothesis import given
from hypothesis import strategies as st
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from tests import real, texts
from tokpin_core import artifact, formats
from tokpin_core.errors import InvalidSourceError, UnsupportedError
from tokpin_core.tokenizer import Tokenizer

pytestmark = pytest.mark.kernels

Piece = ModelProto.SentencePiece
USER_DEFINED = ["<sep>", "ing", "\n", "\n\n", "▁▁", "ｶﾞ"]
OPTIONS = {
    "defaults": {},
    "llama": {
        "byte_fallback": True,
        "normalization_rule_name": "identity",
        "remove_extra_whitespaces": False,
        "allow_whitespace_only_pieces": True,
    },
    "gemma": {
        "byte_fallback": True,
        "normalization_rule_name": "identity",
        "remove_extra_whitespaces": False,
        "add_dummy_prefix": False,
        "user_defined_symbols": USER_DEFINED,
    },
    "symbols": {"user_defined_symbols": USER_DEFINED, "control_symbols": ["<cls>"], "unk_surface": "?"},
    "phrases": {"split_by_whitespace": False},
}
SHAPES = [(kind, options) for kind in ("bpe", "unigram") for options in OPTIONS]


@functools.cache
def trained(kind, options="defaults"):
    file = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts.document(30_000).splitlines()),
        model_writer=file,
        model_type=kind,
        vocab_size=900,
        hard_vocab_limit=False,
        character_coverage=0.99,
        num_threads=1,
        minloglevel=2,
        **OPTIONS[options],
    )
    return file.getvalue()


@functools.cache
def pair(data):
    spec = artifact.parse(artifact.dump(formats.read_bytes(data)))
    return Tokenizer(spec), sentencepiece.SentencePieceProcessor(model_proto=data)


@pytest.mark.parametrize(("kind", "options"), SHAPES)
def test_real_text(kind, options):
    ours, library = pair(trained(kind, options))
    for text in [texts.document(60_000), *texts.SAMPLES.values()]:
        assert ours.encode(text) == library.encode(text)


@pytest.mark.parametrize(("kind", "options"), SHAPES)
@given(text=texts.generated([*USER_DEFINED, "<cls>", "<s>", "<unk>"]))
def test_generated_text(kind, options, text):
    ours, library = pair(trained(kind, options))
    ids = ours.encode(text)
    assert ids == library.encode(text)
    assert ours.decode(ids) == library.decode(ids)


@pytest.mark.parametrize("options", OPTIONS)
def test_any_ids_decode_as_in_sentencepiece(options):
    ours, library = pair(trained("bpe", options))
    draw, space = random.Random(0), library.piece_to_id("▁")
    for _ in range(500):
        ids = [draw.choice([space, 0, 1, draw.randrange(len(library))]) for _ in range(draw.randrange(6))]
        assert ours.decode(ids) == "".join(ours.decode_stream([token] for token in ids)) == library.decode(ids)


def test_a_control_piece_is_read_only_when_asked():
    ours, library = pair(trained("bpe", "symbols"))
    control = library.piece_to_id("<cls>")
    assert control not in ours.encode("a<cls>b")
    assert ours.encode("a<cls>b", parse_special=True) == [*library.encode("a"), control, *library.encode("b")]


def changed(kind, change):
    model = ModelProto.FromString(trained(kind))
    change(model)
    return model.SerializeToString()


def mark_unused(model):
    for piece in model.pieces[10:200:3]:
        piece.type = Piece.UNUSED


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("unigram", mark_unused),
        ("bpe", lambda model: model.pieces.add(piece="<unused0>", type=Piece.UNUSED)),
        ("unigram", lambda model: setattr(model.normalizer_spec, "escape_whitespaces", False)),
        ("bpe", lambda model: setattr(model.normalizer_spec, "escape_whitespaces", False)),
    ],
)
def test_edited_models(kind, change):
    ours, library = pair(changed(kind, change))
    text, every_id = texts.document(30_000) + "<unused0>", list(range(len(library)))
    assert ours.encode(text) == library.encode(text)
    assert ours.decode(every_id) == library.decode(every_id)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda model: setattr(model.trainer_spec, "model_type", 3), UnsupportedError, "model_type=word"),
        (lambda model: setattr(model.trainer_spec, "model_type", 4), UnsupportedError, "model_type=char"),
        (lambda model: setattr(model.trainer_spec, "treat_whitespace_as_suffix", True), UnsupportedError, "as_suffix"),
        (lambda model: setattr(model.denormalizer_spec, "precompiled_charsmap", b"x"), UnsupportedError, "denormal"),
        (mark_unused, UnsupportedError, "unused piece"),
        (lambda model: model.pieces.add(piece="a\U0010ffff"), UnsupportedError, r"U\+10FFFF"),
        (lambda model: model.pieces.add(piece="a"), InvalidSourceError, "the same"),
        (lambda model: model.pieces.add(piece="zq", score=float("nan")), InvalidSourceError, "finite"),
        (lambda model: model.pieces.pop(0), InvalidSourceError, "0 unknown pieces"),
        (lambda model: setattr(model.trainer_spec, "byte_fallback", True), InvalidSourceError, "0 byte pieces"),
    ],
)
def test_refusals_name_the_cause(change, error, message):
    with pytest.raises(error, match=message):
        formats.read_bytes(changed("bpe", change))


@given(st.data())
def test_a_cut_off_file_says_so(data):
    whole = real.path("mistral").read_bytes()
    with pytest.raises(InvalidSourceError, match="cut off"):
        formats.read_bytes(whole[: data.draw(st.integers(20, len(whole) - 1))])
