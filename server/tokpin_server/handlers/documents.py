"""Spans, Truncate and Chunk."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire
from tokpin_core.cutting.truncate import Keep
from tokpin_core.errors import InvalidArgumentError, LimitExceededError
from tokpin_core.runtime.spans import Unit
from tokpin_core.tokenizer import Tokenizer
from tokpin_server.admission import Steps
from tokpin_server.handlers.common import ITEM_BYTES, Answer, Specials, count_in_slices, one_by_one, specials
from tokpin_server.limits import LARGE_BUDGET, MAX_CHUNKS, MAX_DECODED_BYTES, MAX_SPANS, SLICE_BYTES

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

_TOO_MANY_SPANS = f"One answer may hold up to {MAX_SPANS:,} spans. Send the text in sections."
_TOO_LONG_FOR_BUDGET = (
    f"With max_tokens over {LARGE_BUDGET:,}, a text may have up to {MAX_SPANS:,} tokens. Send it in sections."
)
_TOO_MANY_CHUNKS = (
    f"One answer may hold up to {MAX_CHUNKS:,} chunks. Raise max_tokens, lower overlap, or send the text in sections."
)
_TOO_MUCH_TEXT = f"The chunks in one answer may hold up to {MAX_DECODED_BYTES >> 20} MiB. Set omit_text."


def spans(tokenizer: Tokenizer, request: Any) -> Steps[Answer]:
    options, unit = specials(request), _choice(_UNITS, request.unit, "unit")
    response, room = pb.SpansResponse(digest=tokenizer.digest), MAX_SPANS

    def add(text: bytes) -> Steps[int]:
        nonlocal room
        yield from _check_tokens(tokenizer, options, text, room, _TOO_MANY_SPANS)
        found, result = tokenizer.spans(text, unit=unit, **options), response.results.add()
        if (room := room - len(found)) < 0:
            raise LimitExceededError(_TOO_MANY_SPANS)
        wire.pack(result.tokens, np.ascontiguousarray(found.ids, np.uint32))
        wire.pack(result.starts, np.ascontiguousarray(found.starts, np.uint32))
        wire.pack(result.ends, np.ascontiguousarray(found.ends, np.uint32))
        return len(found)

    return response, sum((yield from one_by_one(request.texts[:], add)))


def truncate(tokenizer: Tokenizer, request: Any) -> Steps[Answer]:
    options, keep = specials(request), _choice(_KEEPS, request.keep, "keep")
    response = pb.TruncateResponse(digest=tokenizer.digest)

    def add(text: bytes) -> Steps[int]:
        if request.max_tokens > LARGE_BUDGET:
            yield from _check_tokens(tokenizer, options, text, MAX_SPANS, _TOO_LONG_FOR_BUDGET)
        cut = tokenizer.truncate(text, request.max_tokens, keep, **options)
        return response.results.add(text=cut.text, count=cut.count, truncated=cut.truncated).count

    return response, sum((yield from one_by_one(request.texts[:], add)))


def chunk(tokenizer: Tokenizer, request: Any) -> Steps[Answer]:
    options, with_text = specials(request), not request.omit_text
    response, stride = pb.ChunkResponse(digest=tokenizer.digest), request.max_tokens - request.overlap
    chunks = text_bytes = since_pause = 0

    def add(text: bytes) -> Steps[int]:
        nonlocal chunks, text_bytes, since_pause
        if request.max_tokens > LARGE_BUDGET:
            yield from _check_tokens(tokenizer, options, text, MAX_SPANS, _TOO_LONG_FOR_BUDGET)
        elif stride > 0:  # the engine says what is wrong with any other
            yield from _check_tokens(tokenizer, options, text, stride * (MAX_CHUNKS - chunks), _TOO_MANY_CHUNKS)
        tokens, append = 0, response.results.add().chunks.add
        for each in tokenizer.each_chunk(text, request.max_tokens, request.overlap, **options):
            sent = each.text.encode() if with_text else b""
            append(text=sent, start=each.start, end=each.end, count=each.count)
            tokens, chunks, text_bytes = tokens + each.count, chunks + 1, text_bytes + len(sent)
            if chunks > MAX_CHUNKS or text_bytes > MAX_DECODED_BYTES:
                raise LimitExceededError(_TOO_MANY_CHUNKS if chunks > MAX_CHUNKS else _TOO_MUCH_TEXT)
            if (since_pause := since_pause + len(each.text) + ITEM_BYTES) > SLICE_BYTES:
                since_pause = 0
                yield
        return tokens

    return response, sum((yield from one_by_one(request.texts[:], add)))


def _check_tokens(tokenizer: Tokenizer, options: Specials, text: bytes, most: int, message: str) -> Steps[None]:
    """Counting is far quicker than the work that it may spare. A text seldom has more tokens than bytes."""
    if len(text) > max(most, SLICE_BYTES) and (yield from count_in_slices(tokenizer, options, most, text)) > most:
        raise LimitExceededError(message)


def _choice(choices: Mapping[int, T], number: int, field: str) -> T:
    if number not in choices:
        raise InvalidArgumentError(f"`{field}` is {number}, which this server does not know. It may need an upgrade.")
    return choices[number]
