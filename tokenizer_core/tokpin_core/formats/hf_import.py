"""tokenizer.json, as tokenizers 0.23 runs it. Padding and truncation are left out on purpose."""

import dataclasses
from collections.abc import Callable, Mapping

from tokpin_core.formats import byte_level, hf_steps, vocabulary
from tokpin_core.formats.hf_pre_tokenizers import lower_pre_tokenizer
from tokpin_core.formats.reading import Json, field, malformed, unsupported
from tokpin_core.spec import AddedToken, Bpe, Model, Spec, Unigram, WordPiece
from tokpin_core.validation import MAX_ADDED_TOKENS, check_limit

BYTE_PIECES = tuple(f"<0x{byte:02X}>" for byte in range(256))


def read(document: Json) -> Spec:
    stage = lower_pre_tokenizer(document)
    source = field(document, "model", Json)
    kind = field(source, "type", str, None) or _untyped_kind(source)
    if kind not in _MODELS:
        raise unsupported(f"the model {kind!r:.80}")
    if stage.byte_level and kind != "BPE":
        raise unsupported(f"a {kind} model after ByteLevel")
    ids = _ids(source, kind)
    spell = byte_level.to_bytes if stage.byte_level else str.encode
    tokens = vocabulary.by_id(list(map(spell, ids)), list(ids.values()))
    model = _MODELS[kind](source, ids)
    if isinstance(model, Bpe):
        model, tokens = _settle_bpe(model, tokens, stage.byte_level)
    bos, eos = hf_steps.ends(document)
    spec = Spec(
        tokens,
        model,
        normalizers=hf_steps.normalizers(document),
        rewrites=tuple(stage.rewrites),
        splits=tuple(stage.splits),
        word_prefix=stage.word_prefix,
        bos=bos,
        eos=eos,
        decoder=hf_steps.decoder(document, stage.byte_level),
    )
    size = len(tokens) if kind == "Unigram" else len(ids)
    return vocabulary.with_added(spec, _added_tokens(document, ids, size))


def added_token(entry: Json, id: int) -> AddedToken:
    special = field(entry, "special", bool, False)
    flags = {name: field(entry, name, bool, False) for name in ("lstrip", "rstrip", "single_word")}
    normalized = field(entry, "normalized", bool, not special)
    return AddedToken(field(entry, "content", str), id, special, control=special, normalized=normalized, **flags)


def _added_tokens(document: Json, ids: Mapping[str, int], next_id: int) -> list[AddedToken]:
    """tokenizers ignores the IDs written here: a token has its ID in the model, or else the next free one."""
    tokens: dict[str, AddedToken] = {}
    entries = field(document, "added_tokens", list[Json], [])
    check_limit(len(entries), MAX_ADDED_TOKENS, "number of added tokens")
    for entry in entries:
        if content := field(entry, "content", str):
            id = tokens[content].id if content in tokens else ids.get(content, next_id)
            tokens[content] = added_token(entry, id)
            next_id += id == next_id
    return list(tokens.values())


def _untyped_kind(source: Json) -> str:
    if "merges" in source:
        return "BPE"
    if isinstance(source.get("vocab"), list):
        return "Unigram"
    return "WordPiece" if "max_input_chars_per_word" in source else "WordLevel"


def _ids(source: Json, kind: str) -> dict[str, int]:
    if kind == "Unigram":
        return {piece: id for id, (piece, _) in enumerate(field(source, "vocab", list[tuple[str, float]]))}
    ids: dict[str, int] = field(source, "vocab", dict[str, int])
    return ids


def _bpe(source: Json, ids: Mapping[str, int]) -> Bpe:
    if field(source, "dropout", float, 0.0):
        raise unsupported("BPE dropout, which gives other IDs on each call (set it to null)")
    if field(source, "continuing_subword_prefix", str, ""):
        raise unsupported("BPE with a continuing_subword_prefix")
    return Bpe(
        merges=_merges(source, ids),
        alphabet="characters",
        whole_words=field(source, "ignore_merges", bool, False),
        end_of_word=field(source, "end_of_word_suffix", str, ""),
        byte_fallback=_byte_fallback(source, ids),
        unknown=ids.get(field(source, "unk_token", str, None)),
        fuse_unknown=field(source, "fuse_unk", bool, False),
    )


def _merges(source: Json, ids: Mapping[str, int]) -> tuple[tuple[int, int], ...]:
    merges = []
    for number, merge in enumerate(field(source, "merges", list[str | list[str]]), 1):
        if isinstance(merge, str) and merge.startswith("#version"):
            continue
        try:
            left, right = merge.split(" ") if isinstance(merge, str) else merge
            merges.append((ids[left], ids[right]))
            ids[left + right]
        except (ValueError, KeyError):
            raise malformed(f"merge {number:,}, {merge!r:.80}, is not two tokens that spell a third") from None
    return tuple(reversed(dict.fromkeys(reversed(merges))))  # of two equal merges, the later one counts


def _settle_bpe(model: Bpe, tokens: tuple[bytes, ...], on_bytes: bool) -> tuple[Bpe, tuple[bytes, ...]]:
    """Empties the entries that the model cannot match, and drops the merges and options that it cannot use."""
    merges = model.merges or ()
    if on_bytes:
        if not all(tokens):
            merges = tuple((left, right) for left, right in merges if tokens[left] and tokens[right])
        has_every_byte = sum(len(token) == 1 for token in tokens) == 256 and not model.end_of_word
        if model.byte_fallback and not has_every_byte:
            raise unsupported("byte fallback after ByteLevel")
        model = dataclasses.replace(model, alphabet="bytes", merges=merges, byte_fallback=())
        if has_every_byte:
            model = dataclasses.replace(model, unknown=None)
    elif model.byte_fallback:
        pieces = {id for byte, id in enumerate(model.byte_fallback) if tokens[id] == BYTE_PIECES[byte].encode()}
        if any(left in pieces or right in pieces for left, right in merges):
            raise unsupported("merges of byte fallback tokens")
    return dataclasses.replace(model, fuse_unknown=model.fuse_unknown and model.unknown is not None), tokens


def _wordpiece(source: Json, ids: Mapping[str, int]) -> WordPiece:
    unknown = field(source, "unk_token", str)
    if unknown not in ids:
        raise malformed(f"its unknown token {unknown!r:.80} is not in the vocabulary")
    prefix, longest = field(source, "continuing_subword_prefix", str), field(source, "max_input_chars_per_word", int)
    return WordPiece(ids[unknown], prefix, longest)


def _unigram(source: Json, ids: Mapping[str, int]) -> Unigram:
    scores = tuple(float(score) for _, score in source["vocab"])
    return Unigram(scores, field(source, "unk_id", int, None), _byte_fallback(source, ids))


def _byte_fallback(source: Json, ids: Mapping[str, int]) -> tuple[int, ...]:
    if not field(source, "byte_fallback", bool, False) or not any(piece in ids for piece in BYTE_PIECES):
        return ()
    # Gemma has a tab where "<0x09>" would be. An ASCII character with a token of its own never falls back.
    pieces = [piece if piece in ids or byte > 0x7F else chr(byte) for byte, piece in enumerate(BYTE_PIECES)]
    if not all(piece in ids for piece in pieces):
        raise unsupported("byte fallback with tokens for only some of the bytes")
    return tuple(ids[piece] for piece in pieces)


_MODELS: dict[str, Callable[[Json, Mapping[str, int]], Model]] = {
    "BPE": _bpe,
    "WordPiece": _wordpiece,
    "Unigram": _unigram,
}
