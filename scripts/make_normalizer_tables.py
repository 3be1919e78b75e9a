"""Writes normalizers/tables.json by asking tokenizers 0.23 what it does with every code point.

That library mixes Unicode versions (9 for the normal forms, 8 for BERT's classes, 17 for case and graphemes), so no
one release of the Unicode data would do. The interpreter's data gives only combining classes and canonical pairs,
which never change once assigned, and each is kept only if the library knows it.
The output is part of what digests promise: other behaviour needs tables of its own.
"""

import json
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path

import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import NormalizerSpec
from tokenizers import normalizers

OUTPUT = Path(__file__).parent.parent / "tokenizer_core/tokpin_core/normalizers/tables.json"
EVERYTHING = [chr(point) for point in range(0x110000) if not 0xD800 <= point < 0xE000]
MARK, JOINER, VIRAMA = "\u0301", "\u200d", "\u094d"


def is_syllable(character: str) -> bool:
    """Hangul syllables decompose by a formula, so the tables leave them out."""
    return "가" <= character <= "힣"


def ranges(characters: Iterable[str]) -> list[list[int]]:
    """[first, last] of each run of code points."""
    runs: list[list[int]] = []
    for point in sorted(map(ord, characters)):
        if runs and runs[-1][1] == point - 1:
            runs[-1][1] = point
        else:
            runs.append([point, point])
    return runs


def changes(normalizer: normalizers.Normalizer) -> dict[str, str]:
    results = zip(EVERYTHING, map(normalizer.normalize_str, EVERYTHING), strict=True)
    return {old: new for old, new in results if new != old and not is_syllable(old)}


def bert(**switches: bool) -> normalizers.Normalizer:
    off = dict.fromkeys(["clean_text", "handle_chinese_chars", "strip_accents", "lowercase"], False)
    return normalizers.BertNormalizer(**off | switches)


def rule(found: dict[str, str]) -> dict[str, object]:
    dropped = ranges(old for old, new in found.items() if not new)
    padded = ranges(old for old, new in found.items() if new == f" {old} ")
    changed = {old: new for old, new in found.items() if new not in ("", f" {old} ")}
    return {"dropped": dropped, "padded": padded, "changed": changed}


def rules() -> dict[str, dict[str, str]]:
    found = {name: changes(getattr(normalizers, name)()) for name in ("NFD", "NFKD", "NFC", "NFKC")}
    accents = changes(bert(strip_accents=True))
    return found | {
        "lowercase": changes(normalizers.Lowercase()),
        "strip_accents": changes(normalizers.StripAccents()),
        "nmt": changes(normalizers.Nmt()),
        "bert_clean": changes(bert(clean_text=True)),
        "bert_chinese": changes(bert(handle_chinese_chars=True)),
        "bert_accents": {old: new for old, new in accents.items() if not new},
    }


def combining_classes() -> dict[str, int]:
    decompose = normalizers.NFD().normalize_str
    marks = [mark for mark in EVERYTHING if unicodedata.combining(mark) and decompose(mark) == mark]
    # The highest class moves past the lowest, unless what stands between them is no mark to the library.
    return {mark: unicodedata.combining(mark) for mark in marks if decompose(f"\u0345{mark}\u0334")[0] != "\u0345"}


def composites() -> dict[str, str]:
    compose = normalizers.NFC().normalize_str
    fields = {character: unicodedata.decomposition(character).split() for character in EVERYTHING}
    canonical = {whole: parts for whole, parts in fields.items() if len(parts) == 2 and parts[0][0] != "<"}
    pairs = {whole: "".join(chr(int(part, 16)) for part in parts) for whole, parts in canonical.items()}
    return {whole: pair for whole, pair in pairs.items() if compose(pair) == whole and not is_syllable(whole)}


def grapheme_probe() -> Callable[[str], bool]:
    """Tells whether a text's last character joins the grapheme before it.

    Precompiled replaces a short grapheme whole, so a mark after that character is lost only if it starts one.
    """
    witnesses = sentencepiece.SentencePieceNormalizer(norm_map=[(old, "!") for old in "a©क가\u0340\u1161\u11a8"])
    charsmap = NormalizerSpec.FromString(witnesses.serialized_normalizer_spec()).precompiled_charsmap
    normalize = normalizers.Precompiled(charsmap).normalize_str
    return lambda text: normalize(text + MARK).endswith(MARK) if text[0] != "a" else normalize(text) == "!"


def grapheme_class(character: str, joins: Callable[[str], bool]) -> str:
    if character == "a":  # the probe's own witness
        return "other"
    if joins("a" + character):
        if joins(f"ख{character}क"):
            return "linker"
        if joins(f"ख{VIRAMA}{character}क"):
            return "extend"
        return "non_joiner" if joins(f"®{character}{JOINER}©") else "spacing"
    if not joins(f"\n{character}\u0340"):
        return "control"
    endings = {
        "prepend": "a",
        "leading": "가",
        "vowel": "\u1161",
        "trailing": "\u11a8",
        "picture": JOINER + "©",
        "consonant": VIRAMA + "क",
    }
    name = next((name for name, ending in endings.items() if joins(f"\n{character}{ending}")), "other")
    return "other" if is_syllable(character) else name


def grapheme_classes() -> dict[str, list[list[int]]]:
    joins = grapheme_probe()
    classes: dict[str, list[str]] = {}
    for character in EVERYTHING:
        classes.setdefault(grapheme_class(character, joins), []).append(character)
    return {name: ranges(characters) for name, characters in sorted(classes.items()) if name != "other"}


if __name__ == "__main__":
    tables = {name: rule(found) for name, found in rules().items()}
    tables |= {"combining_classes": combining_classes(), "composites": composites(), "graphemes": grapheme_classes()}
    rows = [
        f'"{name}":{json.dumps(table, separators=(",", ":"), ensure_ascii=False)}' for name, table in tables.items()
    ]
    OUTPUT.write_text("{\n" + ",\n".join(rows) + "\n}\n", "utf-8")
