"""WordPiece: merges chosen by freq(AB) / (freq(A) * freq(B)), of which only the tokens are kept."""

from dataclasses import replace

from tokpin_core.spec import Decoder, Spec, WordPiece
from tokpin_core.training.alphabet import start_from_characters
from tokpin_core.training.job import Job
from tokpin_core.training.merges import learn
from tokpin_core.training.outline import special_tokens, with_unknown
from tokpin_core.training.words import Words


def train_wordpiece(outline: Spec, words: Words, job: Job) -> Spec:
    specials, unknown = with_unknown(job.options, "[UNK]")
    model = WordPiece(unknown)
    start = start_from_characters(words, job, specials, unknown, continuation=model.continuation.encode())
    vocabulary, _ = learn(start, job.options.vocab_size, job, map(str.encode, specials))
    return replace(
        outline,
        vocabulary=vocabulary,
        model=model,
        added_tokens=special_tokens(specials, 0),
        decoder=Decoder("wordpiece", model.continuation, cleanup=True),
    )
