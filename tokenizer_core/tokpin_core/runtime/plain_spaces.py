"""Runs a tokenizer that writes spaces as "▁" on plain spaces.

Marking every space is a rewrite at each word, and makes the text up to three times as long. Putting spaces in the
vocabulary gives the same IDs, and leaves only the rare "▁" in the text to rewrite.
"""

from dataclasses import replace

from tokpin_core.normalizers.spec import Prepend, Replace, SentencePiece
from tokpin_core.spec import AddedToken, Bpe, Spec, Unigram

_MARK = "▁"
_MARKING, _UNMARKING = Replace(" ", _MARK), Replace(_MARK, " ")
_SWAP = str.maketrans(" " + _MARK, _MARK + " ")


def with_plain_spaces(spec: Spec) -> Spec:
    """A spec with the same IDs and spans, for encoding only. Where the change could show, it is `spec` itself."""
    unmarked = _with_unmarking_steps(spec) if _only_the_model_sees_marks(spec) else None
    if unmarked is None:
        return spec
    mark = _MARK.encode()
    # A token with a space of its own could never match. Left blank, it still cannot.
    vocabulary = tuple(b"" if b" " in token else token.replace(mark, b" ") for token in spec.vocabulary)
    return replace(unmarked, vocabulary=vocabulary)


def _only_the_model_sees_marks(spec: Spec) -> bool:
    model = spec.model
    on_characters = isinstance(model, Bpe) and model.alphabet == "characters" and not model.end_of_word
    return (
        (on_characters or isinstance(model, Unigram))
        and not (spec.splits or spec.word_prefix)
        and not any(token.normalized and (token.lstrip or token.rstrip) for token in spec.added_tokens)
        # With no token for the mark, byte fallback would spell it out.
        and _MARK.encode() in spec.vocabulary
        and not any(token.control and token.content == _MARK for token in spec.added_tokens)
    )


def _with_unmarking_steps(spec: Spec) -> Spec | None:
    """Steps that give a space wherever the spec's own give a mark."""
    match spec.normalizers, spec.rewrites:
        case _, (step,) if step == _MARKING:
            return replace(spec, rewrites=(_UNMARKING,))
        case _, (step, Prepend("▁") as prefix) if step == _MARKING:
            return replace(spec, rewrites=(_UNMARKING, replace(prefix, prefix=" ")))
        case (SentencePiece(escape_whitespaces=True, remove_extra_whitespaces=False) as whole,), ():
            steps = (replace(whole, escape_whitespaces=False), _UNMARKING)
            return replace(spec, normalizers=steps, added_tokens=tuple(map(_swapped, spec.added_tokens)))
        case (*earlier, step), () if step == _MARKING and SentencePiece not in map(type, earlier):
            return replace(spec, normalizers=(*earlier, _UNMARKING))
    return None


def _swapped(token: AddedToken) -> AddedToken:
    """A user-defined piece is matched in normalized text as it is written."""
    return replace(token, content=token.content.translate(_SWAP)) if token.normalized else token
