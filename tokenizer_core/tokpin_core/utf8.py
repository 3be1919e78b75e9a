"""Turns what callers give as text into valid UTF-8, the only thing that kernels may see."""

import codecs
from collections.abc import Iterable, Iterator
from typing import IO, Any

from tokpin_core.errors import InvalidTextError

Text = str | bytes | bytearray | memoryview
Parts = Text | Iterable[Text] | IO[Any]

SLICE = 1 << 18
"""The most characters or bytes converted and tokenized in one step."""


def checked(text: Text) -> Text:
    """`text` in a form whose slices are text too."""
    if not isinstance(text, Text):
        raise TypeError(f"text must be str or UTF-8 bytes, not {type(text).__name__}")
    if isinstance(text, memoryview):
        return text.cast("B") if text.c_contiguous and text.nbytes else bytes(text)
    return text


def to_utf8(text: Text) -> bytes:
    if isinstance(text, str):
        try:
            return text.encode()
        except UnicodeEncodeError:
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
    # Copied before it is checked, since another thread could change a buffer in between.
    data = text if type(text) is bytes else bytes(checked(text))  # type: ignore[arg-type]
    if not data.isascii():
        _decode(data, 0, last=True)
    return data


def to_str(text: Text) -> str:
    text = checked(text)
    return text if isinstance(text, str) else _decode(text, 0, last=True)[0]


def _decode(data: bytes | bytearray | memoryview, offset: int, last: bool) -> tuple[str, int]:
    try:
        return codecs.utf_8_decode(data, "strict", last)
    except UnicodeDecodeError as error:
        raise InvalidTextError(
            f"the text is not UTF-8 at byte {offset + error.start} ({error.reason}); convert it to UTF-8 first"
        ) from None


def slices(text: Text, size: int = SLICE) -> Iterator[Text]:
    text = checked(text)
    return (text[start : start + size] for start in range(0, len(text), size))


def each_part(parts: Parts) -> Iterator[Text]:
    """An open file is read in blocks, since one line may be huge. `read1` does not wait for a pipe to fill one."""
    if isinstance(parts, Text):
        yield from slices(parts)
    elif read := getattr(parts, "read1", None) or getattr(parts, "read", None):
        while part := read(SLICE):
            yield part
    else:
        yield from parts


def whole_characters(parts: Iterable[Text]) -> Iterator[bytes]:
    joiner = Joiner()
    yield from map(joiner.convert, parts)
    yield joiner.convert(b"", last=True)


class Joiner:
    """Converts the parts of one text, which may be cut inside a character or a surrogate pair."""

    def __init__(self) -> None:
        self._offset = 0
        self._cut_bytes, self._cut_pair = b"", ""

    def convert(self, part: Text, last: bool = False) -> bytes:
        """The whole characters so far. Nothing stays cut off after the last part, or across a change of type."""
        if isinstance(part, str):
            return self._from_bytes(b"", last or bool(part)) + self._from_str(part, last)
        return self._from_str("", last or bool(part)) + self._from_bytes(part, last)

    def _from_str(self, part: str, last: bool) -> bytes:
        part = self._cut_pair + part
        end = len(part) - (not last and "\ud800" <= part[-1:] < "\udc00")
        data, self._cut_pair = to_utf8(part[:end]), part[end:]
        self._offset += len(data)
        return data

    def _from_bytes(self, more: bytes | bytearray | memoryview, last: bool) -> bytes:
        part = self._cut_bytes + more
        end = len(part) if part.isascii() else _decode(part, self._offset, last)[1]
        self._cut_bytes = part[end:]
        self._offset += end
        return part[:end]
