"""Split patterns: parsed, built into an NFA, and compiled to tables that cut any text in linear time."""

from tokpin_core.pattern.dialects import escape, from_oniguruma, to_oniguruma
from tokpin_core.pattern.machine import check, check_splits
from tokpin_core.pattern.named import NAMED

__all__ = ["NAMED", "check", "check_splits", "escape", "from_oniguruma", "to_oniguruma"]
