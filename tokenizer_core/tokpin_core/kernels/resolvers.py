"""Resolvers for `rewrite` that look up strings: by the longest match, or by grapheme as tokenizers does.

String number n is replaced by `pool[n:]` up to the next byte 0xFF, which UTF-8 never has.
"""

from tokpin_core.kernels.characters import substitute
from tokpin_core.kernels.clusters import Clusters, cluster_end
from tokpin_core.kernels.jit import entry, kernel
from tokpin_core.kernels.literals import NONE, UNDECIDED, Literals, longest_match, shortest_match
from tokpin_core.kernels.memory import U8, Struct
from tokpin_core.kernels.rewrite import CharacterTable, replace_characters
from tokpin_core.kernels.text import Text, character_size, keep, room

TERMINATOR = 0xFF
_LONGEST_WHOLE_GRAPHEME = 5


class Dictionary(Struct):
    keys: Literals
    pool: U8


class LongestMatch(Struct):
    protected: Literals
    """Tried first, and left as they are."""
    dictionary: Dictionary


class ByGrapheme(Struct):
    graphemes: Clusters
    dictionary: Dictionary
    singles: CharacterTable
    """The dictionary's rules for one character, with none marked JOINS."""


@kernel
def _write(dictionary: Dictionary, found: int, source: Text, start: int, end: int, target: Text) -> bool:
    """Appends the replacement numbered `found`, or with NONE the text itself, if there is room."""
    if found != NONE:
        stop = found
        while dictionary.pool[stop] != TERMINATOR:
            stop += 1
        return substitute(source, start, end, target, dictionary.pool[found:stop])
    if end - start > room(target):
        return False
    keep(source, start, end, target)
    return True


@entry
def resolve_longest(rules: LongestMatch, source: Text, start: int, target: Text) -> int:
    data, found = source.data, NONE
    protected, end = longest_match(rules.protected, data, start, source.size)
    if protected == NONE:
        found, end = longest_match(rules.dictionary.keys, data, start, source.size)
        end = max(end, start + character_size(data[start]))
    if protected == UNDECIDED or found == UNDECIDED:
        return start
    return end if _write(rules.dictionary, found, source, start, end, target) else start


@entry
def resolve_grapheme(rules: ByGrapheme, source: Text, start: int, target: Text) -> int:
    """A short grapheme is replaced whole by the rule for its shortest prefix. Any other goes by character."""
    data, dictionary = source.data, rules.dictionary
    end = cluster_end(rules.graphemes, source, start)
    if end - start <= _LONGEST_WHOLE_GRAPHEME:
        found = shortest_match(dictionary.keys, data, start, end)
        if found != NONE:
            return end if _write(dictionary, found, source, start, end, target) else start
    size, edit_count = target.size, target.edit_count
    if replace_characters(rules.singles, source, start, end, target) == end:
        return end
    target.size, target.edit_count = size, edit_count
    return start
