"""IDs to text, at once or as they arrive."""

import codecs
import operator
from array import array
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from tokpin_core import spellings
from tokpin_core.errors import EngineError, InvalidArgumentError, LimitExceededError, UnknownIdError
from tokpin_core.kernels.decode import Spellings, pack, short_text, spell
from tokpin_core.kernels.memory import U8, U32
from tokpin_core.kernels.objects import NOT_AN_ID
from tokpin_core.spec import Spec

MAX_DECODED_BYTES = 1 << 30
"""The most text that one call returns. An ID can stand for far more than its own four bytes."""

Ids: TypeAlias = Iterable[int] | U32

_USUAL_TOKEN_BYTES = 8  # with more on average, the IDs are read twice


def _replace_each_byte(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return "\ufffd" * (error.end - error.start), error.end


codecs.register_error("tokpin-replace-each-byte", _replace_each_byte)


class Decoding:
    """One tokenizer's way from IDs back to text. Any number of threads may share it."""

    def __init__(self, spec: Spec) -> None:
        self._keeping, self._skipping = spellings.build(spec)
        # Byte-level libraries mark a cut-off character once; those with byte fallback mark each of its bytes.
        self._errors = "replace" if spec.decoder.kind == "bytes" else "tokpin-replace-each-byte"
        self._endings = _endings(spec) if spec.decoder.kind == "end_of_word" else {}
        self._short_text = short_text.compiled if not self._endings else lambda *_: None
        self.decode_bytes([])  # compiles the other kernels now, not in the first long call

    def decode(self, ids: Ids, *, skip_special_tokens: bool = False) -> str:
        """Bytes that are not UTF-8 become U+FFFD."""
        text: str | None = self._short_text(self._skipping if skip_special_tokens else self._keeping, ids, True)
        return str(self._bytes(ids, skip_special_tokens), "utf-8", self._errors) if text is None else text

    def decode_bytes(self, ids: Ids, *, skip_special_tokens: bool = False) -> bytes:
        return bytes(self._bytes(ids, skip_special_tokens))

    def decode_batch(self, batch: Iterable[Ids], *, skip_special_tokens: bool = False) -> list[str]:
        texts: list[str] = []
        characters = 0
        for ids in batch:
            try:
                texts.append(self.decode(ids, skip_special_tokens=skip_special_tokens))
            except InvalidArgumentError as error:
                raise type(error)(f"Item {len(texts)} of the batch: {error}") from None
            characters += len(texts[-1])
            if characters > MAX_DECODED_BYTES:
                raise _too_much_text()
        return texts

    def stream(self, *, skip_special_tokens: bool = False) -> "DecodingStream":
        return DecodingStream(self._skipping if skip_special_tokens else self._keeping, self._errors, self._endings)

    def _bytes(self, ids: Ids, skip_special_tokens: bool) -> bytes | memoryview:
        if not self._endings:
            return _spell(self._skipping if skip_special_tokens else self._keeping, _as_ids(ids), True)
        stream = self.stream(skip_special_tokens=skip_special_tokens)
        return stream.feed_bytes(ids) + stream.finish_bytes()


class DecodingStream:
    """Decodes one text in parts, each as soon as no later ID can change it. A failed `feed` changes nothing."""

    def __init__(self, tables: Spellings, errors: str, endings: dict[int, tuple[bytes, bytes]]) -> None:
        self._tables, self._errors, self._endings = tables, errors, endings
        self._at_start = True
        self._partial_character = self._if_more = self._if_last = b""

    def feed(self, ids: Ids) -> str:
        if not (self._at_start or self._partial_character or self._endings):
            whole: str | None = short_text.compiled(self._tables, ids, False)
            if whole is not None:
                return whole
        data = self._partial_character + self.feed_bytes(ids)
        text, used = codecs.utf_8_decode(data, self._errors, False)
        self._partial_character = data[used:]
        return text

    def finish(self) -> str:
        data, self._partial_character = self._partial_character + self.finish_bytes(), b""
        return data.decode("utf-8", self._errors)

    def feed_bytes(self, ids: Ids) -> bytes:
        numbers = _as_ids(ids)
        data = self._if_more + _spell(self._tables, numbers, self._at_start)
        if self._at_start or self._endings:
            shown = numbers[self._tables.keeps_start[numbers] == 0]
            self._at_start &= not len(shown)
            if self._endings and len(shown):
                self._if_more, self._if_last = self._endings.get(int(shown[-1]), (b"", b""))
        return data[: len(data) - len(self._if_more)]

    def finish_bytes(self) -> bytes:
        data, self._if_more, self._if_last = self._if_last, b"", b""
        return data


def _endings(spec: Spec) -> dict[int, tuple[bytes, bytes]]:
    """An end-of-word mark is a space, except in the last token. By ID: the end with, and without, its spaces."""
    marker = spec.decoder.marker.encode()
    tokens = enumerate(spellings.marked_tokens(spec))
    ends = {index: token[token.index(marker) :] for index, token in tokens if marker in token}
    return {index: (end.replace(marker, b" "), end.replace(marker, b"")) for index, end in ends.items()}


def _spell(tables: Spellings, ids: U32, at_start: bool) -> memoryview:
    out: U8 = np.empty(min(_USUAL_TOKEN_BYTES * len(ids), MAX_DECODED_BYTES), np.uint8)
    size = spell.compiled(tables, ids, at_start, out)
    if size < 0:
        raise _bad_id(ids[~size], ~size)
    if size > MAX_DECODED_BYTES:
        raise _too_much_text()
    if size > len(out):
        out = np.empty(size, np.uint8)
        if spell.compiled(tables, ids, at_start, out) != size:  # or the rest of `out` would be old memory
            raise InvalidArgumentError("IDs must not change while they are being decoded.")
    return out.data[:size]


def _as_ids(ids: Any) -> U32:
    if isinstance(ids, (np.ndarray, array, memoryview)):
        values = np.asarray(ids)
        if values.ndim != 1:
            raise InvalidArgumentError(f"IDs must be a flat sequence, not of shape {values.shape}. Try decode_batch.")
        if values.dtype == np.uint32:
            return np.ascontiguousarray(values)
        if values.dtype.kind in "iu" and np.array_equal(narrow := values.astype(np.uint32), values):
            return narrow
        ids = values.tolist()
    elif isinstance(ids, (str, bytes, bytearray)) or not isinstance(ids, Iterable):
        raise InvalidArgumentError(f"IDs must be a list or an array of integers, not {type(ids).__name__}.")
    items = ids if type(ids) is list else list(ids)
    numbers = np.full(len(items), NOT_AN_ID, np.uint32)
    pack.compiled(items, numbers)
    if len(items) and numbers[worst := int(numbers.argmax())] == NOT_AN_ID:
        raise _bad_id(items[worst], worst)
    return numbers


def _bad_id(item: Any, index: int) -> EngineError:
    try:
        number = operator.index(item)
    except TypeError:
        return InvalidArgumentError(f"IDs must be integers, but the one at index {index} is a {type(item).__name__}.")
    name = f"ID {number}" if number.bit_length() <= 128 else f"An ID of {number.bit_length()} bits"
    return UnknownIdError(
        f"{name} at index {index} is not in this tokenizer's vocabulary. Decode with the tokenizer that made the IDs."
    )


def _too_much_text() -> LimitExceededError:
    return LimitExceededError(
        f"These IDs decode to more than {MAX_DECODED_BYTES:,} bytes, the limit for one call. Use decode_stream."
    )
