"""Scores as tokenizers reads them.

Its JSON parser rounds twice, so a quarter of T5's scores end up one unit in the last place from the nearest float.
Those units settle Unigram's ties, so they decide IDs.
"""

import math
from decimal import Decimal

_MAX_SIGNIFICAND = (1 << 64) - 1
_MAX_EXPONENT = 308


def parse_float(text: str) -> float:
    """The digits that fit in 64 bits, rounded to a float, then scaled by a rounded power of ten."""
    mantissa, _, exponent_text = text.lower().partition("e")
    whole, _, fraction = mantissa.removeprefix("-").partition(".")
    digits = (whole + fraction).lstrip("0") or "0"
    kept = digits[:20] if int(digits[:20]) <= _MAX_SIGNIFICAND else digits[:19]
    exponent = int(exponent_text or 0) - len(fraction) + len(digits) - len(kept)
    if abs(exponent) > _MAX_EXPONENT:
        return float(text)
    scale = float(10 ** abs(exponent))
    value = int(kept) * scale if exponent >= 0 else int(kept) / scale
    return -value if text.startswith("-") else value


def spell_float(value: float) -> str:
    """A JSON number that tokenizers reads as `value`, or as its neighbour for the rare float that it cannot reach."""
    if parse_float(shortest := repr(float(value))) == value:
        return shortest
    exact = Decimal(abs(value))
    for length in (19, 18, 17, 16, 20):
        exponent = exact.adjusted() + 1 - length
        nearest = float(exact.scaleb(-exponent))
        for significand in (nearest, math.nextafter(nearest, 0), math.nextafter(nearest, math.inf)):
            if parse_float(text := f"{'-' * (value < 0)}{int(significand)}e{exponent}") == value:
                return text
    return shortest
