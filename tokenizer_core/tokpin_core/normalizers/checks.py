"""Refuses the lists of normalizers that the stages would run inexactly, or without bound."""

from tokpin_core.errors import LimitExceededError, UnsupportedError
from tokpin_core.normalizers.charsmap import longest_replacement
from tokpin_core.normalizers.spec import CharacterRule, Normalizer, Precompiled, Prepend, Replace, SentencePiece, Strip
from tokpin_core.spec import Spec

MAX_GROWTH = 1 << 16
"""How many times longer steps that feed each other could make a text. T5's could make it 99 times longer."""


def check_normalizers(spec: Spec) -> None:
    if _growth(spec.normalizers + spec.rewrites) > MAX_GROWTH:
        raise LimitExceededError(
            f"The normalizers could make a text over {MAX_GROWTH:,} times longer. Use shorter replacements."
        )
    # tokenizers leaves out Metaspace's "first" prefix once a normalizer has removed the text's first character.
    for prepend in (step for step in spec.rewrites if isinstance(step, Prepend) and step.first_only):
        if any(_can_remove_first(step, prepend) for step in spec.normalizers):
            raise UnsupportedError(
                'Metaspace with prepend_scheme "first" is not supported after a normalizer that can remove the start'
                ' of the text. Use "always".'
            )


def _growth(steps: tuple[Normalizer, ...]) -> float:
    """An upper bound. A literal Replace multiplies only the growth of the steps that write one of its characters."""
    writers: list[tuple[set[str] | None, float]] = [(None, 1)]
    for step in steps:
        most = max(growth for _, growth in writers)
        match step:
            case Replace(old, new, regex=False) if old:
                fed = max(growth for written, growth in writers if written is None or not written.isdisjoint(old))
                writers.append((set(new), fed * max(1, len(new.encode()) / len(old.encode()))))
            case Replace(_, new):
                writers.append((set(new), most * len(new.encode())))
            case Precompiled(charsmap) | SentencePiece(charsmap):
                writers.append((None, most * longest_replacement(charsmap)))
    return max(growth for _, growth in writers)


def _can_remove_first(step: Normalizer, prepend: Prepend) -> bool:
    match step:
        case Strip(left=left):
            return left
        case CharacterRule(rule):
            return rule not in ("lowercase", "bert_chinese")
        case Replace(old, new, regex):
            # A longer match is placed at its last character, which is harmless if it brings the prefix with it.
            return not (new and len(old) == 1 and not regex) and not new.startswith((" ", prepend.prefix))
    return False
