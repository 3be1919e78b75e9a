"""What every importer starts with: a file's text, its JSON and typed fields, with errors that name the cause."""

import codecs
import re
from collections.abc import Mapping
from typing import Any

import msgspec

from tokpin_core.errors import InvalidSourceError, UnsupportedError
from tokpin_core.formats.hf_numbers import parse_float
from tokpin_core.limits import MAX_ID
from tokpin_core.validation import check_json_size, check_limit

Json = dict[str, Any]
_REQUIRED: Any = object()
_STAND_INS = {
    rb"\Z": "The file is empty. Download it again.",
    rb"version https://git-lfs": "This is a Git LFS pointer, not the file. Run `git lfs pull`, or download the file.",
    rb"(?i)<!doctype html|<html[\s>]|<\?xml": (
        "This is an HTML or XML page, probably an error or a sign-in page, not the file. Download the raw file again."
    ),
    rb"\x1f\x8b|PK\x03\x04": "This is a compressed archive. Unpack it, and import the tokenizer file inside.",
}


def refuse_stand_ins(data: bytes) -> None:
    """Names what a failed download leaves in the place of a file."""
    start = data[:4096].removeprefix(codecs.BOM_UTF8).lstrip()
    for pattern, message in _STAND_INS.items():
        if re.match(pattern, start):
            raise InvalidSourceError(message)


def text_of(data: bytes) -> str:
    """Without a byte-order mark, and with LF for CRLF."""
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        if error.reason == "unexpected end of data":
            raise cut_off("inside a character") from None
        raise InvalidSourceError(f"The file is not UTF-8 at byte {error.start:,}. Save it as UTF-8.") from None


def lines_of(data: bytes) -> list[str]:
    """Not `splitlines`, which also cuts at characters that are tokens, such as U+2028."""
    check_limit(data.count(b"\n"), MAX_ID + 1, "number of lines")
    return text_of(data).rstrip().split("\n")


def json_of(data: bytes) -> Json:
    return _decode(data, Json)  # type: ignore[no-any-return]


def first_bytes_of_values(data: bytes) -> dict[str, bytes]:
    """A JSON object's keys, without the cost of building its values."""
    return {key: bytes(memoryview(raw)[:1]) for key, raw in _decode(data, dict[str, msgspec.Raw]).items()}


def _decode(data: bytes, hint: Any) -> Any:
    check_json_size(data)
    try:
        return msgspec.json.Decoder(hint, float_hook=parse_float).decode(text_of(data))
    except (msgspec.DecodeError, RecursionError) as error:
        if "truncated" in str(error):
            raise cut_off("inside its JSON") from None
        raise InvalidSourceError(f"The file is not valid JSON: {error!s:.200}. Download or save it again.") from None


def field(owner: Mapping[str, Any], key: str, hint: Any, default: Any = _REQUIRED) -> Any:
    """A field of a JSON object, checked against a type. Null counts as absent."""
    kind = owner.get("type")
    where = f"{key!r:.80} of {kind:.40}" if isinstance(kind, str) else f"{key!r:.80}"
    if owner.get(key) is None:
        if default is _REQUIRED:
            raise malformed(f"{where} is missing")
        return default
    try:
        return msgspec.convert(owner[key], hint)
    except msgspec.ValidationError as error:
        raise malformed(f"in {where}, {error!s:.200}") from None


def malformed(problem: str) -> InvalidSourceError:
    return InvalidSourceError(f"The file is malformed: {problem}. Download or save it again.")


def cut_off(where: str) -> InvalidSourceError:
    return InvalidSourceError(f"The file is cut off: it ends {where}. Download it again.")


def unsupported(component: str) -> UnsupportedError:
    return UnsupportedError(f"tokpin does not implement {component}. docs/tokenizers.md lists what it does.")
