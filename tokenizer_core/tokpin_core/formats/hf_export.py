"""Writes a `Spec` as a tokenizer.json that gives the same IDs in tokenizers 0.23."""

import itertools

import msgspec

from tokpin_core.errors import UnsupportedError
from tokpin_core.formats import byte_level, ranks
from tokpin_core.formats.hf_import import BYTE_PIECES
from tokpin_core.formats.hf_numbers import spell_float
from tokpin_core.formats.hf_pre_tokenizers import BEHAVIORS, FIXED_SPLITS
from tokpin_core.formats.hf_steps import CHARACTER_RULES
from tokpin_core.formats.reading import Json
from tokpin_core.normalizers.spec import CharacterRule, Normalizer, Precompiled, Prepend, Replace, Strip, UnicodeForm
from tokpin_core.pattern import NAMED, escape, to_oniguruma
from tokpin_core.spec import Bpe, Decoder, Spec, Split, Unigram, WordPiece

_BERT_FLAGS = {"bert_clean": "clean_text", "bert_chinese": "handle_chinese_chars", "bert_accents": "strip_accents"}


def write(spec: Spec) -> bytes:
    names = _names(spec)
    document = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": _added_tokens(spec),
        "normalizer": _sequence("normalizers", _normalizers(spec.normalizers)),
        "pre_tokenizer": _sequence("pretokenizers", _pre_tokenizers(spec)),
        "post_processor": _post_processor(spec, names),
        "decoder": _sequence("decoders", _decoders(spec)),
        "model": _model(spec, names),
    }
    return msgspec.json.format(msgspec.json.encode(document), indent=2) + b"\n"


def _refusal(feature: str) -> UnsupportedError:
    return UnsupportedError(f"tokenizer.json cannot hold {feature}, so it would give other IDs. Export as tokpin.")


def _sequence(key: str, steps: list[Json]) -> Json | None:
    return {"type": "Sequence", key: steps} if len(steps) > 1 else next(iter(steps), None)


def _on_bytes(spec: Spec) -> bool:
    return isinstance(spec.model, Bpe) and spec.model.alphabet == "bytes"


def _names(spec: Spec) -> dict[int, str]:
    """How the file spells each ID."""
    spell = byte_level.to_spelling if _on_bytes(spec) else bytes.decode
    names = {id: spell(token) for id, token in enumerate(spec.vocabulary) if token}
    for id, piece in zip(getattr(spec.model, "byte_fallback", ()), BYTE_PIECES, strict=False):
        names.setdefault(id, piece)
    for token in spec.added_tokens:
        if names.setdefault(token.id, token.content) != token.content:
            raise _refusal(f"two names for the ID {token.id}")
    if len(set(names.values())) < len(names):
        raise _refusal("an added token that is spelled like another token")
    return dict(sorted(names.items()))


def _added_tokens(spec: Spec) -> list[Json]:
    keys = ("id", "content", "single_word", "lstrip", "rstrip", "normalized", "special")
    return [{key: getattr(token, key) for key in keys} for token in spec.added_tokens]


def _model(spec: Spec, names: dict[int, str]) -> Json:
    model = spec.model
    listed = _listed(spec, names)
    if isinstance(model, Unigram):
        if model.arithmetic != "tokenizers":
            raise _refusal("sentencepiece's rounding of Unigram scores")
        scores = (msgspec.Raw(spell_float(score)) for score in model.scores)
        vocab = [(listed.get(id, ""), score) for id, score in zip(range(max(listed) + 1), scores, strict=False)]
        return {"type": "Unigram", "unk_id": model.unknown, "vocab": vocab, "byte_fallback": bool(model.byte_fallback)}
    common = {"unk_token": None if model.unknown is None else names.get(model.unknown)}
    ids = {name: id for id, name in listed.items()}
    if isinstance(model, WordPiece):
        limits = {
            "continuing_subword_prefix": model.continuation,
            "max_input_chars_per_word": model.max_word_characters,
        }
        return {"type": "WordPiece", **common, **limits, "vocab": ids}
    return {
        "type": "BPE",
        "dropout": None,
        **common,
        "continuing_subword_prefix": None,
        "end_of_word_suffix": model.end_of_word or None,
        "fuse_unk": model.fuse_unknown,
        "byte_fallback": bool(model.byte_fallback),
        "ignore_merges": model.whole_words,
        "vocab": ids,
        "merges": [(names[left], names[right]) for left, right in _merges(spec, model)],
    }


def _listed(spec: Spec, names: dict[int, str]) -> dict[int, str]:
    """The model's own entries. tokenizers numbers added tokens on from those, so only a gapless tail may stay out."""
    needed = [id for id, token in enumerate(spec.vocabulary) if token]
    last = max([*needed, *getattr(spec.model, "byte_fallback", ()), spec.model.unknown or 0])
    return {id: name for id, name in names.items() if id <= last} if len(names) == max(names) + 1 else names


def _merges(spec: Spec, model: Bpe) -> list[tuple[int, int]]:
    if model.merges is not None:
        return list(model.merges)
    if model.scores is not None or model.alphabet != "bytes":
        raise _refusal("merging by scores, which may tie")
    return ranks.merges_of({token: id for id, token in enumerate(spec.vocabulary) if token})


def _pattern(pattern: str, regex: bool = True) -> Json:
    return {"Regex": to_oniguruma(pattern)} if regex else {"String": pattern}


def _normalizers(steps: tuple[Normalizer, ...]) -> list[Json]:
    written = []
    for previous, step, following in zip((None, *steps), steps, (*steps[1:], None), strict=False):
        if step == CharacterRule("bert_accents") and previous != UnicodeForm("NFD"):
            raise _refusal("BERT's accent rule without NFD")
        if (step, following) != (UnicodeForm("NFD"), CharacterRule("bert_accents")):  # BertNormalizer does both
            written.append(_normalizer(step))
    return written


def _normalizer(step: Normalizer) -> Json:
    match step:
        case UnicodeForm(form):
            return {"type": form}
        case CharacterRule(rule) if rule in _BERT_FLAGS:
            flags = {flag: name == rule for name, flag in _BERT_FLAGS.items()}
            return {"type": "BertNormalizer", **flags, "lowercase": False}
        case CharacterRule(rule):
            return {"type": next(kind for kind, name in CHARACTER_RULES.items() if name == rule)}
        case Precompiled(charsmap):
            return {"type": "Precompiled", "precompiled_charsmap": charsmap}
        case Replace(old, new, regex):
            return {"type": "Replace", "pattern": _pattern(old, regex), "content": new}
        case Prepend(prefix, unless_present=False, first_only=False):
            return {"type": "Prepend", "prepend": prefix}
        case Strip(left, right):
            return {"type": "Strip", "strip_left": left, "strip_right": right}
    raise _refusal(f"the {type(step).__name__} normalizer")


def _pre_tokenizers(spec: Spec) -> list[Json]:
    """Undoes `hf_pre_tokenizers`."""
    splits, prefix = list(spec.splits), spec.word_prefix
    first: list[Json] = []
    last: list[Json] = []
    match spec.rewrites:
        case ():
            pass
        case (Prepend(" ", unless_present=True, first_only=False),) if _on_bytes(spec) and not prefix:
            if splits not in ([], [Split(NAMED["gpt2"])]):
                raise _refusal("a prefix space before this split pattern")
            return [_byte_level(add_prefix_space=True, use_regex=bool(splits))]
        case (Replace(" ", marker, regex=False),):
            first = [_metaspace(marker, "never")]
        case (Replace(" ", marker, regex=False), Prepend(mark, True, first_only)) if mark == marker:
            first = [_metaspace(marker, "first" if first_only else "always")]
        case _:
            raise _refusal("these rewrites")
    if prefix and not (_on_bytes(spec) and prefix == " "):
        if len(prefix) != 1 or not (first or any(split in FIXED_SPLITS.values() for split in splits)):
            raise _refusal("this word prefix")
        cuts = splits[-1:] == [Split(escape(prefix), "merged_with_next")]
        splits, last = splits[: len(splits) - cuts], [_metaspace(prefix, "always", split=cuts)]
    if _on_bytes(spec):
        use_regex = not prefix and splits[-1:] == [Split(NAMED["gpt2"])]
        splits = splits[: len(splits) - use_regex]
        last.append(_byte_level(add_prefix_space=prefix == " ", use_regex=use_regex))
    return [*first, *map(_split, splits), *last]


def _split(split: Split) -> Json:
    if kind := next((kind for kind, fixed in FIXED_SPLITS.items() if fixed == split), None):
        return {"type": kind}
    behavior = next(name for name, behavior in BEHAVIORS.items() if behavior == split.behavior)
    return {"type": "Split", "pattern": _pattern(split.pattern), "behavior": behavior, "invert": split.invert}


def _byte_level(*, add_prefix_space: bool, use_regex: bool) -> Json:
    return {"type": "ByteLevel", "add_prefix_space": add_prefix_space, "trim_offsets": False, "use_regex": use_regex}


def _metaspace(marker: str, scheme: str, *, split: bool = False) -> Json:
    return {"type": "Metaspace", "replacement": marker, "prepend_scheme": scheme, "split": split}


def _post_processor(spec: Spec, names: dict[int, str]) -> Json | None:
    if not (ends := {id: names.get(id, str(id)) for id in itertools.chain(spec.bos, spec.eos)}):
        return None

    def template(sequence: str, type_id: int) -> list[Json]:
        bos, eos = (
            [{"SpecialToken": {"id": ends[id], "type_id": type_id}} for id in ids] for ids in (spec.bos, spec.eos)
        )
        return [*bos, {"Sequence": {"id": sequence, "type_id": type_id}}, *eos]

    return {
        "type": "TemplateProcessing",
        "single": template("A", 0),
        "pair": template("A", 0) + template("B", 1),
        "special_tokens": {name: {"id": name, "ids": [id], "tokens": [name]} for id, name in ends.items()},
    }


def _decoders(spec: Spec) -> list[Json]:
    if _on_bytes(spec) and spec.decoder == Decoder():
        return [_byte_level(add_prefix_space=False, use_regex=False)]
    fallback: list[Json] = [{"type": "ByteFallback"}] if getattr(spec.model, "byte_fallback", ()) else []
    match None if _on_bytes(spec) or spec.decoder.surfaces else spec.decoder:
        case Decoder("spaced") if not fallback:
            return []
        case Decoder("bytes"):
            return [*fallback, {"type": "Fuse"}]
        case Decoder("metaspace", marker, "first_token"):
            return [_metaspace(marker, "always"), *fallback]
        case Decoder("metaspace", marker, "none" | "one_space" as strip):
            replace = {"type": "Replace", "pattern": _pattern(marker, regex=False), "content": " "}
            one_space = [{"type": "Strip", "content": " ", "start": 1, "stop": 0}] if strip == "one_space" else []
            return [replace, *fallback, {"type": "Fuse"}, *one_space]
        case Decoder("wordpiece", marker, cleanup=cleanup):
            return [{"type": "WordPiece", "prefix": marker, "cleanup": cleanup}]
        case Decoder("end_of_word", marker):
            return [*fallback, {"type": "BPEDecoder", "suffix": marker}]
    raise _refusal("this decoder")
