"""Other libraries' tokenizer files, to and from a `Spec`. A file's format is told from its content."""

import codecs
import dataclasses
import re
from collections.abc import Mapping

from tokpin_core import artifact
from tokpin_core.errors import InvalidArgumentError, InvalidSourceError, LimitExceededError
from tokpin_core.formats import companions, hf_export, hf_import, ranks, reading, sentencepiece, tekken, vocab_files
from tokpin_core.spec import Spec
from tokpin_core.validation import validate

MAX_SOURCE_BYTES = 128 << 20
EXPORTERS = {"hf": hf_export.write, "tiktoken": ranks.write, "tokpin": artifact.dump}


def read_bytes(
    data: bytes,
    *,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
    beside: Mapping[str, bytes] | None = None,
) -> Spec:
    """The spec in a tokenizer file of any supported format.

    `pattern` and `special_tokens` complete the formats that do not hold them. `beside` holds the files that go with
    this one, by their paths in its folder.
    """
    if len(data) > MAX_SOURCE_BYTES:
        raise LimitExceededError(f"A tokenizer file may have {MAX_SOURCE_BYTES:,} bytes, and this one has more.")
    reading.refuse_stand_ins(data)
    kind = _kind(data)
    if (pattern is not None or special_tokens) and kind not in ("rank file", "vocab.json"):
        raise InvalidArgumentError(f"A {kind} holds its own pattern and special tokens. Leave those options out.")
    if kind == "tokpin artifact":
        return artifact.parse(reading.text_of(data).encode())
    config = companions.read(beside or {})
    match kind:
        case "tokenizer.json":
            spec = hf_import.read(reading.json_of(data))
        case "vocab.json":
            spec = vocab_files.read_bpe(reading.json_of(data), config, pattern, special_tokens or {})
        case "vocab.txt":
            spec = vocab_files.read_wordpiece(data, config)
        case "rank file":
            spec = ranks.read(data, pattern, special_tokens)
        case "tekken.json":
            spec = tekken.read(reading.json_of(data))
        case _:
            spec = sentencepiece.read(data)
    spec = companions.add_tokens(spec, config)
    if kind not in ("tokenizer.json", "vocab.txt"):  # those two settle BOS and EOS themselves
        spec = companions.add_ends(spec, config)
    spec = dataclasses.replace(spec, chat=companions.chat(config))
    validate(spec)
    return companions.flag_controls(spec)


def export(spec: Spec, format: str) -> bytes:
    """The spec as a file of another format, if that format can give the same IDs."""
    if format not in EXPORTERS:
        raise InvalidArgumentError(f"{format!r:.40} is not an export format. Choose from {', '.join(EXPORTERS)}.")
    return EXPORTERS[format](spec)


def _kind(data: bytes) -> str:
    if sentencepiece.recognizes(data):
        return "SentencePiece model"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InvalidSourceError("The file is saved as UTF-16. Save it as UTF-8, or use the publisher's original.")
    start = data[:4096].removeprefix(codecs.BOM_UTF8).lstrip()
    if re.match(rb'\{\s*("|\}|$)', start):
        return _json_kind(data)
    if b"\r" in start and b"\n" not in data:
        raise InvalidSourceError("The file's lines end in CR alone. Save it with LF or CRLF line ends.")
    if ranks.recognizes(start):
        return "rank file"
    if vocab_files.recognizes_wordpiece(data):
        return "vocab.txt"
    if start.startswith(b"#version"):
        raise InvalidSourceError("This is a merges.txt. Import the vocab.json beside it, or their folder.")
    raise InvalidSourceError(
        "This is not a tokenizer file. tokpin reads tokenizer.json, SentencePiece models, tiktoken rank files, "
        "vocab.json with merges.txt, BERT's vocab.txt, tekken.json and its own artifacts."
    )


def _json_kind(data: bytes) -> str:
    # A vocab.json has any word as a key, "model" among them, but only numbers as values.
    starts = reading.first_bytes_of_values(data)
    if all(start.isdigit() for start in starts.values()) and starts:
        return "vocab.json"
    if artifact.FORMAT_KEY in starts:
        return "tokpin artifact"
    if starts.get("model") == b"{":
        return "tokenizer.json"
    if "config" in starts and "vocab" in starts:
        return "tekken.json"
    raise InvalidSourceError(
        "This JSON file holds no tokenizer. If it is a model's configuration, import its folder or the tokenizer.json."
    )
