"""Learns a tokenizer from a corpus: documents -> distinct words with counts -> a trainer -> `Spec`."""

from collections.abc import Iterable

from tokpin_core.spec import Spec
from tokpin_core.training.options import MAX_MEMORY, Document, Options, Progress, Report, Result

__all__ = ["Document", "Options", "Progress", "Result", "train"]


def train(
    documents: Iterable[Document],
    options: Options,
    *,
    base: Spec | None = None,
    threads: int | None = None,
    max_memory: int = MAX_MEMORY,
    progress: Report | None = None,
) -> Result:
    """Trains a new tokenizer, or adds merges to the BPE tokenizer `base`.

    The result depends only on the documents' text, the options and the base. `documents` is read once, and
    `progress` is called on the caller's thread: an exception from either ends the run.
    """
    from tokpin_core.training.run import run  # Numba is slow to import, and checking options needs none of it

    return run(documents, options, base, threads, max_memory, progress)
