"""Writes unicode/classes.json: the Unicode 16 properties that a pattern may name.

Each property is read off the regular expressions of tokenizers 0.23, whose classes equal tiktoken's.
The output is part of what digests promise: a later Unicode version needs a file of its own.
"""

import json
from pathlib import Path

import numpy as np
from tokenizers import Regex, normalizers

CATEGORIES = "Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Zl Zp Cc Cf Co Cn"
SCRIPTS = (
    "Arabic Armenian Bengali Bopomofo Cyrillic Devanagari Ethiopic Georgian Greek Gujarati Gurmukhi Han Hangul "
    "Hebrew Hiragana Kannada Katakana Khmer Lao Latin Malayalam Myanmar Oriya Sinhala Tamil Telugu Thai Tibetan"
)
OUTPUT = Path(__file__).parent.parent / "tokenizer_core/tokpin_core/unicode/classes.json"
EVERYTHING = "".join(chr(point) for point in range(0x110000) if not 0xD800 <= point < 0xE000)


def run_lengths(name: str) -> list[int]:
    """The lengths of alternating runs of code points without and with the property, from U+0000."""
    members = normalizers.Replace(Regex(rf"\P{{{name}}}{{1,999}}"), "").normalize_str(EVERYTHING)
    flags = np.zeros(0x110001, np.int8)
    flags[[ord(character) for character in members]] = 1
    return np.diff(np.flatnonzero(np.diff(flags, prepend=0)), prepend=0).tolist()


if __name__ == "__main__":
    names = [*CATEGORIES.split(), *SCRIPTS.split(), "Alphabetic", "White_Space"]
    rows = [f'"{name}":{json.dumps(run_lengths(name), separators=(",", ":"))}' for name in names]
    OUTPUT.write_text("{\n" + ",\n".join(rows) + "\n}\n")
