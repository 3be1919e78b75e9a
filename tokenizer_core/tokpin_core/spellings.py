"""What each ID decodes to: every kind of `spec.Decoder`, turned into tables for one kernel."""

import re
from collections.abc import Sequence

import numpy as np

from tokpin_core.kernels.decode import STRIDE, UNKNOWN, Spellings
from tokpin_core.kernels.memory import I64
from tokpin_core.normalizers.stages import matched_tokens
from tokpin_core.spec import Decoder, Spec, WordPiece

_CLEANUPS = (
    *((b" " + mark, mark) for mark in (b".", b"?", b"!", b",")),
    (b" ' ", b"'"),
    (b" n't", b"n't"),
    (b" 'm", b"'m"),
    (b" do not", b" don't"),
    *((b" " + ending, ending) for ending in (b"'s", b"'ve", b"'re")),
)
_NEEDS_CLEANUP = re.compile(b"|".join(re.escape(old) for old, _ in _CLEANUPS))


def marked_tokens(spec: Spec) -> list[bytes]:
    """By ID, each token before its marks are undone. Empty where `literal_tokens` has the ID, or nothing does."""
    # As in tokenizers, an added token that is matched in normalized form also decodes to that form.
    pairs = reversed(list(zip(matched_tokens(spec), spec.added_tokens, strict=True)))
    added = {token.id: (matched.content or token.content).encode() for matched, token in pairs}
    literal = literal_tokens(spec)
    tokens = list(spec.vocabulary)
    tokens += [b""] * (max((*added, *literal), default=0) + 1 - len(tokens))
    for index, token in added.items():
        # In a byte-level file, the added token "é" has the ID of the byte E9, which the model also gives.
        if not (tokens[index] and spec.decoder.kind == "bytes"):
            tokens[index] = token
    for index in literal:
        tokens[index] = b""
    return tokens


def literal_tokens(spec: Spec) -> dict[int, bytes]:
    """The IDs that decode to fixed bytes, which the decoder's rules leave alone."""
    fallback = () if isinstance(spec.model, WordPiece) else spec.model.byte_fallback
    spelled = {index: bytes([byte]) for byte, index in enumerate(fallback)}
    return spelled | {index: text.encode() for index, text in spec.decoder.surfaces}


def build(spec: Spec) -> tuple[Spellings, Spellings]:
    """The tables that keep special tokens, and those that skip them."""
    decoder, tokens, literal = spec.decoder, marked_tokens(spec), literal_tokens(spec)
    later = _later_forms(decoder, tokens)
    first = _first_forms(decoder, tokens, later)
    for index, text in literal.items():
        later[index] = text
        first[index] = text.removeprefix(b" ") if _strips_text(decoder) else text

    text = b"".join(later)
    places = first_places = _places(later, 0)
    if first is not later:
        first_places = _places(first, len(text))
        text += b"".join(first)
    known = _sizes(tokens) > 0 if later is not tokens else places.astype(np.uint32) > 0
    known[list(literal)] = True
    # Stripping that works on the joined text goes on until there is some.
    waits_on = first_places if decoder.strip == "leading_markers" else places
    keeps_start = (waits_on.astype(np.uint32) == 0) & (decoder.strip in ("one_space", "leading_markers"))
    places[~known] = UNKNOWN

    padded = np.frombuffer(text + bytes(STRIDE), np.uint8)
    keeping = Spellings(text=padded, places=places, first_places=first_places, keeps_start=keeps_start.view(np.uint8))
    return keeping, _skipping(keeping, [token.id for token in spec.added_tokens if token.special])


def _skipping(spellings: Spellings, skipped: list[int]) -> Spellings:
    places, keeps_start = spellings.places.copy(), spellings.keeps_start.copy()
    first_places = places if spellings.first_places is spellings.places else spellings.first_places.copy()
    places[skipped], first_places[skipped], keeps_start[skipped] = 0, 0, True
    return Spellings(text=spellings.text, places=places, first_places=first_places, keeps_start=keeps_start)


def _later_forms(decoder: Decoder, tokens: list[bytes]) -> list[bytes]:
    marker = decoder.marker.encode()
    match decoder.kind:
        case "bytes":
            return tokens
        case "spaced":
            return [b" " + token for token in tokens]
        case "wordpiece":
            joined = [token[len(marker) :] if token.startswith(marker) else b" " + token for token in tokens]
            return _cleaned(decoder, joined)
    return [token.replace(marker, b" ") for token in tokens]


def _first_forms(decoder: Decoder, tokens: list[bytes], later: list[bytes]) -> list[bytes]:
    marker = decoder.marker.encode()
    if decoder.kind in ("spaced", "wordpiece"):
        return _cleaned(decoder, list(tokens))
    if decoder.strip == "none":
        return later
    if decoder.strip == "first_token":
        return [token.replace(marker, b"") for token in tokens]
    if _strips_text(decoder):
        return [form.removeprefix(b" ") for form in later]
    return [token.removeprefix(marker).replace(marker, b" ") for token in tokens]


def _strips_text(decoder: Decoder) -> bool:
    """tokenizers strips a space, however it was spelled. sentencepiece strips only a marker."""
    return decoder.strip == "one_space" and decoder.kind != "sentencepiece"


def _cleaned(decoder: Decoder, forms: list[bytes]) -> list[bytes]:
    if decoder.cleanup:
        for index, form in enumerate(forms):
            if _NEEDS_CLEANUP.search(form):
                for old, new in _CLEANUPS:
                    forms[index] = forms[index].replace(old, new)
    return forms


def _sizes(forms: Sequence[bytes]) -> I64:
    return np.fromiter(map(len, forms), np.int64, len(forms))


def _places(forms: Sequence[bytes], offset: int) -> I64:
    sizes = _sizes(forms)
    return (offset + np.cumsum(sizes) - sizes) << 32 | sizes
