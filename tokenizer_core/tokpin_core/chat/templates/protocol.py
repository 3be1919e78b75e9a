"""What passes between the engine and a renderer process.

A job travels by `marshal`, which keeps every Python string and number as it is. An answer travels by MessagePack,
which is safe to read whatever the renderer was made to do.
"""

import marshal
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from tokpin_core.chat.request import Json


class Setup(NamedTuple):
    """All that is fixed for one template. Renderers cache what they make of it."""

    source: str
    variables: tuple[tuple[str, str], ...]
    controls: tuple[str, ...]


class Job(NamedTuple):
    setup: bytes
    messages: list[Json]
    variables: Json
    continue_final_message: bool
    parse_special: bool


class Rendered(Struct, tag=True):
    data: bytes
    controls: list[int]
    """The byte offsets of the control tokens that the template wrote."""


class Failure(Struct, tag=True):
    kind: Literal["request", "template", "limit"]
    message: str


def pack(value: Setup | Job) -> bytes:
    # Version 2 writes a repeated string out each time, so the limits that follow a job's size are fair.
    fields: tuple[Any, ...] = tuple(value)
    return marshal.dumps(fields, 2)
