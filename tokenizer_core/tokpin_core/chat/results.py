"""What counting and fitting a chat request return."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ChatCount:
    total: int
    """The whole prompt: the messages, the tools and the opening of the reply."""
    per_message: list[int]
    """By OpenAI's rules, each message's whole cost. With a template, the tokens of its own strings, counted alone."""
    exact: bool
    """False for an estimate, which a count by OpenAI's rules always is."""


@dataclass(frozen=True)
class ChatFit:
    kept: list[int]
    """The positions of the messages that fit, in rising order."""
    total: int
    """The count of the request with only those messages."""
    exact: bool
