"""What a family gives the pipeline."""

from collections.abc import Callable
from typing import NamedTuple

from tokpin_core.kernels.jit import Closure
from tokpin_core.kernels.memory import U8
from tokpin_core.spec import Split

Factory = Callable[[int], Closure]
"""Binds a kernel to shared tables, and to scratch of its own for buffers of the given capacity in bytes."""


class CompiledModel(NamedTuple):
    solver: Factory
    reviser: Factory | None = None
    splits: tuple[Split, ...] = ()
    """Further cuts that change no ID, made after the spec's own so that words are short enough to cache."""
    joints: U8 | None = None
    """From `models.joints`: lets the splitter also cut between characters that no token spans."""
    longest_token: int = 0
    """In bytes, if every byte of a word is in some token. Lets a count with a limit stop inside a long run."""
