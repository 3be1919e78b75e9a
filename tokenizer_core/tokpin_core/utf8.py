"""Turns what callers give as text into valid UTF-8, the only thing that kernels may see."""

import codecs
from collections.abc import Iterable, Iterator
from typing import IO, Any

from tokpin_core.errors import InvalidTextError

Text = str | bytes
Parts = Iterable[Text] | IO[Any]

SLICE = 1 << 18
"""The most characters or bytes converted and tokenized in one step."""


def to_utf8(text: Text) -> bytes:
    if isinstance(text, str):
        try:
            return text.encode()
        except UnicodeEncodeError:
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
    if type(text) is not bytes or not text.isascii():
        _decode(text, 0, last=True)
    return bytes(text)


def to_str(text: Text) -> str:
    return text if isinstance(text, str) else _decode(text, 0, last=True)[0]


def _decode(data: bytes, offset: int, last: bool) -> tuple[str, int]:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(f"text must be str or UTF-8 bytes, not {type(data).__name__}")
    try:
        return codecs.utf_8_decode(data, "strict", last)
    except UnicodeDecodeError as error:
        raise InvalidTextError(
            f"the text is not UTF-8 at byte {offset + error.start} ({error.reason}); convert it to UTF-8 first"
        ) from None


def slices(text: Text, size: int = SLICE) -> Iterator[Text]:
    if not isinstance(text, str | bytes | bytearray | memoryview):
        to_utf8(text)
    return (text[start : start + size] for start in range(0, len(text), size))


def each_part(parts: Parts) -> Iterator[Text]:
    """An open file is read in blocks, since one line of it may be huge. A lone text is one part."""
    if hasattr(parts, "read"):
        while part := parts.read(SLICE):
            yield part
    elif isinstance(parts, str | bytes):
        yield from slices(parts)
    else:
        yield from parts


class Joiner:
    """Converts the parts of one text, which may be cut inside a character or a surrogate pair."""

    def __init__(self, offset: int = 0) -> None:
        self.offset = offset
        self.cut_off: Text = b""

    def convert(self, part: Text, last: bool = False) -> bytes:
        """The whole characters so far."""
        before = b""
        if self.cut_off and isinstance(part, str) != isinstance(self.cut_off, str):
            if not part and not last:
                return b""
            before = self.convert(self.cut_off[:0], last=True)
        if isinstance(part, str):
            part = self.cut_off + part if self.cut_off else part  # type: ignore[operator]
            end = len(part) - (not last and "\ud800" <= part[-1:] < "\udc00")
            data = to_utf8(part[:end])
        else:
            part = self.cut_off + part if self.cut_off else part  # type: ignore[operator]
            end = len(part) if type(part) is bytes and part.isascii() else _decode(part, self.offset, last)[1]
            data = bytes(part[:end])
        self.cut_off = part[end:] if isinstance(part, str) else bytes(part[end:])
        self.offset += len(data)
        return before + data
