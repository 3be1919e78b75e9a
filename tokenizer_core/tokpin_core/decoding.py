"""IDs to text, at once or as they arrive."""

import codecs
import operator
from array import array
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from tokpin_core import spellings
from tokpin_core.errors import EngineError, InvalidArgumentError, LimitExceededError, UnknownIdError
from tokpin_core.kernels.decode import Spellings, spell_array, spell_list
from tokpin_core.kernels.memory import U32
from tokpin_core.spec import Spec

MAX_DECODED_BYTES = 1 << 30
"""The most text that one call returns. An ID can stand for far more than its own four bytes."""

Ids: TypeAlias = Iterable[int] | U32

_SCRATCH_BYTES = 1 << 18
_scratch: list[memoryview] = []  # idle output buffers: as many as threads have ever decoded at once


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
        self._endings = _endings(spec) if spec.decoder.kind == "end_of_word" else None

    def decode_bytes(self, ids: Ids, *, skip_special_tokens: bool = False) -> bytes:
        if self._endings is None:
            return _spell(self._skipping if skip_special_tokens else self._keeping, ids, True)
        stream = self.stream(skip_special_tokens=skip_special_tokens)
        return stream.feed_bytes(ids) + stream.finish_bytes()

    def decode(self, ids: Ids, *, skip_special_tokens: bool = False) -> str:
        """Bytes that are not UTF-8 become U+FFFD."""
        return self.decode_bytes(ids, skip_special_tokens=skip_special_tokens).decode("utf-8", self._errors)

    def decode_batch(self, batch: Iterable[Ids], *, skip_special_tokens: bool = False) -> list[str]:
        texts: list[str] = []
        total = 0
        for ids in batch:
            try:
                data = self.decode_bytes(ids, skip_special_tokens=skip_special_tokens)
            except InvalidArgumentError as error:
                raise type(error)(f"Item {len(texts)} of the batch: {error}") from None
            total += len(data)
            if total > MAX_DECODED_BYTES:
                raise _too_much_text()
            texts.append(data.decode("utf-8", self._errors))
        return texts

    def stream(self, *, skip_special_tokens: bool = False) -> "DecodingStream":
        return DecodingStream(self._skipping if skip_special_tokens else self._keeping, self._errors, self._endings)


class DecodingStream:
    """Decodes one text in parts, each as soon as no later ID can change it. A failed `feed` changes nothing."""

    def __init__(self, tables: Spellings, errors: str, endings: dict[int, tuple[bytes, bytes]] | None) -> None:
        self._tables, self._errors, self._endings = tables, errors, endings
        self._at_start = True
        self._partial_character = self._if_more = self._if_last = b""

    def feed(self, ids: Ids) -> str:
        data = self._partial_character + self.feed_bytes(ids)
        text, used = codecs.utf_8_decode(data, self._errors, False)
        self._partial_character = data[used:]
        return text

    def finish(self) -> str:
        data, self._partial_character = self._partial_character + self.finish_bytes(), b""
        return data.decode("utf-8", self._errors)

    def feed_bytes(self, ids: Ids) -> bytes:
        if not self._at_start and self._endings is None:
            return _spell(self._tables, ids, False)
        ids = _as_ids(ids)
        data = _spell(self._tables, ids, self._at_start)
        ids = np.asarray(ids, np.uint32)
        shown = ids[self._tables.keeps_start[ids] == 0]
        if len(shown):
            self._at_start = False
            if self._endings is not None:
                data = self._if_more + data
                self._if_more, self._if_last = self._endings.get(int(shown[-1]), (b"", b""))
                return data[: len(data) - len(self._if_more)]
        return data

    def finish_bytes(self) -> bytes:
        data, self._if_more, self._if_last = self._if_last, b"", b""
        return data


def _endings(spec: Spec) -> dict[int, tuple[bytes, bytes]]:
    """An end-of-word mark is a space, except in the last token. By ID: the end with, and without, its spaces."""
    marker = spec.decoder.marker.encode()
    tokens = enumerate(spellings.marked_tokens(spec))
    ends = {index: token[token.index(marker) :] for index, token in tokens if marker in token}
    return {index: (end.replace(marker, b" "), end.replace(marker, b"")) for index, end in ends.items()}


def _spell(tables: Spellings, ids: Any, at_start: bool) -> bytes:
    if type(ids) is not list:
        ids = _as_ids(ids)
    spell: Any = spell_list.compiled if type(ids) is list else spell_array.compiled
    try:
        out = _scratch.pop()
    except IndexError:
        out = memoryview(bytearray(_SCRATCH_BYTES))
    size = spell(tables, ids, at_start, out)
    data = out[:size].tobytes() if 0 <= size <= _SCRATCH_BYTES else None
    _scratch.append(out)
    if data is not None:
        return data
    if size < 0:
        raise _bad_id(ids[~size], ~size)
    if size > MAX_DECODED_BYTES:
        raise _too_much_text()
    large = np.zeros(size, np.uint8)
    spell(tables, ids, at_start, large)
    return large.tobytes()


def _as_ids(ids: Any) -> Any:
    """A list, whose items the kernel checks, or a contiguous buffer of uint32."""
    if isinstance(ids, (np.ndarray, array, memoryview)):
        values = np.asarray(ids)
        if values.ndim != 1:
            raise InvalidArgumentError(f"IDs must be a flat sequence, not of shape {values.shape}. Try decode_batch.")
        if values.dtype == np.uint32:
            return np.ascontiguousarray(values)
        if values.dtype.kind in "iu" and np.array_equal(narrow := values.astype(np.uint32), values):
            return narrow
        return values.tolist()
    if isinstance(ids, (str, bytes, bytearray)) or not isinstance(ids, Iterable):
        raise InvalidArgumentError(f"IDs must be a list or an array of integers, not {type(ids).__name__}.")
    return list(ids)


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
