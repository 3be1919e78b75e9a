"""The stage that replaces the matches of a pattern. The splitter finds them, as the pieces that it would drop.

`source.state` is the splitter's state, XORed with its first so that a text starts at zero.
"""

from tokpin_core.kernels.characters import fitting_end, keep_padded, substitute
from tokpin_core.kernels.jit import entry
from tokpin_core.kernels.memory import U8, Struct
from tokpin_core.kernels.split import MARGIN, Splitter, is_dropped, split
from tokpin_core.kernels.text import MARKER_LEAD, MARKER_SIZE, Text


class Replacer(Struct):
    splitter: Splitter
    new: U8


@entry
def replace_matches(replacer: Replacer, source: Text, target: Text) -> int:
    if source.size == 0:
        return 0
    splitter, position = replacer.splitter, 0
    splitter.state = source.state ^ splitter.tables.start
    count = split(splitter, source.data, source.size)
    # The text after the last cut need not wait for the next match, if it is certain not to be part of one.
    settled = splitter.settled
    splitter.cuts[count + 1] = settled
    count += splitter.cuts[count] < settled and not is_dropped(splitter, splitter.cuts[count])
    for piece in range(count):
        end = splitter.cuts[piece + 1]
        if not is_dropped(splitter, position):
            position = keep_padded(source, position, fitting_end(source, position, end, target), target)
        elif substitute(source, position, end, target, replacer.new):
            position = end
        if position < end:
            break
    if position >= MARKER_SIZE and source.data[position - MARKER_SIZE] >= MARKER_LEAD:
        source.state = 0
    elif position:
        source.state = splitter.places[MARGIN + position - 1] ^ splitter.tables.start
    return position
