"""One run from end to end. All that can be refused without the corpus is refused before it is read."""

import functools
from collections.abc import Callable, Iterable

from tokpin_core.cpus import usable_cpus
from tokpin_core.errors import InvalidArgumentError, InvalidCorpusError
from tokpin_core.spec import Spec
from tokpin_core.training import bpe, extension
from tokpin_core.training.corpus import Corpus
from tokpin_core.training.counting import count_words
from tokpin_core.training.job import Job, return_free_memory
from tokpin_core.training.options import Document, Options, Report, Result
from tokpin_core.training.outline import BYTES, outline, with_unknown
from tokpin_core.training.unigram import train_unigram
from tokpin_core.training.wordpiece import train_wordpiece
from tokpin_core.training.words import Words

MOST_THREADS = 16
"""By default. One thread reads the corpus and adds up the counts, and it cannot feed more."""


def run(
    documents: Iterable[Document],
    options: Options,
    base: Spec | None,
    threads: int | None,
    max_memory: int,
    progress: Report | None,
) -> Result:
    if threads is not None and threads < 1:
        raise InvalidArgumentError(f"threads must be at least 1, not {threads}.")
    job, corpus = Job(options, threads or min(usable_cpus(), MOST_THREADS), max_memory, progress), Corpus(documents)
    if base is None:
        counted_with = outline(options)
        trainer = functools.partial(_trainer(job), counted_with)
    else:
        counted_with = extension.outline_of(base, job)
        trainer = functools.partial(extension.extend, base)
    words = count_words(counted_with, corpus, job)
    if not words:
        what = "has no words, only special tokens or text that is dropped" if corpus.size else "is empty"
        raise InvalidCorpusError(f"The corpus {what}. Give it some text to learn from.")
    return_free_memory()
    distinct_words = len(words)
    spec = trainer(words, job)
    return Result(spec, len(spec.vocabulary), corpus.documents, corpus.size, distinct_words)


def _trainer(job: Job) -> Callable[[Spec, Words, Job], Spec]:
    options = job.options
    if options.algorithm == "wordpiece":
        return train_wordpiece
    if options.algorithm == "unigram":
        reserved = len(BYTES) + len(with_unknown(options, "<unk>")[0])
        job.check_size(reserved + 1, "the 256 fallback bytes, the special tokens and a piece")
        return train_unigram
    if options.end_of_word:
        return bpe.train_on_characters
    job.check_size(len(BYTES) + len(options.special_tokens), "the 256 bytes and the special tokens")
    return bpe.train_on_bytes
