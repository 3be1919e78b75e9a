"""What an image costs, by OpenAI's two rules. Neither scales an image up, and no URL is ever fetched."""

import base64
import io
import math
from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta, Struct

from tokpin_core.errors import InvalidChatError

Size = tuple[int, int]
Detail = Literal["auto", "low", "high", "original"]
Pixels = Annotated[int, Meta(gt=0, lt=1 << 32)]

TILE, PATCH = 512, 32
LONG_SIDE, SHORT_SIDE = 2048, 768

HEADER_CHARACTERS = 1 << 16
"""The start of a data URL, which holds the size unless a JPEG has large metadata."""


class Image(Struct):
    url: str = ""
    detail: Detail | None = None
    width: Pixels | None = None
    height: Pixels | None = None


@dataclass(frozen=True)
class Tiles:
    """A base price, and one for each 512-pixel square unless the detail is low."""

    base: int
    tile: int

    def cost(self, size: Size | None, detail: Detail) -> int:
        if detail == "low":
            return self.base
        size = _shrink(size, max(size), LONG_SIDE) if size else (LONG_SIDE, SHORT_SIDE)
        return self.base + self.tile * _squares(_shrink(size, min(size), SHORT_SIDE), TILE)


@dataclass(frozen=True)
class Patches:
    """A price for each 32-pixel square, once the image is shrunk to a budget of them."""

    percent: int
    """Tokens for 100 patches."""
    budget: int = 1536
    long_side: int = LONG_SIDE
    original: "Patches | None" = None
    """The larger budget that some models allow when the detail is "original" or left to them."""

    def cost(self, size: Size | None, detail: Detail) -> int:
        if self.original and detail in ("auto", "original"):
            return self.original.cost(size, detail)
        patches = self._patches(_shrink(size, max(size), self.long_side)) if size else self.budget
        return math.ceil(patches * self.percent / 100)

    def _patches(self, size: Size) -> int:
        if (patches := _squares(size, PATCH)) <= self.budget:
            return patches
        # Shrink to the budget's area, then further until one side is a whole number of patches.
        width, height = size
        across, down = math.isqrt(self.budget * width // height), math.isqrt(self.budget * height // width)
        return min(across * math.ceil(across * height / width), down * math.ceil(down * width / height))


def size_of(image: Image, where: str) -> Size | None:
    """The size that is given or that a data URL's header holds. None for any other URL."""
    if image.width and image.height:
        return image.width, image.height
    if image.width or image.height or not image.url:
        raise InvalidChatError(f'{where} needs a "url", or both a "width" and a "height".')
    if image.url[:5].lower() != "data:":
        return None
    start = image.url.find(",") + 1
    size = _header_size(image.url[start : start + HEADER_CHARACTERS]) or _header_size(image.url[start:])
    if not size:
        raise InvalidChatError(
            f"{where} has a data URL that is not a PNG, JPEG, GIF or WebP image in base64. "
            'Mend it, or give its "width" and "height".'
        )
    return size


def _header_size(encoded: str) -> Size | None:
    try:
        data = base64.b64decode(encoded + "==")
    except ValueError:
        return None
    # The library reads other formats too, which OpenAI refuses, and SVG would go to an XML parser.
    if not data.startswith((b"\x89PNG", b"\xff\xd8", b"GIF8", b"RIFF")):
        return None
    import imagesize  # type: ignore[import-untyped]  # Here, since it loads urllib and most requests have no image.

    width, height = imagesize.get(io.BytesIO(data))
    return (width, height) if width > 0 and height > 0 else None


def _shrink(size: Size, side: int, most: int) -> Size:
    if side <= most:
        return size
    return max(1, round(size[0] * most / side)), max(1, round(size[1] * most / side))


def _squares(size: Size, side: int) -> int:
    return math.ceil(size[0] / side) * math.ceil(size[1] / side)
