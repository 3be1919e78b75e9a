"""Lays tokens out by ID."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

from tokpin_core.formats.reading import malformed
from tokpin_core.spec import AddedToken, Bpe, Spec, WordPiece
from tokpin_core.validation import check_id_range


def by_id(tokens: Sequence[bytes], ids: Sequence[int]) -> tuple[bytes, ...]:
    vocabulary = [b""] * check_id_range(ids)
    for token, id in zip(tokens, ids, strict=True):
        if vocabulary[id]:
            raise malformed(f"two tokens have the ID {id}")
        vocabulary[id] = token
    return tuple(vocabulary)


def special(ids: Mapping[str, int]) -> list[AddedToken]:
    return [AddedToken(content, id, special=True, control=True) for content, id in ids.items()]


def with_added(spec: Spec, tokens: Iterable[AddedToken]) -> Spec:
    """The spec with more added tokens, and a vocabulary long enough for their IDs."""
    added = tuple(sorted((*spec.added_tokens, *tokens), key=lambda token: token.id))
    missing = check_id_range([token.id for token in added]) - len(spec.vocabulary)
    model = spec.model
    if not isinstance(model, WordPiece) and model.scores:
        # Not under the lowest, from which Unigram takes the unknown token's score.
        filler = 0.0 if isinstance(model, Bpe) else max(model.scores)
        model = dataclasses.replace(model, scores=model.scores + (filler,) * missing)
    return dataclasses.replace(spec, vocabulary=spec.vocabulary + (b"",) * missing, model=model, added_tokens=added)
