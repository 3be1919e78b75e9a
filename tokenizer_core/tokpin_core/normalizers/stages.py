"""The stages that come before the splitter: added tokens, normalizers, normalized added tokens, rewrites."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tokpin_core.kernels.added import AddedTokens, Matcher, match_added_tokens
from tokpin_core.kernels.memory import I64
from tokpin_core.models.compiled import Factory
from tokpin_core.normalizers.added import compile_added
from tokpin_core.normalizers.chain import compile_chain, shared
from tokpin_core.normalizers.checks import check_normalizers
from tokpin_core.normalizers.running import follow_offsets, run_stages
from tokpin_core.normalizers.spec import SentencePiece
from tokpin_core.spec import AddedToken, Spec

_NOWHERE: I64 = np.empty(0, np.int64)


def compile_stages(spec: Spec, *, parse_special: bool) -> list[Factory]:
    """In order, leaving out any that has nothing to do."""
    check_normalizers(spec)
    raw, normalized = (_added_tokens(spec, late, parse_special, any_control=parse_special) for late in (False, True))
    return [*_matcher(raw), *compile_chain(spec.normalizers), *_matcher(normalized), *compile_chain(spec.rewrites)]


def compile_prompt_stages(spec: Spec) -> Callable[[I64, bytes], list[Factory]]:
    """Gives the stages for one prompt, in which a control token matches only at the given sorted byte offsets."""
    check_normalizers(spec)
    raw, normalized = (_added_tokens(spec, late, parse_special=False, any_control=True) for late in (False, True))
    normalizers, rewrites = compile_chain(spec.normalizers), compile_chain(spec.rewrites)
    late_controls = any(token.control and token.normalized for token in spec.added_tokens)
    # A normalized token's content gets the same prefix as any text, so its match starts that much earlier.
    lead_in = max(0, run_stages(normalizers, [b"<"])[0].find(b"<")) if late_controls else 0

    def stages_for(controls: I64, prompt: bytes) -> list[Factory]:
        front = [*_matcher(raw, controls), *normalizers]
        moved = follow_offsets(front, prompt, controls) if late_controls else _NOWHERE
        return [*front, *_matcher(normalized, moved, lead_in), *rewrites]

    return stages_for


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


def _added_tokens(spec: Spec, normalized: bool, parse_special: bool, *, any_control: bool) -> AddedTokens | None:
    """The tables of the raw or of the normalized tokens, unless none of them could ever match."""
    if not any(token.normalized == normalized and (any_control or not token.control) for token in spec.added_tokens):
        return None
    tokens = matched_tokens(spec) if normalized else spec.added_tokens
    chosen = [token for token in tokens if token.normalized == normalized and token.content]
    return compile_added(chosen, parse_special=parse_special)


def _matcher(tokens: AddedTokens | None, controls: I64 = _NOWHERE, lead_in: int = 0) -> list[Factory]:
    if tokens is None:
        return []
    return [shared(match_added_tokens.bind(Matcher(tokens=tokens, controls=controls, lead_in=lead_in)))]
