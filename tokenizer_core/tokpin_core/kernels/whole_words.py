"""Finds the tokens that a word may be as a whole, though merging cannot reach them."""

from tokpin_core.kernels.hashing import hash_bytes, same_bytes, slot_of
from tokpin_core.kernels.jit import entry, inline
from tokpin_core.kernels.memory import I32, U8, Struct

ABSENT = -1


class WholeWords(Struct):
    """Word k is `text[bounds[k]:bounds[k + 1]]` and has `ids[k]`. `slots` is an open hash table of such k."""

    text: U8
    bounds: I32
    ids: I32
    slots: I32
    slot_bits: int


@inline
def find_whole_word(words: WholeWords, text: U8, start: int, end: int) -> int:
    word = words.slots[_find_slot(words, text, start, end)] if len(words.ids) else ABSENT
    return ABSENT if word == ABSENT else words.ids[word]


@inline
def _find_slot(words: WholeWords, text: U8, start: int, end: int) -> int:
    slot = slot_of(hash_bytes(text, start, end), words.slot_bits)
    while words.slots[slot] != ABSENT:
        word = words.slots[slot]
        at = words.bounds[word]
        if words.bounds[word + 1] - at == end - start and same_bytes(words.text, at, text, start, end - start):
            break
        slot = (slot + 1) & (len(words.slots) - 1)
    return slot


@entry
def index_whole_words(words: WholeWords) -> None:
    for word in range(len(words.ids)):
        words.slots[_find_slot(words, words.text, words.bounds[word], words.bounds[word + 1])] = word
