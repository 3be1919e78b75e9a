"""The plans for spans, truncate and chunk."""

import os
from array import array
from typing import Literal

from tokpin._inputs import Text, as_str, as_utf8, choice, id_array, natural, str_positions
from tokpin._steps import Pin, Plan
from tokpin._texts import call_with_text
from tokpin.results import Chunk, Spans, Truncated
from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire

Unit = Literal["code_points", "bytes", "utf16"]
Keep = Literal["head", "tail", "ends"]

_UNITS = {"code_points": pb.OFFSET_UNIT_CODE_POINTS, "bytes": pb.OFFSET_UNIT_BYTES, "utf16": pb.OFFSET_UNIT_UTF16}
_KEEPS = {"head": pb.KEEP_HEAD, "tail": pb.KEEP_TAIL, "ends": pb.KEEP_ENDS}


def spans(pin: Pin, add: bool, parse: bool, text: Text, unit: str) -> Plan[Spans]:
    request = pb.SpansRequest(add_special_tokens=add, parse_special=parse, unit=choice("unit", unit, _UNITS))
    result = yield from call_with_text(pin, "Spans", request, text)
    ids, starts, ends = (id_array(wire.unpack(field)) for field in (result.tokens, result.starts, result.ends))
    if unit == "code_points" and (position := str_positions(text)):
        starts, ends = array("I", map(position, starts)), array("I", map(position, ends))
    return Spans(ids, starts, ends)


def truncate(pin: Pin, add: bool, parse: bool, text: Text, max_tokens: int, keep: str) -> Plan[Truncated]:
    request = pb.TruncateRequest(
        add_special_tokens=add,
        parse_special=parse,
        max_tokens=natural("max_tokens", max_tokens),
        keep=choice("keep", keep, _KEEPS),
    )
    result = yield from call_with_text(pin, "Truncate", request, text)
    return Truncated(_as_given(result.text, text, keep), result.count, result.truncated)


def _as_given(kept: str, text: Text, keep: str) -> str:
    """What was kept, with the caller's own surrogates in it."""
    position = str_positions(text)
    if position is None:
        return kept
    original = as_str(text)
    sent = as_utf8(original).decode()
    head = 0 if keep == "tail" else len(os.path.commonprefix([sent, kept]))  # noqa: RUF071
    return original[: position(head)] + original[position(len(sent) - len(kept) + head) :]


def chunk(pin: Pin, add: bool, parse: bool, text: Text, max_tokens: int, overlap: int) -> Plan[list[Chunk]]:
    request = pb.ChunkRequest(
        add_special_tokens=add,
        parse_special=parse,
        max_tokens=natural("max_tokens", max_tokens),
        overlap=natural("overlap", overlap),
        omit_text=True,
    )
    result = yield from call_with_text(pin, "Chunk", request, text)
    original = as_str(text)
    position = str_positions(original) or int
    places = ((position(chunk.start), position(chunk.end), chunk.count) for chunk in result.chunks)
    return [Chunk(original[start:end], start, end, count) for start, end, count in places]
