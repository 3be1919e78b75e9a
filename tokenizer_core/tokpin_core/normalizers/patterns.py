"""Compiles a Replace whose `old` is a pattern."""

import numpy as np

from tokpin_core import pattern
from tokpin_core.errors import UnsupportedError
from tokpin_core.kernels.replace import Replacer, replace_matches
from tokpin_core.models.compiled import Factory
from tokpin_core.pattern.tables import new_splitter, split_tables
from tokpin_core.spec import Split


def pattern_stage(old: str, new: str) -> Factory:
    tables = split_tables((Split(old, "removed"),))
    try:
        # The splitter shows no empty match, and this kind of split refuses just the patterns that have one.
        pattern.check_splits((Split(old, "contiguous"),) if new else ())
    except UnsupportedError:
        raise UnsupportedError(
            "A Replace normalizer whose pattern can match nothing is not supported. Make it need a character."
        ) from None
    content = np.frombuffer(new.encode(), np.uint8)
    return lambda capacity: replace_matches.bind(Replacer(splitter=new_splitter(tables, capacity), new=content))
