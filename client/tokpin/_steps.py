"""How a method says what to send, without sending it.

Each method is written once, as a *plan*: a generator that yields steps and is sent their results, or has their
error thrown into it. The sync and the async transport each know how to carry out the steps.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from google.protobuf.message import Message

from tokpin.errors import PinMismatchError

if TYPE_CHECKING:
    from tokpin._streams import Stream

T = TypeVar("T")

REQUESTS_AT_ONCE = 4
"""How many requests of one split batch are in flight."""


class Call(NamedTuple):
    """A unary call that is safe to repeat. Gives the response."""

    method: str
    request: Message


class Replay(NamedTuple):
    """A stream of one part that is held in memory, and so is safe to repeat. Gives the list of what it read."""

    stream: Callable[[], Stream[Any]]
    part: Any


class Together(NamedTuple):
    """Independent plans, of which a few may run at once. Gives the list of their results."""

    plans: Sequence[Plan[Any]]


PAUSE = None
"""Lets an event loop run in the middle of long work."""

Step = Call | Replay | Together | None
Plan = Generator[Step, Any, T]


class Pin(NamedTuple):
    """The reference that a handle sends, and the digest that every answer must carry."""

    reference: str
    digest: str

    def check(self, response: Any) -> None:
        if response.digest != self.digest:
            raise PinMismatchError(
                f"asked for {self.reference}, but the answer came from {response.digest or 'no digest'}; "
                "check what is listening at this address"
            )

    def call(self, method: str, request: Any) -> Plan[Any]:
        request.tokenizer = self.reference
        response = yield Call(method, request)
        self.check(response)
        return response
