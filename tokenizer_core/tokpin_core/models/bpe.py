"""Builds the tables of `kernels.bpe`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tokpin_core.errors import InvalidSourceError, UnsupportedError
from tokpin_core.kernels import merge_table
from tokpin_core.kernels.bpe import ABSENT, GROUP, ROW, BpeTables, Merger, WholeWords, encode_words, index_whole_words
from tokpin_core.kernels.bpe_long import FAN, Chain
from tokpin_core.kernels.jit import Closure
from tokpin_core.kernels.memory import I32, I64, aligned
from tokpin_core.kernels.merge_table import MergeTable, add_merges
from tokpin_core.kernels.words import Misses
from tokpin_core.models.compiled import CompiledModel
from tokpin_core.models.joints import cuts_before_spaces, edge_pairs, inner_pairs, joints_between
from tokpin_core.models.packing import end_to_end
from tokpin_core.spec import Bpe, Spec

_FIRST_MERGES = 12_000


def build(spec: Spec, vocabulary: Sequence[bytes]) -> CompiledModel:
    model = spec.model
    assert isinstance(model, Bpe)
    if model.end_of_word and (model.merges is None or model.byte_fallback):
        raise UnsupportedError("BPE with an end-of-word suffix needs a list of merges, and no byte fallback")
    lengths = np.fromiter(map(len, vocabulary), np.int64, len(vocabulary))
    symbols = _symbols(model, vocabulary, lengths, b"")
    last_symbols = _symbols(model, vocabulary, lengths, model.end_of_word.encode()) if model.end_of_word else symbols

    def tables_with(merges: MergeTable, whole_words: Sequence[int] = ()) -> BpeTables:
        return BpeTables(
            merges=merges,
            first_merges=_first_merges(merges),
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
        tables = tables_with(_merge_table(len(vocabulary), _outcomes_by_score(model)))
        pairs, reached = _derive_merges(tables, vocabulary, lengths)
    else:
        merges, pairs = _listed_merges(model.merges, vocabulary)
        tables = tables_with(merges)
        reached = _encodes_to_itself(tables, vocabulary) if model.whole_words else lengths > 0
    whole = np.flatnonzero(~reached & (lengths > 0)).tolist() if model.whole_words else []
    tables = tables_with(tables.merges, whole)

    def solver(capacity: int) -> Closure:
        return encode_words.bind(_new_merger(tables, capacity))

    lossless = model.byte_fallback or (model.alphabet == "bytes" and ABSENT not in symbols)
    longest = int(lengths.max(initial=1)) if lossless else 0
    if not _may_cut_words(spec, model, symbols):
        return CompiledModel(solver, longest_token=longest)
    whole_tokens = [vocabulary[token] for token in whole]
    wide = np.array([b"\xe0" <= token < b"\xf0" for token in vocabulary])[pairs[:, 1]]
    joined = [(vocabulary[left], vocabulary[right]) for left, right in pairs[wide].tolist()]
    return CompiledModel(
        solver,
        splits=cuts_before_spaces(vocabulary) if model.alphabet == "characters" and not whole else (),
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


def _merge_table(size: int, outcomes: I64) -> MergeTable:
    bucket_bits = max(1, (2 * size // merge_table.BUCKET).bit_length())
    entries = aligned(merge_table.BUCKET << bucket_bits, np.int64)
    entries.fill(merge_table.EMPTY)
    return MergeTable(entries=entries, bucket_bits=bucket_bits, outcomes=outcomes)


def _first_merges(table: MergeTable) -> MergeTable:
    entries = table.entries[table.entries != merge_table.EMPTY]
    merges = entries & merge_table.NO_MERGE
    priorities = table.outcomes[merges] >> 32 if len(table.outcomes) else merges
    if len(entries) > _FIRST_MERGES:
        entries = entries[priorities < np.partition(priorities, _FIRST_MERGES)[_FIRST_MERGES]]
    first = _merge_table(len(entries), table.outcomes)
    lefts, rights = np.divmod(entries.view(np.uint64) >> merge_table.MERGE_BITS, 1 << merge_table.ID_BITS)
    add_merges(first, lefts.astype(np.int64), rights.astype(np.int64), entries & merge_table.NO_MERGE)
    return first


def _outcomes_by_score(model: Bpe) -> I64:
    priorities = np.unique(-np.array(model.scores or ()), return_inverse=True)[1].astype(np.int64)
    return priorities << 32 | np.arange(len(priorities))


def _listed_merges(listed: Sequence[tuple[int, int]], vocabulary: Sequence[bytes]) -> tuple[MergeTable, I64]:
    """The table, and its pairs. A merge that would make a token that the model may not match is left out."""
    ids = {token: index for index, token in enumerate(vocabulary)}
    rows = [
        (left, right, ids.get(vocabulary[left] + vocabulary[right], ABSENT))
        for left, right in listed
        if vocabulary[left] and vocabulary[right]
    ]
    merges = np.array(rows, np.int64).reshape(-1, 3)
    lefts, rights, made = merges[merges[:, 2] != ABSENT].T.copy()
    if len(made) >= merge_table.NO_MERGE:
        raise InvalidSourceError(f"a tokenizer may have at most {merge_table.NO_MERGE - 1:,} merges")
    numbers = np.arange(len(made))
    in_order = bool((np.diff(made) > 0).all())
    table = _merge_table(len(made), numbers[:0] if in_order else numbers << 32 | made)
    add_merges(table, lefts, rights, made if in_order else numbers)
    return table, np.column_stack([lefts, rights])


def _derive_merges(tables: BpeTables, vocabulary: Sequence[bytes], lengths: I64) -> tuple[I64, NDArray[np.bool_]]:
    """Fills the table for a model in which any two tokens that spell a third merge.

    Merges inside a token do not depend on what surrounds it, so only one pair ever makes it: the last that is left
    when its own bytes are merged. That takes only shorter tokens, so tokens are done by length.
    Returns the pairs, and whether merging reaches each token.
    """
    order = np.argsort(lengths, kind="stable")
    reached = np.zeros(len(vocabulary), np.bool_)
    merger = _new_merger(tables, int(lengths.max(initial=0)))
    pairs = [np.empty((0, 2), np.int64)]
    for tokens in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
        words = _as_words([vocabulary[token] for token in tokens.tolist()])
        encode_words(merger, words)
        reached[tokens] = words.sizes <= 2
        starts = words.bounds[:-1][words.sizes == 2]
        lefts, rights = words.ids[starts].astype(np.int64), words.ids[starts + 1].astype(np.int64)
        add_merges(tables.merges, lefts, rights, tokens[words.sizes == 2])
        pairs.append(np.column_stack([lefts, rights]))
    return np.concatenate(pairs), reached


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
        tree=aligned(capacity + capacity // (FAN - 1) + 4 * FAN, np.int64),
        before=np.empty(capacity + 1, np.int32),
        after=np.empty(capacity, np.int32),
    )
    return Merger(
        tables=tables,
        chain=chain,
        misses=np.empty(GROUP, np.int32),
        starts=np.empty(GROUP, np.int32),
        alive=np.empty(GROUP, np.int64),
        active=np.empty(GROUP, np.int32),
        best=np.empty(GROUP, np.int32),
        offers=aligned(GROUP * ROW, np.uint32),
        merged=aligned(GROUP * ROW, np.int32),
        pairs=np.empty(GROUP * ROW, np.int64),
        cells=np.empty(GROUP * ROW, np.int32),
    )
