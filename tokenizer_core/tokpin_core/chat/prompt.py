"""What fitting needs from either way of counting: a template, or OpenAI's rules."""

from collections.abc import Sequence
from typing import Protocol


class Prompt(Protocol):
    """One request, ready to be counted whole or in part."""

    exact: bool

    @property
    def per_message(self) -> list[int]: ...

    def total(self, kept: Sequence[int]) -> int:
        """The count of the request with only the messages at these positions."""
