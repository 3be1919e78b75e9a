"""Mistral's tekken.json: tiktoken ranks, with the special tokens in front of them."""

import msgspec

from tokpin_core.formats import ranks
from tokpin_core.formats.reading import Json, field, malformed
from tokpin_core.spec import Spec
from tokpin_core.validation import MAX_ADDED_TOKENS

_UNLISTED_SPECIAL_TOKENS = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]", "[TOOL_RESULTS]"),
    *("[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]", "[IMG_END]", "[PREFIX]", "[MIDDLE]"),
    *("[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]"),
)
"""Those of the versions whose files list none."""
_UNLISTED_VERSIONS = ("v1", "v2", "v3", "v7")


class _Token(msgspec.Struct, gc=False):
    rank: int
    token_bytes: bytes


class _SpecialToken(msgspec.Struct):
    rank: int
    token_str: str


def read(document: Json) -> Spec:
    config = field(document, "config", Json)
    shift = field(config, "default_num_special_tokens", int)
    size = field(config, "default_vocab_size", int) - shift
    entries = field(document, "vocab", list[_Token])
    names = _special_names(document, field(config, "version", str))
    if not (0 <= size <= len(entries) and len(names) <= shift <= MAX_ADDED_TOKENS):
        raise malformed("the sizes in its config do not fit its tokens")
    special_tokens = {names.get(id, f"<SPECIAL_{id}>"): id for id in range(shift)}
    tokens, ids = [entry.token_bytes for entry in entries[:size]], [entry.rank + shift for entry in entries[:size]]
    return ranks.ranked_spec(tokens, ids, field(config, "pattern", str), special_tokens)


def _special_names(document: Json, version: str) -> dict[int, str]:
    if document.get("special_tokens") is None and version in _UNLISTED_VERSIONS:
        return dict(enumerate(_UNLISTED_SPECIAL_TOKENS))
    return {token.rank: token.token_str for token in field(document, "special_tokens", list[_SpecialToken])}
