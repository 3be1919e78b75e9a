"""Reads a pattern in tiktoken's dialect into a tree. Character sets are ints, as in `unicode.classes`."""

import re
import string
from dataclasses import dataclass
from typing import NoReturn

from tokpin_core import limits
from tokpin_core.errors import InvalidArgumentError, LimitExceededError, UnsupportedError
from tokpin_core.pattern.work import Work
from tokpin_core.unicode.classes import ANY, CODE_POINTS, between, has_property, with_property, word_characters


@dataclass(frozen=True)
class Character:
    among: int


@dataclass(frozen=True)
class Sequence:
    items: tuple["Node", ...]


@dataclass(frozen=True)
class Choice:
    options: tuple["Node", ...]


@dataclass(frozen=True)
class Repeat:
    item: "Node"
    least: int
    most: int | None
    lazy: bool


@dataclass(frozen=True)
class Atomic:
    item: "Node"


@dataclass(frozen=True)
class Ahead:
    item: "Node"
    negated: bool


@dataclass(frozen=True)
class Behind:
    among: int
    negated: bool


Node = Character | Sequence | Choice | Repeat | Atomic | Ahead | Behind


@dataclass(frozen=True)
class Quirk:
    """A place that another dialect reads differently: an anchor, a word class, or a counted repeat."""

    kind: str
    start: int
    end: int


_REPEAT = re.compile(r"(?:([*+?])|\{([0-9]{1,9})(,([0-9]{0,9}))?\})([?+]?)")
_HEX = re.compile(r"[xuU]\{([0-9a-fA-F]{1,6})\}|x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})")
_PROPERTY = re.compile(r"([pP])(?:\{(\w+)\}|([A-Z]))")
_GROUP = re.compile(r"\?(:|i:|-i:|>|=|!|<=|<!|P?<[A-Za-z_]\w*>)")
_CONTROLS = {"t": 9, "n": 10, "v": 11, "f": 12, "r": 13, "a": 7}
_NOT_LINE_FEED = ANY ^ between(10, 10)
_FOLDS = [
    {letter, letter.upper()} | set({"s": "\u017f", "k": "\u212a"}.get(letter, "")) for letter in string.ascii_lowercase
]


class Parser:
    def __init__(self, pattern: str, work: Work) -> None:
        if len(pattern) > limits.MAX_PATTERN_CHARACTERS:
            raise LimitExceededError(f"a pattern may have at most {limits.MAX_PATTERN_CHARACTERS:,} characters")
        self._pattern, self._at, self._depth = pattern, 0, 0
        self._work = work
        self._ignore_case = self._take("(?i)")
        self.quirks: list[Quirk] = []
        self.tree = self._choice()
        if self._at < len(pattern):
            self._fail("an unmatched ')'")

    def _choice(self) -> Node:
        options = [self._sequence()]
        while self._take("|"):
            options.append(self._sequence())
        return options[0] if len(options) == 1 else Choice(tuple(options))

    def _sequence(self) -> Node:
        items = []
        while self._at < len(self._pattern) and not self._sees("|", ")"):
            items.append(self._repeat())
        return items[0] if len(items) == 1 else Sequence(tuple(items))

    def _repeat(self) -> Node:
        start = self._at
        item = self._atom()
        if not (found := self._match(_REPEAT)):
            return item
        sign, least, comma, most, mode = found.groups()
        if sign:
            low, high = {"*": (0, None), "+": (1, None), "?": (0, 1)}[sign]
        else:
            low, high = int(least), int(most) if most else None if comma else int(least)
            if high is not None and high < low:
                self._fail("a repeat whose bounds are reversed")
            if mode == "+" or (mode and not comma):
                self.quirks.append(Quirk("{}" + mode, start, self._at))
        repeat = Repeat(item, low, high, lazy=mode == "?")
        return Atomic(repeat) if mode == "+" else repeat

    def _atom(self) -> Node:
        if self._sees("*", "+", "?", "{"):
            self._fail("a repeat that is malformed or follows nothing")
        if self._take("("):
            return self._group()
        if self._take("."):
            return Character(_NOT_LINE_FEED)
        for anchor in ("^", "$", r"\A", r"\z", r"\b", r"\B"):
            if self._take(anchor):
                self.quirks.append(Quirk(anchor, self._at - len(anchor), self._at))
                return _anchor(anchor)
        among = self._set(in_brackets=False)
        self._work.spend_on_set(among, kept=True)
        return Character(among)

    def _group(self) -> Node:
        kind = found[1] if (found := self._match(_GROUP)) else ":"
        if self._sees("?") and not found:
            self._refuse(f"the group or flag '({self._pattern[self._at : self._at + 2]}'")
        outer = self._ignore_case
        self._ignore_case = {"i:": True, "-i:": False}.get(kind, outer)
        self._enter()
        item = self._choice()
        self._leave(")")
        self._ignore_case = outer
        if kind in ("<=", "<!"):
            if not isinstance(item, Character):
                self._refuse("a lookbehind of more than one character")
            return Behind(item.among, negated=kind == "<!")
        if kind in ("=", "!"):
            return Ahead(item, negated=kind == "!")
        return Atomic(item) if kind == ">" else item

    def _set(self, in_brackets: bool) -> int:
        """One character, range, class escape or bracketed class."""
        if self._take("["):
            return self._brackets()
        if self._sees("\\") and (named := self._named_set(in_brackets)) is not None:
            return named
        first = last = self._code_point()
        if in_brackets and self._sees("-") and not self._sees("-]", "--"):
            self._at += 1
            if (last := self._code_point()) < first:
                self._fail("a range whose ends are reversed")
        return self._fold(between(first, last))

    def _brackets(self) -> int:
        if re.match(r":\^?[a-z]+:\]", self._pattern[self._at : self._at + 12]):
            self._refuse("a POSIX class")
        self._enter()
        negated, common = self._take("^"), ANY
        union = self._set(in_brackets=True)
        while self._at < len(self._pattern) and not self._sees("]"):
            if self._sees("--", "~~"):
                self._refuse("a set difference")
            if self._take("&&"):
                common, union = common & union, 0
            union |= self._set(in_brackets=True)
            self._work.spend_on_set(union, kept=False)
        self._leave("]")
        return (common & union) ^ (ANY if negated else 0)

    def _named_set(self, in_brackets: bool) -> int | None:
        start, letter = self._at, self._pattern[self._at + 1 : self._at + 2]
        if found := _PROPERTY.match(self._pattern, start + 1):
            self._at = found.end()
            if not has_property(name := found[2] or found[3]):
                self._refuse(f"the Unicode property '{name}'")
            characters = self._fold(with_property(name))
        elif letter in ("w", "W"):
            self._at += 2
            self.quirks.append(Quirk(f"[\\{letter}]" if in_brackets else f"\\{letter}", start, self._at))
            characters = word_characters()
        elif letter in ("d", "D", "s", "S"):
            self._at += 2
            characters = with_property("Nd" if letter in "dD" else "White_Space")
        else:
            return None
        return characters ^ (ANY if letter.isupper() else 0)

    def _code_point(self) -> int:
        escaped = self._take("\\")
        if escaped and (found := self._match(_HEX)):
            if (point := int(found[1] or found[2] or found[3], 16)) >= CODE_POINTS:
                self._fail("a code point past U+10FFFF")
            return point
        if self._at == len(self._pattern):
            self._fail("an unfinished escape or class")
        character = self._pattern[self._at]
        self._at += 1
        if not (escaped and character.isascii() and character.isalnum()):
            return ord(character)
        if character not in _CONTROLS:
            self._refuse("a backreference" if character.isdigit() else f"the escape '\\{character}'")
        return _CONTROLS[character]

    def _fold(self, characters: int) -> int:
        if not self._ignore_case:
            return characters
        if (characters & (with_property("Lu") | with_property("Ll") | with_property("Lt"))) >> 128:
            self._refuse("ignoring the case of letters outside ASCII")
        for cases in _FOLDS:
            if characters & (together := sum(1 << ord(case) for case in cases)):
                characters |= together
        return characters

    def _sees(self, *texts: str) -> bool:
        return self._pattern.startswith(texts, self._at)

    def _take(self, text: str) -> bool:
        if seen := self._sees(text):
            self._at += len(text)
        return seen

    def _match(self, syntax: re.Pattern[str]) -> re.Match[str] | None:
        if found := syntax.match(self._pattern, self._at):
            self._at = found.end()
        return found

    def _enter(self) -> None:
        self._depth += 1
        if self._depth > limits.MAX_PATTERN_NESTING:
            raise LimitExceededError(f"a pattern may nest at most {limits.MAX_PATTERN_NESTING} deep")

    def _leave(self, closer: str) -> None:
        if not self._take(closer):
            self._fail(f"a missing '{closer}'")
        self._depth -= 1

    def _fail(self, problem: str) -> NoReturn:
        raise InvalidArgumentError(f"the pattern has {problem} at character {self._at}")

    def _refuse(self, feature: str) -> NoReturn:
        raise UnsupportedError(f"the pattern uses {feature} at character {self._at}, which tokpin does not support")


def _anchor(anchor: str) -> Node:
    if anchor in ("^", r"\A"):
        return Behind(ANY, negated=True)
    if anchor in ("$", r"\z"):
        return Ahead(Character(ANY), negated=True)
    word, boundary = word_characters(), anchor == r"\b"
    sides = [(Behind(word, outside), Ahead(Character(word), outside != boundary)) for outside in (False, True)]
    return Choice(tuple(map(Sequence, sides)))
