"""The stages that come before the splitter: added tokens, normalizers, normalized added tokens, rewrites."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tokpin_core.kernels.added import AddedTokens, Matcher, match_added_tokens
from tokpin_core.kernels.memory import I64
from tokpin_core.models.compiled import Factory
from tokpin_core.normalizers.added import compile_added
from tokpin_core.normalizers.chain import compile_chain, shared
from tokpin_core.normalizers.running import run_stages
from tokpin_core.normalizers.spec import SentencePiece
from tokpin_core.spec import AddedToken, Spec

_NOWHERE: I64 = np.empty(0, np.int64)


def compile_stages(spec: Spec, *, parse_special: bool) -> list[Factory]:
    """In order, leaving out any that has nothing to do."""
    raw = [token for token in spec.added_tokens if not token.normalized]
    return _added_stages(raw, parse_special) + _later_stages(spec, parse_special)


def compile_prompt_stages(spec: Spec) -> Callable[[I64], list[Factory]]:
    """Stages in which a control token matches only at the given sorted offsets of the raw text."""
    raw = [token for token in spec.added_tokens if token.control or not token.normalized]
    tokens, later = compile_added(raw, parse_special=False), _later_stages(spec, False)
    return lambda controls: [_matcher(tokens, controls), *later] if raw else later


def matched_tokens(spec: Spec) -> list[AddedToken]:
    """The added tokens with the content that they are matched by, which for some is the normalized one."""
    normalized = [token.content.encode() for token in spec.added_tokens if token.normalized]
    # sentencepiece looks for a user-defined piece in the normalized text just as the piece is written.
    if not normalized or any(isinstance(step, SentencePiece) for step in spec.normalizers):
        return list(spec.added_tokens)
    contents = iter(run_stages(compile_chain(spec.normalizers), normalized))
    return [
        replace(token, content=next(contents).decode()) if token.normalized else token for token in spec.added_tokens
    ]


def _later_stages(spec: Spec, parse_special: bool) -> list[Factory]:
    added = []
    if any(token.normalized and (parse_special or not token.control) for token in spec.added_tokens):
        normalized = [token for token in matched_tokens(spec) if token.normalized and token.content]
        added = _added_stages(normalized, parse_special)
    return [*compile_chain(spec.normalizers), *added, *compile_chain(spec.rewrites)]


def _added_stages(tokens: Sequence[AddedToken], parse_special: bool) -> list[Factory]:
    if not any(parse_special or not token.control for token in tokens):
        return []
    return [_matcher(compile_added(tokens, parse_special=parse_special), _NOWHERE)]


def _matcher(tokens: AddedTokens, controls: I64) -> Factory:
    return shared(match_added_tokens.bind(Matcher(tokens=tokens, controls=controls)))
