"""BPE from nothing, on bytes or on characters."""

from dataclasses import replace

from tokpin_core.spec import Bpe, Decoder, Spec
from tokpin_core.training.alphabet import start_from_characters
from tokpin_core.training.job import Job
from tokpin_core.training.merges import Start, learn
from tokpin_core.training.outline import BYTES, special_tokens, with_unknown
from tokpin_core.training.words import Words


def train_on_bytes(outline: Spec, words: Words, job: Job) -> Spec:
    """Special tokens come last, so that a token's ID is its rank, as a rank file needs."""
    specials = job.options.special_tokens
    size = job.options.vocab_size - len(specials)
    vocabulary, merges = learn(Start(BYTES, *words.take()), size, job, map(str.encode, specials))
    return replace(
        outline,
        vocabulary=vocabulary + (b"",) * len(specials),
        model=Bpe(merges=merges),
        added_tokens=special_tokens(specials, len(vocabulary)),
    )


def train_on_characters(outline: Spec, words: Words, job: Job) -> Spec:
    suffix = job.options.end_of_word
    specials, unknown = with_unknown(job.options, "<unk>")
    start = start_from_characters(words, job, specials, unknown, end_of_word=suffix.encode())
    vocabulary, merges = learn(start, job.options.vocab_size, job, map(str.encode, specials))
    return replace(
        outline,
        vocabulary=vocabulary,
        model=Bpe(merges=merges, alphabet="characters", end_of_word=suffix, unknown=unknown),
        added_tokens=special_tokens(specials, 0),
        decoder=Decoder("end_of_word", suffix),
    )
