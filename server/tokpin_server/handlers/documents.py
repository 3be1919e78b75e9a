"""Spans, Truncate and Chunk."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire
from tokpin_core.cutting.truncate import Keep
from tokpin_core.errors import InvalidArgumentError
from tokpin_core.runtime.spans import Unit
from tokpin_core.tokenizer import Tokenizer
from tokpin_server.admission import Steps
from tokpin_server.handlers.common import Answer, one_by_one, specials

T = TypeVar("T")

_UNITS: dict[int, Unit] = {
    pb.OFFSET_UNIT_UNSPECIFIED: "code_points",
    pb.OFFSET_UNIT_CODE_POINTS: "code_points",
    pb.OFFSET_UNIT_BYTES: "bytes",
    pb.OFFSET_UNIT_UTF16: "utf16",
}
_KEEPS: dict[int, Keep] = {
    pb.KEEP_UNSPECIFIED: "head",
    pb.KEEP_HEAD: "head",
    pb.KEEP_TAIL: "tail",
    pb.KEEP_ENDS: "ends",
}


def spans(tokenizer: Tokenizer, request: Any) -> Steps[Answer]:
    options, unit = specials(request), _choice(_UNITS, request.unit, "unit")
    response = pb.SpansResponse(digest=tokenizer.digest)

    def add(text: bytes) -> int:
        found, result = tokenizer.spans(text, unit=unit, **options), response.results.add()
        wire.pack(result.tokens, np.ascontiguousarray(found.ids, np.uint32))
        wire.pack(result.starts, np.ascontiguousarray(found.starts, np.uint32))
        wire.pack(result.ends, np.ascontiguousarray(found.ends, np.uint32))
        return len(found.ids)

    return response, sum((yield from one_by_one(request.texts[:], add)))


def truncate(tokenizer: Tokenizer, request: Any) -> Steps[Answer]:
    options, keep = specials(request), _choice(_KEEPS, request.keep, "keep")
    response = pb.TruncateResponse(digest=tokenizer.digest)

    def add(text: bytes) -> int:
        cut = tokenizer.truncate(text, request.max_tokens, keep, **options)
        return response.results.add(text=cut.text, count=cut.count, truncated=cut.truncated).count

    return response, sum((yield from one_by_one(request.texts[:], add)))


def chunk(tokenizer: Tokenizer, request: Any) -> Steps[Answer]:
    options, with_text = specials(request), not request.omit_text
    response = pb.ChunkResponse(digest=tokenizer.digest)

    def add(text: bytes) -> int:
        chunks, result = tokenizer.chunk(text, request.max_tokens, request.overlap, **options), response.results.add()
        for each in chunks:
            result.chunks.add(text=each.text if with_text else "", start=each.start, end=each.end, count=each.count)
        return sum(each.count for each in chunks)

    return response, sum((yield from one_by_one(request.texts[:], add)))


def _choice(choices: Mapping[int, T], number: int, field: str) -> T:
    if number not in choices:
        raise InvalidArgumentError(f"`{field}` is {number}, which this server does not know. It may need an upgrade.")
    return choices[number]
