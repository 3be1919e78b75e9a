"""`tokpin.lock`: the digest that each tokenizer name stands for in one application.

The file is TOML with a format `version` and a `[tokenizers]` table. A reader must open every earlier version.
"""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path

from tokpin.errors import LockError

FORMAT_VERSION = 1

_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_HEADER = "# Pins each tokenizer to one behaviour. Written by `tokpin lock`; commit it.\n"


def read(path: str | os.PathLike[str]) -> dict[str, str]:
    """The digests in a lock file, by reference."""
    try:
        document = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise LockError(f"cannot read {path}: {error.strerror}. Write it with `tokpin lock NAME`.") from error
    except UnicodeDecodeError as error:
        raise LockError(f"{path} is not UTF-8. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise LockError(f"{path} is not valid TOML: {error}. Mend that line, or restore the file.") from error

    version, pins = document.get("version"), document.get("tokenizers")
    if type(version) is int and version > FORMAT_VERSION:
        raise LockError(f"{path} has format version {version}, which this release cannot read. Upgrade tokpin.")
    if version != FORMAT_VERSION or not isinstance(pins, dict):
        raise LockError(f"{path} is not a lock file: it needs `version = 1` and a [tokenizers] table.")
    for reference, digest in pins.items():
        if not (isinstance(digest, str) and _DIGEST.fullmatch(digest)):
            raise LockError(f'{path}: the entry for {reference!r} must read "NAME" = "sha256:<64 hex digits>".')
    return pins


def dumps(pins: Mapping[str, str]) -> str:
    """A lock file's text: sorted, one line a tokenizer, so that it diffs and merges well."""
    lines = "".join(f'{json.dumps(name, ensure_ascii=False)} = "{digest}"\n' for name, digest in sorted(pins.items()))
    return f"{_HEADER}version = {FORMAT_VERSION}\n\n[tokenizers]\n{lines}"


def split(reference: str) -> tuple[str, str]:
    """A reference's name (with its version, if it has one) and its digest. Either may be empty."""
    if reference.startswith("sha256:"):
        return "", reference
    name, _, digest = reference.partition("@")
    return name, digest


def pin(reference: str, digest: str) -> str:
    """The reference that asks for `digest` under the name in `reference`.

    The version is left out: stores number their versions independently, and the digest says it all.
    """
    name = split(reference)[0].partition(":")[0]
    return f"{name}@{digest}" if name else digest


def apply(pins: Mapping[str, str], reference: str) -> str:
    """`reference` with its locked digest. Under a lock, nothing opens unpinned."""
    name, digest = split(reference)
    locked = pins.get(name)
    if locked is None:
        if not digest:
            raise LockError(f"{name!r} is not in the lock file. Add it with `tokpin lock {name}`.")
        return reference
    if digest and digest != locked:
        raise LockError(f"{name!r} is pinned to {digest} in code, but to {locked} in the lock file. Change one.")
    return pin(name, locked)
