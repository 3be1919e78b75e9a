"""What the pipeline hands to a model.

A model is an `@entry` function `(tables, misses: Misses) -> int`. It gets the words that the word table could
not answer, many at a time so that their memory waits can overlap. Its answer for a word must depend on that
word's bytes alone, because the table will repeat it.

A model whose answer can depend on a word's place adds a *reviser*, `(tables, block: Block) -> int`. It sees
every word in order once the table has answered, and may rewrite `block.ids` and `block.id_ends`.
"""

from tokpin_core.kernels.memory import I32, U8, U32, Struct


class Misses(Struct):
    """Word k is `text[bounds[k]:bounds[k + 1]]`: whole characters, its word prefix included, never empty.

    The model writes its IDs from `ids[bounds[k]]` on, at most one for each byte, and their number to `sizes[k]`.
    `text` is padded. `ids` is too, but past a word's last byte lie the next word's IDs.
    """

    text: U8
    bounds: I32
    ids: U32
    sizes: I32
    count: int = 0


class Block(Struct):
    """Word k is `text[starts[k]:ends[k]]`, without its word prefix, and has `ids[id_ends[k]:id_ends[k + 1]]`.

    A marker is a word of its own: an added token has its ID, and END has none.
    """

    text: U8
    starts: I32
    ends: I32
    ids: U32
    id_ends: I32
    count: int = 0
    offset: int = 0
    """The stream offset of `text[0]`."""
    state: int = 0
    """The reviser's memory from block to block. Zero at first, and to be zero again after each END."""
    options: int = 0
    """The caller's flags for the sink. The three fields below are the sink's to count in."""
    text_ids: int = 0
    """IDs so far in the current text."""
    ids_out: int = 0
    texts_out: int = 0
    """IDs and texts since the pipeline was last entered."""
