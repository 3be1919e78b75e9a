"""The stage that turns added tokens into markers, leftmost and longest first.

A match that is passed over (a control token in plain text, or a `single_word` token inside a word) still hides any
token that starts within it, as in tokenizers. Stripping trims the text between matches and never changes them.

`source.state` holds the two flags below, and above them the length of the white space that was held back for a
token that strips to its left. That part is not searched again.
"""

from tokpin_core.kernels.characters import drop, is_in, keep_padded, rank, skip_back, skip_forward
from tokpin_core.kernels.jit import entry, kernel
from tokpin_core.kernels.literals import NONE, UNDECIDED, Literals, longest_match
from tokpin_core.kernels.memory import I32, I64, U8, Struct
from tokpin_core.kernels.sieve import next_sifted
from tokpin_core.kernels.text import MARKER_SIZE, Text, character_start, log_edit, room, write_marker

LSTRIP, RSTRIP, SINGLE_WORD, CONTROL = 1, 2, 4, 8

_AFTER_WORD, _STRIPPING = 1, 2
_FLAG_BITS = 2


class AddedTokens(Struct):
    literals: Literals
    sieve: U8
    ids: I32
    flags: U8
    spaces: U8
    """What tokens strip. Empty if none does."""
    held_spaces: U8
    """`spaces` if some token strips to its left, and otherwise empty."""
    word_characters: U8
    """Empty if no token is `single_word`."""


class Matcher(Struct):
    tokens: AddedTokens
    controls: I64
    """The sorted stream offsets at which a token flagged CONTROL may start."""
    lead_in: int
    """How many bytes before that offset it may start too: a normalizer may have given its content a prefix."""


@kernel
def _follows_word(tokens: AddedTokens, source: Text, position: int) -> bool:
    if position == 0:
        return source.state & _AFTER_WORD != 0
    return is_in(tokens.word_characters, source.data, character_start(source.data, position - 1))


@kernel
def _passed_over(matcher: Matcher, source: Text, flags: int, start: int, end: int) -> int:
    """Where the search goes on if this match does not count, or `start` if it does."""
    if flags & CONTROL:
        index = rank(matcher.controls, source.offset + start)
        allowed = matcher.controls[index] - source.offset if index < len(matcher.controls) else end
        if allowed > start + matcher.lead_in or allowed >= end:
            return min(allowed, end)  # a user's text must not hide the template's token
    tokens = matcher.tokens
    if flags & SINGLE_WORD and (
        _follows_word(tokens, source, start) or is_in(tokens.word_characters, source.data, end)
    ):
        return end
    return start


@entry
def match_added_tokens(matcher: Matcher, source: Text, target: Text) -> int:
    tokens, data, size = matcher.tokens, source.data, source.size
    position = blank = source.state >> _FLAG_BITS
    stripping = source.state & _STRIPPING
    done = 0
    while True:
        limit = min(size, done + room(target) - MARKER_SIZE)
        if limit <= position:
            break
        # The last byte has no second byte for the sieve to look at, so it always passes.
        position = next_sifted(tokens.sieve, data, position, limit - 1)
        found, end = longest_match(tokens.literals, data, position, size)
        if found == NONE:
            position += 1
            continue
        if found == UNDECIDED or (tokens.flags[found] & SINGLE_WORD and end == size):
            break
        flags = tokens.flags[found]
        resume = _passed_over(matcher, source, flags, position, end) if flags & (CONTROL | SINGLE_WORD) else position
        if resume > limit:
            break
        if resume > position:
            position = resume
            continue
        if stripping:
            done = drop(source, done, skip_forward(tokens.spaces, data, done, position), target)
        start = skip_back(tokens.spaces, data, done, position, blank) if flags & LSTRIP else position
        keep_padded(source, done, start, target)
        write_marker(target.data, target.size, tokens.ids[found])
        log_edit(source, start, end, target, target.size, target.size + MARKER_SIZE)
        target.size += MARKER_SIZE
        done = position = end
        stripping = _STRIPPING if flags & RSTRIP else 0

    if position < size:
        position = character_start(data, position)
    if stripping:
        done = drop(source, done, skip_forward(tokens.spaces, data, done, position), target)
        stripping = _STRIPPING if done == position else 0
    taken = skip_back(tokens.held_spaces, data, done, position, blank)
    keep_padded(source, done, taken, target)
    source.state = (position - taken) << _FLAG_BITS | stripping | _AFTER_WORD * _follows_word(tokens, source, taken)
    return taken
