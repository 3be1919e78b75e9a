"""Texts for tests: hard inputs, prose in many scripts, real documents, generated text and every code point."""

import functools
import json
import sysconfig
from pathlib import Path

from hypothesis import strategies as st

_DATA = Path(__file__).parent / "data"
_CASES = [json.loads(line) for line in (_DATA / "hard-inputs.jsonl").read_text(encoding="utf-8").splitlines()]

HARD = {case["id"]: case["text"] for case in _CASES if "text" in case}
"""Short inputs of kinds that have broken other tokenizers. Two hold a lone surrogate."""

HARD_LONG = {case["id"]: case["repeat"][0] * case["repeat"][1] for case in _CASES if "repeat" in case}
"""The long ones: runs of up to 1.1 MB."""

SAMPLES = {
    "english": "The ferry didn't leave until 6:45, so we'd had tea. \"It's $3.50,\" she said -- I'VE paid more.\n",
    "german": "Die Straßenbahnhaltestelle liegt 250 m südlich; Änderungen gelten ab dem 1. März („ohne Gewähr“).\n",
    "spanish": "¿Cuándo llega el próximo tren? ¡Mañana! El niño compró 1.234,56 € en piñas y azúcar.\n",
    "french": "L’été dernier, nous sommes allés à Besançon\u00a0: «\u202fquel cœur\u202f!\u202f» s'écria-t-elle.\n",
    "turkish": "İstanbul'da ılık bir sabah; IŞIK değişti, öğrenciler köprüden geçiyor.\n",
    "vietnamese": "Sáng nay trời mưa rất to, nhiều người phải đợi xe buýt ở trước cổng trường.\n",
    "russian": "Поезд отправляется в 18:30 с третьего пути. Её чемодан — самый тяжёлый в вагоне №7.\n",
    "greek": "Ο δρόμος προς το λιμάνι είναι κλειστός. ΟΔΟΣ ΑΘΗΝΑΣ, αριθμός 12· πού πάμε;\n",
    "arabic": "وصلَ القطارُ إلى المحطة في الساعة ٨:٣٠ صباحًا، وكان الجوّ باردًا. هل معك تذكرة؟\n",
    "hebrew": "הרכבת יוצאת בשעה 7:15 מרציף ב׳. שָׁלוֹם, איפה קונים כרטיס?\n",
    "hindi": "आज सुबह बहुत तेज़ बारिश हुई, इसलिए विद्यार्थी १० बजे स्कूल पहुँचे।\n",
    "tamil": "இன்று காலை மழை பெய்தது. நாங்கள் பேருந்தில் பள்ளிக்குச் சென்றோம்.\n",
    "thai": "วันนี้ฝนตกหนักมากทำให้รถติดทั้งเมือง เราจึงไปถึงที่ทำงานตอน ๑๐ โมง\n",
    "chinese": "今天早上下了一场大雨，我们等了２０分钟才坐上公交车。“请问，图书馆怎么走？”他问道。\n",
    "japanese": "今朝は雨が強かったので、駅までタクシーで行きました。「ｺｰﾋｰを１杯ください」と頼んだ。\n",
    "korean": "오늘 아침에는 비가 많이 와서 버스를 20분이나 기다렸습니다. 도서관은 어디에 있나요?\n",
    "amharic": "ዛሬ ጠዋት ዝናብ ዘነበ። ወደ ትምህርት ቤት በአውቶቡስ ሄድን።\n",
    "emoji": "Done ✅ 👩🏽‍🔬 👨‍👩‍👧 🇳🇿 1️⃣ ❤️ (╯°□°)╯ ∀x∈ℝ: x² ≥ 0, ½ + ¼ 𝔘𝔫𝔦 ﬁn™\n",
    "code": "def mean(xs):\r\n\tif not xs:  # empty\r\n\t\treturn None\r\n\treturn sum(xs) / len(xs)\n\n"
    '<a href="/a/b?q=1&r=%20">x</a>\n    {"userId": 10203040, "path": "C:\\\\tmp", "ok": true}   \n',
}
"""A line or two in each script, written for these tests."""

MIXED = "".join(SAMPLES.values())


@functools.cache
def document(size=1_000_000):
    """At least `size` characters of real text that every machine has: Python's manual and library.

    `SAMPLES` are spread through it. The text differs between Python versions, so fix no IDs of it.
    """
    library = Path(sysconfig.get_path("stdlib"))
    files = [library / "pydoc_data/topics.py", *sorted(library.glob("*.py"))]
    samples = list(SAMPLES.values())
    parts, length = [], 0
    for number, file in enumerate(files):
        parts += [file.read_text(encoding="utf-8")[: size // 4], samples[number % len(samples)]]
        length += len(parts[-2])
        if length >= size:
            return MIXED + "".join(parts)
    raise ValueError(f"the standard library holds under {size} characters")


def every_code_point(step=1, block=2048):
    """Texts that put each code point (or each `step`th) after and before letters, digits, spaces and itself."""
    characters = [chr(code) for code in range(0, 0x110000, step) if not 0xD800 <= code <= 0xDFFF]
    for start in range(0, len(characters), block):
        yield "".join(map(_in_context, characters[start : start + block]))


def _in_context(c):
    # Planes 4 to 13 are empty and 15 and 16 private: one class, which needs less context.
    return f"a{c}B {c}{c}1{c}'s\n" if ord(c) >> 16 in (0, 1, 2, 3, 14) else f"a{c} "


_FRAGMENTS = (
    *(" ", " ", "  ", "\n", "\r\n", "\t", "\u00a0", "\u3000", "\u2028", "\x00", "\x1c", "\u200d", "\ufeff", "\ufffd"),
    *("the", "The", "THE", "ing", "a", "Z", "hmmm", "'s", "'LL", "'ſ", "’", "İ", "Σ", "ß", "ǅ", "ʰ", "ﬁ"),
    *("1", "23", "4567", "²", "٣", ".", ",", "!?", "/", "-", "_", "##", "$", "<", ">", "▁", "Ġ", "</w>", "<0x41>"),
    *("e\u0301", "\u0301", "\u0323", "é", "ệ", "\u1112", "\u1161", "\u11ab", "한", "猫", "の", "ｶﾞ", "я", "ั", "🦦"),
)


def generated(extra=(), max_size=30):
    """A hypothesis strategy: fragments that splitters and normalizers treat specially, `extra` ones, any character."""
    fragment = st.sampled_from((*_FRAGMENTS, *extra))
    return st.lists(st.one_of(fragment, fragment, st.characters(codec="utf-8")), max_size=max_size).map("".join)
