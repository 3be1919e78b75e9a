"""tokenizer.json's normalizers, post-processors and decoders, lowered to the parts of a `Spec`."""

from typing import Any, Literal

from tokpin_core.errors import LimitExceededError
from tokpin_core.formats.reading import Json, field, malformed, unsupported
from tokpin_core.normalizers.spec import CharacterRule, Normalizer, Precompiled, Prepend, Replace, Strip, UnicodeForm
from tokpin_core.pattern import from_oniguruma
from tokpin_core.spec import Decoder
from tokpin_core.validation import MAX_STEPS

CHARACTER_RULES: dict[str, Any] = {"Lowercase": "lowercase", "StripAccents": "strip_accents", "Nmt": "nmt"}
Ends = tuple[tuple[int, ...], tuple[int, ...]]


def steps(document: Json, key: str, list_key: str) -> list[tuple[Any, Json]]:
    """Each component under `key` with its type, in order, with sequences flattened."""
    waiting = [field(document, key, Json)] if document.get(key) is not None else []
    found, seen = [], 0
    while waiting:
        step = waiting.pop()
        if (seen := seen + 1) > MAX_STEPS:
            raise LimitExceededError(f"The file's {key} has over {MAX_STEPS} components, which is the limit.")
        if (kind := field(step, "type", str)) == "Sequence":
            waiting += reversed(field(step, list_key, list[Json]))
        else:
            found.append((kind, step))
    return found


def pattern_of(step: Json) -> tuple[str, bool]:
    """A step's pattern, and whether it is a regular expression."""
    pattern = field(step, "pattern", Json)
    if "Regex" in pattern:
        return from_oniguruma(field(pattern, "Regex", str)), True
    return field(pattern, "String", str), False


def metaspace_of(step: Json) -> tuple[str, str]:
    """A Metaspace step's marker, and when it is prepended."""
    if len(marker := field(step, "replacement", str)) != 1:
        raise malformed("Metaspace's replacement is not one character")
    scheme = field(step, "prepend_scheme", Literal["always", "first", "never"], "always")
    return marker, scheme if field(step, "add_prefix_space", bool, True) else "never"


def normalizers(document: Json) -> tuple[Normalizer, ...]:
    return tuple(
        each for kind, step in steps(document, "normalizer", "normalizers") for each in _normalizer(kind, step)
    )


def _normalizer(kind: Any, step: Json) -> list[Normalizer]:
    match kind:
        case "NFC" | "NFD" | "NFKC" | "NFKD":
            return [UnicodeForm(kind)]
        case _ if kind in CHARACTER_RULES:
            return [CharacterRule(CHARACTER_RULES[kind])]
        case "BertNormalizer":
            return _bert_normalizer(step)
        case "Precompiled":
            charsmap = field(step, "precompiled_charsmap", bytes, b"")
            return [Precompiled(charsmap)] if charsmap else []
        case "Replace":
            old, regex = pattern_of(step)
            return [Replace(old, field(step, "content", str), regex)]
        case "Prepend":
            return [Prepend(prefix)] if (prefix := field(step, "prepend", str)) else []
        case "Strip":
            return [Strip(field(step, "strip_left", bool), field(step, "strip_right", bool))]
    raise unsupported(f"the normalizer {kind!r:.80}")


def _bert_normalizer(step: Json) -> list[Normalizer]:
    lowercase = field(step, "lowercase", bool)
    strip_accents = field(step, "strip_accents", bool, lowercase)
    parts: list[tuple[Normalizer, bool]] = [
        (CharacterRule("bert_clean"), field(step, "clean_text", bool)),
        (CharacterRule("bert_chinese"), field(step, "handle_chinese_chars", bool)),
        (UnicodeForm("NFD"), strip_accents),
        (CharacterRule("bert_accents"), strip_accents),
        (CharacterRule("lowercase"), lowercase),
    ]
    return [part for part, wanted in parts if wanted]


def ends(document: Json) -> Ends:
    """The IDs that go before and after a single text."""
    # ByteLevel only trims offsets.
    processors = [each for each in steps(document, "post_processor", "processors") if each[0] != "ByteLevel"]
    match processors:
        case []:
            return (), ()
        case [("BertProcessing" | "RobertaProcessing", step)]:
            return (field(step, "cls", tuple[str, int])[1],), (field(step, "sep", tuple[str, int])[1],)
        case [("TemplateProcessing", step)]:
            return _template(step)
    raise unsupported(f"the post-processor {_names(processors)}")


def _template(step: Json) -> Ends:
    special_tokens = field(step, "special_tokens", Json)
    sides: list[list[int]] = [[]]
    for piece in field(step, "single", list[Json]):
        if "Sequence" in piece:
            sides.append([])
        else:
            name = field(field(piece, "SpecialToken", Json), "id", str)
            sides[-1] += field(field(special_tokens, name, Json), "ids", list[int])[: MAX_STEPS + 1]
    if len(sides) != 2:
        raise unsupported("a TemplateProcessing that does not hold the text exactly once")
    return tuple(sides[0]), tuple(sides[1])


def decoder(document: Json, byte_level: bool) -> Decoder:
    """Bytes always decode to their text, where tokenizers with no decoder for them prints "Ġ" or "<0x0A>"."""
    found = steps(document, "decoder", "decoders")
    kinds = [kind for kind, _ in found]
    if byte_level:
        if kinds not in ([], ["ByteLevel"]):
            raise unsupported(f"the decoder {_names(found)} after ByteLevel")
        return Decoder()
    match [each for each in found if each[0] != "ByteFallback"]:
        case [] if document.get("decoder") is None:
            return Decoder("spaced")
        case [] | [("Fuse", _)]:
            return Decoder()
        case [("Metaspace", step)] | [("Metaspace", step), ("Fuse", _)]:
            marker, scheme = metaspace_of(step)
            return Decoder("metaspace", marker, "none" if scheme == "never" else "first_token")
        case [("Replace", step)] | [("Replace", step), ("Fuse", _)] if marker := _space_marker(step):
            return Decoder("metaspace", marker)
        case [("Replace", step), ("Fuse", _), ("Strip", {"content": " ", "start": 1, "stop": 0})] if (
            marker := _space_marker(step)
        ):
            return Decoder("metaspace", marker, "one_space")
        case [("WordPiece", step)]:
            return Decoder("wordpiece", field(step, "prefix", str), cleanup=field(step, "cleanup", bool))
        case [("BPEDecoder", step)]:
            return Decoder("end_of_word", field(step, "suffix", str))
    raise unsupported(f"the decoder {_names(found)}")


def _space_marker(replace: Json) -> str:
    old, regex = pattern_of(replace)
    return old if not regex and field(replace, "content", str) == " " else ""


def _names(found: list[tuple[Any, Json]]) -> str:
    return " + ".join(f"{kind!r:.80}" for kind, _ in found)
