"""Translates between tiktoken's dialect, which a `Spec` holds, and Oniguruma's, which tokenizer.json holds."""

import re

from tokpin_core.pattern.parser import Parser
from tokpin_core.pattern.work import Work

_NO_JOINERS = r"\w&&[^\x{200C}\x{200D}]"
_ONIGURUMA_WORD = (
    rf"[[{_NO_JOINERS}]\x{{B2}}\x{{B3}}\x{{B9}}\x{{BC}}-\x{{BE}}]"  # outside brackets it takes ² and ½ too
)
_TIKTOKEN_WORD = r"[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\x{200C}\x{200D}]"


def _word_quirks(alone: str, in_brackets: str) -> dict[str, str]:
    return {
        r"\w": alone,
        r"\W": f"[^{alone}]",
        r"[\w]": in_brackets,
        r"[\W]": f"[^{in_brackets}]",
        r"\b": f"(?:(?<={alone})(?!{alone})|(?<!{alone})(?={alone}))",
        r"\B": f"(?:(?<={alone})(?={alone})|(?<!{alone})(?!{alone}))",
    }


_FROM_ONIGURUMA = {"^": r"(?:^|(?<=\n)(?!$))", "$": r"(?![^\n])", **_word_quirks(_ONIGURUMA_WORD, f"[{_NO_JOINERS}]")}
_TO_ONIGURUMA = {"^": r"\A", "$": r"\z", **_word_quirks(_TIKTOKEN_WORD, _TIKTOKEN_WORD)}


def escape(text: str) -> str:
    """A pattern, in either dialect, that matches just this text."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


def from_oniguruma(pattern: str) -> str:
    # There, `X{1,3}+` repeats the counted repeat, and `X{2}?` makes it optional.
    return _translate(pattern, _FROM_ONIGURUMA, {"{}+": ("(?:", ")+"), "{}?": ("(?:", ")?")})


def to_oniguruma(pattern: str) -> str:
    return _translate(pattern, _TO_ONIGURUMA, {"{}+": ("(?>", ")"), "{}?": ("", "")})


def _translate(pattern: str, replacements: dict[str, str], wrappers: dict[str, tuple[str, str]]) -> str:
    parts = list(pattern)
    for quirk in Parser(pattern, Work()).quirks:  # inner ones come first
        if quirk.kind in replacements:
            parts[quirk.start : quirk.end] = [replacements[quirk.kind]] + [""] * (quirk.end - quirk.start - 1)
        elif quirk.kind in wrappers:
            opener, parts[quirk.end - 1] = wrappers[quirk.kind]
            parts[quirk.start] = opener + parts[quirk.start]
    return "".join(parts)
