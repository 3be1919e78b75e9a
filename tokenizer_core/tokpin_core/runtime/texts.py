"""Encodes and counts whole texts, choosing the cheapest way for their size."""

import itertools
import operator
import os
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from tokpin_core.errors import InvalidArgumentError, InvalidTextError
from tokpin_core.kernels.memory import U32
from tokpin_core.kernels.output import FRAMED, KEEP_IDS
from tokpin_core.kernels.text import END_MARKER
from tokpin_core.runtime.engine import Engine, join_ids
from tokpin_core.runtime.parallel import map_on_cores, push_on_cores
from tokpin_core.runtime.streams import Encoder
from tokpin_core.utf8 import SLICE, Text, checked, slices, to_utf8, whole_characters

LONG = 2 * SLICE
"""A longer text, or batch, is converted in slices and spread over the cores."""


def encode(engine: Engine, options: int, text: Text) -> U32:
    if len(checked(text)) > LONG:
        return encode_long(engine, options, slices(text))[0]
    return engine.encode_joined(to_utf8(text), options)[0]


def count(engine: Engine, options: int, text: Text) -> int:
    if (size := engine.shortcut(text, options)) is not None:
        return size  # type: ignore[no-any-return]
    if len(checked(text)) > LONG:
        return encode_long(engine, options, slices(text))[1]
    return engine.count(to_utf8(text), options)


def encode_long(engine: Engine, options: int, parts: Iterable[Text]) -> tuple[U32, int]:
    """One text's IDs, if the options keep them, and their number."""
    bos, eos = (
        np.array(ids if options & FRAMED else (), np.uint32)
        for ids in (engine.program.spec.bos, engine.program.spec.eos)
    )
    blocks: list[U32] = []
    total = len(bos) + len(eos)
    threads = 1 if engine.program.model.reviser else None  # a reviser's state depends on all the text before
    for ids, size in push_on_cores(engine.push, whole_characters(parts), options & ~FRAMED, threads):
        blocks += ids if options & KEEP_IDS else ()
        total += size
    return join_ids([bos, *blocks, eos] if options & KEEP_IDS else []), total


def encode_batch(engine: Engine, options: int, batch: Iterable[Text]) -> tuple[U32, list[int]]:
    """The IDs of all the texts end to end, if the options keep them, and each text's count."""
    texts = _as_list(batch)

    def encode_group(group: list[Text]) -> tuple[U32, list[int]]:
        if len(group[0]) > LONG:
            ids, size = encode_long(engine, options, slices(group[0]))
            return ids, [size]
        return engine.encode_joined(END_MARKER.join(map(to_utf8, group)), options)

    try:
        if sum(map(len, texts)) <= LONG:
            return encode_group(texts) if texts else (join_ids([]), [])
        results = list(map_on_cores(encode_group, _groups(texts)))
    except (InvalidTextError, TypeError):
        _blame(texts)
        raise
    return join_ids([ids for ids, _ in results]), [size for _, counts in results for size in counts]


def count_batch(engine: Engine, options: int, batch: Iterable[Text], limit: int | None) -> list[int]:
    texts = _as_list(batch)
    if limit is None and len(texts) != 1:
        return encode_batch(engine, options, texts)[1]
    try:
        return [count_up_to(engine, options, text, limit) for text in texts]
    except (InvalidTextError, TypeError):
        _blame(texts)
        raise


def count_file(
    engine: Engine, options: int, path: str | os.PathLike[str], progress: Callable[[int], None] | None
) -> int:
    def blocks() -> Iterator[bytes]:
        done = 0
        while block := file.read(4 * SLICE):
            yield block
            done += len(block)
            if progress:
                progress(done)

    with open(path, "rb") as file:
        return encode_long(engine, options, blocks())[1]


def count_up_to(engine: Engine, options: int, text: Text, limit: int | None) -> int:
    """The count, or some number above `limit` once it is sure to be above."""
    if limit is None:
        return count(engine, options, text)
    if (limit := operator.index(limit)) < 0:
        raise InvalidArgumentError("limit must not be negative")
    size = min(SLICE, 2 * limit + 1024)
    if len(checked(text)) <= 4 * size:
        return count(engine, options, text)
    counter = Encoder(engine, options)
    for part in slices(text, size):
        counter.feed(part)
        if counter.at_least > limit:
            return counter.at_least
    counter.finish()
    return counter.total


def _as_list(batch: Iterable[Text]) -> list[Text]:
    if isinstance(batch, Text):
        raise TypeError("a batch is a list of texts, not one text")
    return list(batch)


def _groups(texts: list[Text]) -> Iterator[list[Text]]:
    """Runs of short texts that make about a slice, and each long text alone."""
    ends = np.cumsum(sizes := np.fromiter(map(len, texts), np.int64, len(texts)))
    cuts = np.flatnonzero((np.diff(ends // SLICE) > 0) | (sizes[:-1] > LONG)) + 1
    return (texts[start:end] for start, end in itertools.pairwise([0, *cuts.tolist(), len(texts)]))


def _blame(texts: list[Text]) -> None:
    """Raises the error of the first bad text, with its index."""
    for index, text in enumerate(texts):
        try:
            to_utf8(text)
        except (InvalidTextError, TypeError) as error:
            raise type(error)(f"text {index}: {error}" if len(texts) > 1 else str(error)) from None
