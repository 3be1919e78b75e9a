"""A BPE training run that is small enough to watch, one merge at a time. It stores nothing."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tokpin_core import pattern, training
from tokpin_core.errors import InvalidArgumentError, LimitExceededError
from tokpin_core.spec import Bpe
from tokpin_core.tokenizer import Tokenizer
from tokpin_core.utf8 import Text, to_utf8

MAX_TEXT_BYTES = 256 << 10
MAX_MERGES = 1024
FIRST_ID = 256


class Merge(NamedTuple):
    left: int
    right: int
    times: int
    """How often it applied in the text, which is how many tokens it saved."""


@dataclass(frozen=True)
class Lesson:
    vocabulary: tuple[bytes, ...]
    merges: list[Merge]
    """Merge k makes the token `FIRST_ID + k`."""
    most_merges: int
    """How many the text allows."""
    ids: list[int]
    """The text, encoded with `merges`."""


def learn(text: Text, merges: int, pattern_name: str = "gpt2") -> Lesson:
    """Trains on the text, and encodes it with the first `merges` merges, or with all if there are fewer."""
    data = to_utf8(text)
    if len(data) > MAX_TEXT_BYTES or merges > MAX_MERGES:
        raise LimitExceededError(
            f"The limit is {MAX_TEXT_BYTES >> 10} KiB and {MAX_MERGES:,} merges. For more, use `tokpin train`."
        )
    if merges < 0 or pattern_name not in pattern.NAMED:
        raise InvalidArgumentError(f"Ask for 0 merges or more, with one of the patterns {', '.join(pattern.NAMED)}.")
    options = training.Options(vocab_size=FIRST_ID + MAX_MERGES, pattern=pattern_name)
    spec = training.train([data], options, threads=1).spec
    assert isinstance(spec.model, Bpe)
    learned = spec.model.merges or ()
    pairs, vocabulary = learned[:merges], spec.vocabulary[: FIRST_ID + merges]
    ids = Tokenizer(replace(spec, vocabulary=vocabulary, model=Bpe(merges=pairs))).encode_array(data)
    # A token was made as often as it is left in the text, plus as often as later merges used it up.
    made = np.bincount(ids, minlength=len(vocabulary)).tolist()
    for token, (left, right) in reversed(list(enumerate(pairs, FIRST_ID))):
        made[left] += made[token]
        made[right] += made[token]
    steps = [Merge(*pair, made[token]) for token, pair in enumerate(pairs, FIRST_ID)]
    return Lesson(vocabulary, steps, len(learned), ids.tolist())
