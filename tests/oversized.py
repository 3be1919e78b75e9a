"""Requests past each limit that one can pass: by name, a function from a reference to a method and its payload."""

import json

from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire
from tokpin_core.chat.limits import MAX_MESSAGES, MAX_SCHEMA_NESTING, MAX_SCHEMA_NODES
from tokpin_core.limits import (
    MAX_ID,
    MAX_PATTERN_CHARACTERS,
    MAX_PATTERN_NESTING,
    MAX_PATTERN_NODES,
    MAX_RUN_BYTES,
    MAX_SPLITS,
)
from tokpin_core.validation import MAX_ADDED_TOKENS, MAX_JSON_VALUES, MAX_STEPS, MAX_TOKEN_BYTES
from tokpin_server import limits


def _request(method, fields):
    def make(reference):
        return method, getattr(pb, f"{method}Request")(tokenizer=reference, **fields()).SerializeToString()

    return make


def _upload(parts):
    """A tokenizer.json with these parts, as a stream of one message."""

    def make(_):
        data = json.dumps({"model": _model({"a": 0})} | parts(), separators=(",", ":")).encode()
        return "ImportTokenizer", pb.ImportTokenizerRequest(name="refused", data=data, last=True).SerializeToString()

    return make


def _model(vocabulary):
    return {"type": "BPE", "vocab": vocabulary, "merges": []}


def _splits(*patterns):
    steps = [{"type": "Split", "pattern": {"Regex": pattern}} for pattern in patterns]
    return _upload(lambda: {"pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}})


def _tokens(count):
    """A text of that many tokens, one for each byte."""
    return ["a1" * (count // 2)]


def _chat(messages=({"role": "user", "content": "Hi"},), parameters=None):
    tools = [{"type": "function", "function": {"name": "f", "parameters": parameters}}]
    return {"chat": pb.Chat(request_json=json.dumps({"messages": messages, "tools": tools}, separators=(",", ":")))}


def _nested(depth):
    return {"properties": {"a": _nested(depth - 1)}} if depth else {}


_MANY = limits.MAX_SPANS + 2
_LARGE = limits.LARGE_BUDGET + 1

REQUESTS = {
    "one message": _request("Count", lambda: {"texts": ["a" * wire.MAX_MESSAGE_BYTES]}),
    "items in a batch": lambda _: ("Count", b"\x12\x00" * 30_000_000),
    "a run": _request("Count", lambda: {"texts": ["a" * (MAX_RUN_BYTES + (1 << 20))]}),
    "spans": _request("Spans", lambda: {"texts": _tokens(_MANY)}),
    "chunks": _request("Chunk", lambda: {"texts": _tokens(limits.MAX_CHUNKS + 2), "max_tokens": 1}),
    "chunks that overlap": _request(
        "Chunk", lambda: {"texts": _tokens(limits.MAX_CHUNKS + 2), "max_tokens": 10, "overlap": 9}
    ),
    "a large budget to truncate to": _request("Truncate", lambda: {"texts": _tokens(_MANY), "max_tokens": _LARGE}),
    "a large budget for chunks": _request("Chunk", lambda: {"texts": _tokens(_MANY), "max_tokens": _LARGE}),
    "a text to sample": _request(
        "Encode", lambda: {"texts": _tokens(limits.MAX_SAMPLED_BYTES + 2), "sampling": pb.Sampling(alpha=1)}
    ),
    "values in a chat": _request("CountChat", lambda: _chat([[]] * limits.MAX_JSON_BODY_VALUES)),
    "contents in a chat": _request("CountChat", lambda: {"chat": pb.Chat(contents=[""] * 2_000_000)}),
    "messages": _request("CountChat", lambda: _chat([{"role": "user", "content": ""}] * (MAX_MESSAGES + 1))),
    "nesting of a schema": _request("CountChat", lambda: _chat(parameters=_nested(MAX_SCHEMA_NESTING + 1))),
    "schemas": _request("CountChat", lambda: _chat(parameters={"anyOf": [{}] * MAX_SCHEMA_NODES})),
    "values in a file": _upload(lambda: {"padding": [0] * (MAX_JSON_VALUES + 1)}),
    "the highest ID": _upload(lambda: {"model": _model({"a": MAX_ID + 1})}),
    "bytes in a token": _upload(lambda: {"model": _model({"a" * (MAX_TOKEN_BYTES + 1): 0})}),
    "added tokens": _upload(lambda: {"added_tokens": [{"content": f"<{n}>"} for n in range(MAX_ADDED_TOKENS + 1)]}),
    "normalizers": _upload(lambda: {"normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"}] * MAX_STEPS}}),
    "characters in a pattern": _splits("a" * (MAX_PATTERN_CHARACTERS + 1)),
    "nesting of a pattern": _splits("(" * (MAX_PATTERN_NESTING + 1) + "a" + ")" * (MAX_PATTERN_NESTING + 1)),
    "parts of a pattern": _splits(f"(ab){{{MAX_PATTERN_NODES}}}"),
    "states of a pattern": _splits("[ab]{30}a[ab]*"),
    "chained splits": _splits(*"a" * (MAX_SPLITS + 1)),
}
