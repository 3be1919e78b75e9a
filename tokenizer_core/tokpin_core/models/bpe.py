"""Builds the tables of `kernels.bpe`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tokpin_core.errors import UnsupportedError
from tokpin_core.kernels.bpe import CELLS, LONG, BpeTables, Merger, encode_words
from tokpin_core.kernels.bpe_long import FAN, Chain
from tokpin_core.kernels.jit import Closure
from tokpin_core.kernels.memory import I32, I64, aligned
from tokpin_core.kernels.merge_table import MergeTable, add_merges
from tokpin_core.kernels.whole_words import ABSENT, WholeWords, index_whole_words
from tokpin_core.kernels.words import Misses
from tokpin_core.models import merge_tables
from tokpin_core.models.compiled import CompiledModel
from tokpin_core.models.joints import cuts_before_spaces, edge_pairs, inner_pairs, joints_between
from tokpin_core.models.packing import end_to_end
from tokpin_core.models.scripts import cuts_between_scripts
from tokpin_core.spec import Bpe, Spec

_UTF8_BYTES = np.r_[0:0xC0, 0xC2:0xF5]


def build(spec: Spec, vocabulary: Sequence[bytes]) -> CompiledModel:
    model = spec.model
    assert isinstance(model, Bpe)
    if model.end_of_word and (model.merges is None or model.byte_fallback):
        raise UnsupportedError("BPE with an end-of-word suffix needs a list of merges, and no byte fallback")
    lengths = np.fromiter(map(len, vocabulary), np.int64, len(vocabulary))
    symbols = _symbols(model, vocabulary, lengths, b"")
    last_symbols = _symbols(model, vocabulary, lengths, model.end_of_word.encode()) if model.end_of_word else symbols

    every_byte = model.alphabet == "bytes" and not model.end_of_word and ABSENT not in symbols

    def tables_with(merges: MergeTable, whole_words: Sequence[int] = ()) -> BpeTables:
        first = merge_tables.first_merges(merges)
        return BpeTables(
            merges=merges,
            first_merges=first,
            byte_merges=merge_tables.byte_merges(first, symbols) if every_byte else symbols[:0],
            whole_words=_whole_words(vocabulary, whole_words),
            symbols=symbols,
            last_symbols=last_symbols,
            byte_fallback=np.array(model.byte_fallback, np.int32),
            by_character=model.alphabet == "characters",
            unknown=ABSENT if model.unknown is None else model.unknown,
            fuse_unknown=model.fuse_unknown,
        )

    if model.merges is None:
        _check_alphabet(model, vocabulary, symbols)
        tables = tables_with(
            merge_tables.empty_table(len(vocabulary), merge_tables.outcomes_by_score(model.scores or ()))
        )
        reached = _derive_merges(tables, vocabulary, lengths)
    else:
        tables = tables_with(merge_tables.listed_merges(model.merges, vocabulary))
        reached = _encodes_to_itself(tables, vocabulary) if model.whole_words else lengths > 0
    whole = np.flatnonzero(~reached & (lengths > 0)).tolist() if model.whole_words else []
    tables = tables_with(tables.merges, whole)

    def solver(capacity: int) -> Closure:
        return encode_words.bind(_new_merger(tables, capacity))

    spells_any_text = model.alphabet == "bytes" and not model.end_of_word and ABSENT not in symbols[_UTF8_BYTES]
    longest = int(lengths.max(initial=1)) if model.byte_fallback or spells_any_text else 0
    if not _may_cut_words(spec, model, symbols):
        return CompiledModel(solver, longest_token=longest)
    whole_tokens = [vocabulary[token] for token in whole]
    lefts, rights, _ = merge_tables.contents(tables.merges)
    wide = np.array([b"\xe0" <= token < b"\xf0" for token in vocabulary])[rights]
    joined = [(vocabulary[left], vocabulary[right]) for left, right in np.column_stack([lefts, rights])[wide].tolist()]
    by_script = model.alphabet == "characters" and not whole
    return CompiledModel(
        solver,
        splits=(*cuts_before_spaces(vocabulary), *cuts_between_scripts(vocabulary)) if by_script else (),
        joints=joints_between([*joined, *inner_pairs(whole_tokens), *edge_pairs(whole_tokens)]),
        longest_token=longest,
    )


def _may_cut_words(spec: Spec, model: Bpe, symbols: I32) -> bool:
    """Whether the parts of a word give its IDs, given that no merge joins them."""
    if spec.word_prefix or model.end_of_word:
        return False
    if model.byte_fallback or (model.unknown is not None and not model.fuse_unknown):
        return True
    # A symbol that is dropped or fused changes what stands on the two sides of a cut.
    return model.alphabet == "bytes" and bool((symbols[np.r_[0x80:0xC0, 0xE0:0xF0]] != ABSENT).all())


def _symbols(model: Bpe, vocabulary: Sequence[bytes], lengths: I64, suffix: bytes) -> I32:
    units = {}
    for token in np.flatnonzero((lengths > len(suffix)) & (lengths <= len(suffix) + 4)).tolist():
        if vocabulary[token].endswith(suffix):
            unit = vocabulary[token].removesuffix(suffix)
            text = unit.decode("latin-1" if model.alphabet == "bytes" else "utf-8", "surrogateescape")
            if len(text) == 1:
                units[ord(text)] = token
    symbols = np.full(max(255, *units, 0) + 1, ABSENT, np.int32)
    symbols[list(units)] = list(units.values())
    return symbols


def _check_alphabet(model: Bpe, vocabulary: Sequence[bytes], symbols: I32) -> None:
    if model.alphabet == "bytes":
        used = np.flatnonzero(np.bincount(np.frombuffer(b"".join(vocabulary), np.uint8)))
    else:
        used = np.unique(np.frombuffer(b"".join(vocabulary).decode(errors="replace").encode("utf-32-le"), np.uint32))
    missing = np.setdiff1d(used, np.flatnonzero(symbols != ABSENT))
    if len(missing):
        raise UnsupportedError(
            f"BPE without a list of merges needs a token for each symbol in its tokens, and {missing[0]:#x} has none"
        )


def _derive_merges(tables: BpeTables, vocabulary: Sequence[bytes], lengths: I64) -> NDArray[np.bool_]:
    """Fills the table for a model in which any two tokens that spell a third merge.

    Merges inside a token do not depend on what surrounds it, so only one pair ever makes it: the last that is left
    when its own bytes are merged. That takes only shorter tokens, so tokens are done by length.
    Returns whether merging reaches each token.
    """
    order = np.argsort(lengths, kind="stable")
    reached = np.zeros(len(vocabulary), np.bool_)
    merger = _new_merger(tables, int(lengths.max(initial=0)))
    for tokens in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
        words = _as_words([vocabulary[token] for token in tokens.tolist()])
        encode_words(merger, words)
        reached[tokens] = words.sizes <= 2
        starts = words.bounds[:-1][words.sizes == 2]
        lefts, rights = words.ids[starts].astype(np.int64), words.ids[starts + 1].astype(np.int64)
        add_merges(tables.merges, lefts, rights, tokens[words.sizes == 2])
    return reached


def _encodes_to_itself(tables: BpeTables, vocabulary: Sequence[bytes]) -> NDArray[np.bool_]:
    words = _as_words(vocabulary)
    encode_words(_new_merger(tables, max(map(len, vocabulary), default=0)), words)
    return np.asarray((words.sizes == 1) & (words.ids[words.bounds[:-1]] == np.arange(len(vocabulary))))


def _as_words(tokens: Sequence[bytes]) -> Misses:
    text, bounds = end_to_end(tokens)
    ids, sizes = np.zeros(len(text), np.uint32), np.zeros(len(tokens), np.int32)
    return Misses(text=text, bounds=bounds, ids=ids, sizes=sizes, count=len(tokens))


def _whole_words(vocabulary: Sequence[bytes], ids: Sequence[int]) -> WholeWords:
    text, bounds = end_to_end([vocabulary[token] for token in ids])
    slot_bits = len(ids).bit_length() + 3  # sparse: nearly every search is for a word that is not there
    slots = np.full(1 << slot_bits, ABSENT, np.int32)
    words = WholeWords(text=text, bounds=bounds, ids=np.array(ids, np.int32), slots=slots, slot_bits=slot_bits)
    if ids:
        index_whole_words(words)
    return words


def _new_merger(tables: BpeTables, capacity: int) -> Merger:
    chain = Chain(
        tree=aligned(capacity + capacity // (FAN - 1) + 4 * FAN, np.int64, cleared=0),
        before=np.empty(capacity + 1, np.int32),
        after=np.empty(capacity, np.int32),
    )
    return Merger(
        tables=tables,
        chain=chain,
        misses=np.empty(CELLS, np.int32),
        starts=np.empty(CELLS, np.int32),
        alive=np.empty(CELLS, np.int64),
        active=np.empty(CELLS, np.int32),
        best=np.empty(CELLS, np.int32),
        offers=aligned(CELLS + LONG, np.uint32),
        merged=aligned(CELLS + LONG, np.int32),
        pairs=np.empty(CELLS, np.int64),
        cells=np.empty(CELLS, np.int32),
    )
