"""The part of the result that the options decide alone: how text becomes words."""

from collections.abc import Sequence

from tokpin_core import pattern
from tokpin_core.errors import InvalidArgumentError
from tokpin_core.spec import AddedToken, Bpe, Spec, Split
from tokpin_core.training.options import NORMALIZERS, Options

BYTES = tuple(bytes([value]) for value in range(256))
BYTE_NAMES = tuple(b"<0x%02X>" % value for value in range(256))
"""What tokenizer.json calls the fallback bytes. No other token may be spelled so."""
DROP_SPACES = Split(r"\s+", "removed")
PUNCTUATION = r"[\p{P}$+<=>^`|~]"


def outline(options: Options) -> Spec:
    """A tokenizer of single bytes that finds the words which the trained one will find."""
    splits: tuple[Split, ...]
    if options.algorithm == "wordpiece":
        splits = (DROP_SPACES, _split(options.pattern or PUNCTUATION))
    elif options.end_of_word:
        splits = (DROP_SPACES, *([_split(options.pattern)] if options.pattern else []))
    else:
        splits = (_split(options.pattern or "o200k"),)
    return Spec(
        vocabulary=BYTES,
        model=Bpe(merges=()),
        added_tokens=special_tokens(options.special_tokens, len(BYTES)),
        normalizers=tuple(step for name in options.normalizers for step in NORMALIZERS[name]),
        splits=splits,
    )


def special_tokens(contents: Sequence[str], first: int) -> tuple[AddedToken, ...]:
    return tuple(AddedToken(content, id, special=True, control=True) for id, content in enumerate(contents, first))


def with_unknown(options: Options, name: str) -> tuple[tuple[str, ...], int]:
    """The special tokens, led by the unknown token unless they give it a place, and that token's ID."""
    names = tuple(options.special_tokens) if name in options.special_tokens else (name, *options.special_tokens)
    return names, names.index(name)


def _split(name_or_pattern: str) -> Split:
    expression = pattern.NAMED.get(name_or_pattern, name_or_pattern)
    if expression.replace("_", "").isalnum():  # as an expression it would match only itself
        names = ", ".join(pattern.NAMED)
        raise InvalidArgumentError(f"No pattern is named {expression[:40]!r}. Use {names} or a regular expression.")
    pattern.check(expression)
    return Split(expression)
