"""What a family gives the pipeline."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tokpin_core.kernels.jit import Closure
from tokpin_core.kernels.memory import U8
from tokpin_core.spec import Split

Factory = Callable[[int], Closure]
"""Binds a kernel to shared tables, and to scratch of its own for buffers of the given capacity in bytes."""


@dataclass(frozen=True)
class CompiledModel:
    solver: Factory
    reviser: Factory | None = None
    splits: tuple[Split, ...] = ()
    """Further cuts that change no ID, made after the spec's own so that words are short enough to cache."""
    joints: U8 = field(default_factory=lambda: np.empty(0, np.uint8))
    """From `models.joints`: lets the splitter also cut between characters that no token spans."""
    longest_token: int = 0
    """In bytes, if every byte of a word is in some token. Lets a count with a limit stop inside a long run."""
