"""SentencePiece `.model` files: a protobuf message holding the pieces, the trainer's options and the normalizer.

Like sentencepiece's own `encode`, the result adds no BOS or EOS: the file does not say which a model expects.
"""

import functools
import math
import re
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from tokpin_core.errors import InvalidSourceError, LimitExceededError, UnsupportedError
from tokpin_core.limits import MAX_ID
from tokpin_core.normalizers.spec import SentencePiece
from tokpin_core.spec import AddedToken, Bpe, Decoder, Spec, Unigram

_MARKER = "▁"
_UNIGRAM, _BPE = 1, 2
_OTHER_MODELS = {3: "word", 4: "char"}

# The part of the schema that decides IDs and text: name -> number, type, default.
_SCHEMA: dict[str, dict[str, tuple[int, str, str | None]]] = {
    "Model": {
        "pieces": (1, "Piece", None),
        "trainer": (2, "Trainer", None),
        "normalizer": (3, "Normalizer", None),
        "denormalizer": (5, "Normalizer", None),
    },
    "Piece": {"text": (1, "bytes", None), "score": (2, "float", None), "kind": (3, "int32", "1")},
    "Trainer": {
        "model_type": (3, "int32", "1"),
        "treat_whitespace_as_suffix": (24, "bool", None),
        "byte_fallback": (35, "bool", None),
        "unk_surface": (44, "bytes", r" \342\201\207 "),
    },
    "Normalizer": {
        "charsmap": (2, "bytes", None),
        "add_dummy_prefix": (3, "bool", "true"),
        "remove_extra_whitespaces": (4, "bool", "true"),
        "escape_whitespaces": (5, "bool", "true"),
    },
}
# Field 1 (a piece) with its size, and inside that field 1 (its text) with its size.
_OPENING = re.compile(rb"\n([\x03-\x7f])\n([\x01-\x7d])")


class _Kind(IntEnum):
    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


@dataclass
class _Pieces:
    texts: list[str]
    scores: list[float]
    ids: dict[int, list[int]] = field(default_factory=lambda: {kind: [] for kind in _Kind})
    """By kind."""

    def of(self, kind: _Kind) -> dict[int, str]:
        return {index: self.texts[index] for index in self.ids[kind]}


def recognizes(data: bytes) -> bool:
    """Whether the file starts as a `.model` does. It may still be cut off."""
    opening = _OPENING.match(data)
    if opening is None:
        return False
    after_text = opening.end() + opening[2][0]
    return opening[1][0] >= opening[2][0] + 2 and data[after_text : after_text + 1] in (b"\x15", b"\x18")


def read(data: bytes) -> Spec:
    file = _parse(data)
    _refuse_unsupported(file)
    try:
        pieces, unknown_text = _read_pieces(file), file.trainer.unk_surface.decode()
    except UnicodeDecodeError:
        raise _damaged("one of its pieces is not UTF-8") from None
    (unknown,) = pieces.ids[_Kind.UNKNOWN]
    fallback = _fallback(pieces, file.trainer.byte_fallback)
    controls, user_defined = pieces.of(_Kind.CONTROL), pieces.of(_Kind.USER_DEFINED)
    added = [AddedToken(text, index, special=True, control=True) for index, text in controls.items()]
    matched = pieces.of(_Kind.NORMAL)
    model: Bpe | Unigram
    if file.trainer.model_type == _BPE:
        model = _bpe(pieces, unknown, fallback)
        # BPE cuts these out of the normalized text and never merges them. Unigram only favours them.
        added += [AddedToken(text, index, normalized=True) for index, text in user_defined.items()]
    else:
        model = _unigram(pieces, unknown, fallback)
        matched |= user_defined

    options = file.normalizer
    surfaces = {index: text.replace(_MARKER, " ") for index, text in pieces.of(_Kind.UNUSED).items()}
    surfaces |= dict.fromkeys(controls, "") | {unknown: unknown_text}
    return Spec(
        vocabulary=tuple(matched.get(index, "").encode() for index in range(len(pieces.texts))),
        model=model,
        added_tokens=tuple(sorted(added, key=lambda token: token.id)),
        normalizers=(
            SentencePiece(
                charsmap=options.charsmap,
                protected=tuple(user_defined.values()),
                add_dummy_prefix=options.add_dummy_prefix,
                remove_extra_whitespaces=options.remove_extra_whitespaces,
                escape_whitespaces=options.escape_whitespaces,
            ),
        ),
        decoder=Decoder("sentencepiece", _MARKER, _strip(options), surfaces=tuple(sorted(surfaces.items()))),
    )


@functools.cache
def _model_class() -> Any:
    field_type = descriptor_pb2.FieldDescriptorProto
    schema = descriptor_pb2.FileDescriptorProto(name="model.proto")
    for message_name, fields in _SCHEMA.items():
        message = schema.message_type.add(name=message_name)
        for name, (number, kind, default) in fields.items():
            label = field_type.LABEL_REPEATED if name == "pieces" else field_type.LABEL_OPTIONAL
            declared = message.field.add(name=name, number=number, label=label, default_value=default)
            if kind in _SCHEMA:
                declared.type, declared.type_name = field_type.TYPE_MESSAGE, f".{kind}"
            else:
                declared.type = getattr(field_type, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))


def _parse(data: bytes) -> Any:
    # Each piece starts with this byte and seldom holds two more, so this bounds what the parser allocates.
    if data.count(b"\n") > 3 * MAX_ID:
        raise LimitExceededError(f"This SentencePiece model has more than {MAX_ID + 1:,} pieces, the limit.")
    try:
        file = _model_class().FromString(data)
    except DecodeError:
        raise _damaged("it does not parse") from None
    # These come after the pieces, so a file cut between two pieces parses but lacks them.
    if not (file.HasField("trainer") and file.HasField("normalizer")):
        raise _damaged("its options are missing")
    return file


def _damaged(why: str) -> InvalidSourceError:
    return InvalidSourceError(f"This SentencePiece model is cut off or damaged: {why}. Download or copy it again.")


def _unsupported(what: str) -> UnsupportedError:
    return UnsupportedError(f"This SentencePiece model has {what}, which is not supported. Try its tokenizer.json.")


def _refuse_unsupported(file: Any) -> None:
    model_type = file.trainer.model_type
    if model_type not in (_UNIGRAM, _BPE):
        raise _unsupported(f"model_type={_OTHER_MODELS.get(model_type, model_type)}")
    if file.trainer.treat_whitespace_as_suffix:
        raise _unsupported("treat_whitespace_as_suffix")
    if file.denormalizer.charsmap:
        raise _unsupported("a denormalizer")


def _read_pieces(file: Any) -> _Pieces:
    pieces = _Pieces([], [])
    for index, piece in enumerate(file.pieces):
        text, score, kind = piece.text.decode(), piece.score, piece.kind
        if not text or kind not in pieces.ids or not math.isfinite(score):
            raise _damaged(f"piece {index} has no text, an unknown type or no finite score")
        pieces.texts.append(text)
        pieces.scores.append(score)
        pieces.ids[kind].append(index)
    if len(pieces.ids[_Kind.UNKNOWN]) != 1:
        raise _damaged(f"it has {len(pieces.ids[_Kind.UNKNOWN])} unknown pieces, not one")
    if len(set(pieces.texts)) < len(pieces.texts):
        raise _damaged("two of its pieces are the same")
    return pieces


def _fallback(pieces: _Pieces, enabled: bool) -> tuple[int, ...]:
    ids = {text: index for index, text in pieces.of(_Kind.BYTE).items()}
    names = [f"<0x{byte:02X}>" for byte in range(256 if enabled else 0)]
    if ids.keys() != set(names):
        raise _damaged(f"it has {len(ids)} byte pieces where byte_fallback={enabled} needs {len(names)}")
    return tuple(ids[name] for name in names)


def _bpe(pieces: _Pieces, unknown: int, fallback: tuple[int, ...]) -> Bpe:
    normal = set(pieces.of(_Kind.NORMAL).values())
    symbols = normal | set(pieces.of(_Kind.USER_DEFINED).values())
    longest = max(map(len, normal), default=0)
    for index, text in pieces.of(_Kind.UNUSED).items():
        # sentencepiece merges through such a piece and then splits it again. Placeholders are never reached.
        cuts = range(1, len(text) if len(text) <= 2 * longest else 0)
        if len(text) == 1 or any(text[:cut] in normal and text[cut:] in normal for cut in cuts):
            raise _unsupported(f"an unused piece that BPE can reach (piece {index})")
    # sentencepiece merges by spelling, so a character needs no piece to take part in a merge.
    if missing := set("".join(normal)) - symbols:
        raise _unsupported(f"BPE pieces with a character that has no piece of its own (U+{ord(min(missing)):04X})")
    return Bpe(
        scores=tuple(pieces.scores), alphabet="characters", byte_fallback=fallback, unknown=unknown, fuse_unknown=True
    )


def _unigram(pieces: _Pieces, unknown: int, fallback: tuple[int, ...]) -> Unigram:
    # An unknown character is scored from the lowest score, which only normal pieces may set.
    lowest = min((pieces.scores[index] for index in pieces.ids[_Kind.NORMAL]), default=0.0)
    scores = [lowest] * len(pieces.scores)
    for index in pieces.ids[_Kind.NORMAL]:
        scores[index] = pieces.scores[index]
    for index, text in pieces.of(_Kind.USER_DEFINED).items():
        scores[index] = float(np.float32(0.1 * (len(text.encode()) - 1)))
    if min(scores) < lowest:
        raise _unsupported("user-defined pieces beside scores that are all positive")
    return Unigram(tuple(scores), unknown, fallback, "sentencepiece")


def _strip(options: Any) -> Literal["none", "one_space", "leading_markers"]:
    if options.remove_extra_whitespaces:
        return "leading_markers"
    return "one_space" if options.add_dummy_prefix else "none"
