"""Strings that know which of their characters the template wrote.

A `Traced` string equals its plain text in every way, so a template that tests or splits it does just what it would
do untraced. Beside the text it has a *shadow* of the same length: the same character where the template wrote it, and
BLANK elsewhere. A control token counts only where it shows whole in the prompt's shadow.

Any plain `str` is all blank. So whatever loses the trace can make a control token into text, but nothing can make a
user's text, however it is cut and joined, into a control token.
"""

from collections.abc import Iterable, Iterator
from typing import Any, SupportsIndex

BLANK = "\x7f"


class Traced(str):
    __slots__ = ("_shadow",)  # The sandbox hides names with an underscore from templates.
    _shadow: str

    def __str__(self) -> str:
        return self

    def __mul__(self, times: SupportsIndex) -> str:
        return traced(str.__mul__(self, times), self._shadow * times)

    __rmul__ = __mul__

    def __getitem__(self, key: SupportsIndex | slice) -> str:
        return traced(str.__getitem__(self, key), self._shadow[key])

    def __iter__(self) -> Iterator[str]:
        return map(traced, str.__iter__(self), self._shadow)

    def strip(self, chars: str | None = None, /) -> str:
        return self.lstrip(chars).rstrip(chars)

    def lstrip(self, chars: str | None = None, /) -> str:
        return self[len(self) - len(str.lstrip(self, chars)) :]

    def rstrip(self, chars: str | None = None, /) -> str:
        return self[: len(str.rstrip(self, chars))]

    def removeprefix(self, prefix: str, /) -> str:
        return self[len(self) - len(str.removeprefix(self, prefix)) :]

    def removesuffix(self, suffix: str, /) -> str:
        return self[: len(str.removesuffix(self, suffix))]

    def split(self, sep: str | None = None, maxsplit: SupportsIndex = -1) -> list[str]:
        return self._locate(str.split(self, sep, maxsplit), len(sep or ""))

    def rsplit(self, sep: str | None = None, maxsplit: SupportsIndex = -1) -> list[str]:
        return self._locate(str.rsplit(self, sep, maxsplit), len(sep or ""))

    def splitlines(self, keepends: bool = False) -> list[str]:
        return self._locate(str.splitlines(self, keepends), 0)

    def partition(self, sep: str, /) -> Any:
        return tuple(self._locate(str.partition(self, sep), 0))

    def rpartition(self, sep: str, /) -> Any:
        return tuple(self._locate(str.rpartition(self, sep), 0))

    def join(self, parts: Iterable[str], /) -> str:
        parts = list(parts)
        return traced(str.join(self, parts), self._shadow.join(map(shadow_of, parts)))

    def replace(self, old: str, new: str, /, count: SupportsIndex = -1) -> str:
        if not old:
            return traced(str.replace(self, old, new, count), self._shadow.replace("", shadow_of(new), count))
        return as_traced(new).join(self.split(old, count))

    def _locate(self, pieces: Iterable[str], gap: int) -> list[str]:
        """Slices for pieces of this string that come in order, with at least `gap` characters between them."""
        slices = []
        start = 0
        for piece in pieces:
            start = self.find(piece, start)
            slices.append(self[start : start + len(piece)])
            start += len(piece) + gap
        return slices


def traced(text: str, shadow: str) -> Traced:
    result = Traced(text)
    result._shadow = shadow
    return result


def own(text: str) -> Traced:
    """Text that the template wrote."""
    return traced(text, text)


def as_traced(text: str) -> Traced:
    return text if type(text) is Traced else traced(text, BLANK * len(text))


def shadow_of(text: str) -> str:
    return text._shadow if type(text) is Traced else BLANK * len(text)


def concat(parts: Iterable[str]) -> str:
    parts = list(parts)
    shadows = [part._shadow if type(part) is Traced else BLANK * len(part) for part in parts]
    return traced("".join(parts), "".join(shadows))
