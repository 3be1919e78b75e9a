"""The best places to cut text. A space goes with the word after it, as it does in most tokenizers."""

import re
import unicodedata

_CLOSER = "[\"'”’»)\\]」』）】》*_]"
_CLAUSE_MARKS = "，、；：\u200b"
_SPACE = r"[^\S\r\n\u00a0\u202f]"

_PARAGRAPH = r"\n[^\S\n]{0,200}\n"
_SENTENCE = (
    rf"[.!?…]{_CLOSER}{{0,4}}(?:\r?\n|(?={_SPACE}))"
    rf"|[。！？｡।॥؟۔։።។။\u2029]{_CLOSER}{{0,4}}(?:\r?\n|(?!{_CLOSER}|[\r\n]))"
)
_WORD = rf"\S(?={_SPACE})|[{_CLAUSE_MARKS}]"

# The greedy start makes a match the last such place, and the end keeps one more character in sight.
_LAST = [re.compile(f"(?s).*(?:{boundary})(?=.)") for boundary in (_PARAGRAPH, _SENTENCE, r"\n", _WORD)]
_FIRST = re.compile(rf"\n|{_SENTENCE}|{_WORD}")
_VISIBLE = re.compile(r"\S")


def last_boundary(text: str, after: int, limit: int) -> int:
    """The end of the last paragraph, or else sentence, line, word or character, past `after` and up to `limit`."""
    if limit == len(text):
        return limit
    if visible := _VISIBLE.search(text, after, limit):  # a chunk of nothing but white space is a last resort
        for boundary in _LAST:
            if found := boundary.match(text, visible.start(), limit + 1):
                return found.end()
    return next((end for end in range(limit, max(after, limit - 32), -1) if not _is_attached(text, end)), limit)


def first_boundary(text: str, start: int, end: int) -> int:
    """The first place from `start` on where a word begins, or `start` if there is none before `end`."""
    found = _FIRST.search(text, max(start - 1, 0), end)
    return found.end() if found and found.end() < end else start


def _is_attached(text: str, position: int) -> bool:
    pair = text[position - 1 : position + 1]
    return (
        unicodedata.category(pair[1]).startswith("M")
        or pair == "\r\n"
        or "\u200d" in pair
        or "\udc00" <= pair[1] < "\ue000"
    )
