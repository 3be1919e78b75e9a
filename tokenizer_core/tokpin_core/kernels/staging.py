"""Calls one stage from Python."""

from tokpin_core.kernels.jit import Closure, entry, invoke
from tokpin_core.kernels.text import Text


@entry
def run_stage(stage: Closure, source: Text, target: Text) -> int:
    return invoke(stage, (source, target))
