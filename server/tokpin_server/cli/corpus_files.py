"""Reads a training corpus from files, folders and standard input: plain text or JSON Lines, gzipped or not."""

import bisect
import codecs
import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

import click

from tokpin_server.cli.failures import Failure, reported

STDIN = Path("-")
BLOCK_BYTES = 1 << 18
MAX_LINE_BYTES = 256 << 20
JSON_LINES = (".jsonl", ".ndjson", ".jsonl.gz", ".ndjson.gz")
GZIP_MAGIC = b"\x1f\x8b"
_DOCUMENT = re.compile(r"In document (\d+), ")


class CorpusFiles:
    """A plain file is one document, and so is each record of JSON Lines."""

    def __init__(self, paths: Sequence[Path], field: str | None) -> None:
        self._files = [file for path in paths for file in _files(path)]
        self._field = field
        self.total = sum(file.stat().st_size for file in self._files if file != STDIN) or None
        """Bytes on disk, as is `done`."""
        self.done = self._documents = 0
        self._starts: list[int] = []

    def __iter__(self) -> Iterator[str | Iterator[bytes]]:
        for path in self._files:
            self._starts.append(self._documents)
            if self._field is not None or path.name.lower().endswith(JSON_LINES):
                yield from self._records(path, "text" if self._field is None else self._field)
            else:
                self._documents += 1
                yield self._text(path)

    @contextmanager
    def naming_files(self) -> Iterator[None]:
        """Turns "In document N", from the engine or a server, into the name of that document's file."""
        try:
            yield
        except Exception as error:
            if getattr(error, "reason", "") != "INVALID_TEXT" or not (found := _DOCUMENT.match(str(error))):
                raise
            path = self._files[bisect.bisect_left(self._starts, int(found[1])) - 1]
            raise Failure(f"{path}: {str(error)[found.end() :]}") from None

    def _text(self, path: Path) -> Iterator[bytes]:
        with self._opened(path) as file:
            yield file.read(BLOCK_BYTES).removeprefix(codecs.BOM_UTF8)
            while block := file.read(BLOCK_BYTES):
                yield block

    def _records(self, path: Path, field: str) -> Iterator[str]:
        with self._opened(path) as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
                try:
                    if text := _text_of(line, field):
                        self._documents += 1
                        yield text
                except ValueError as error:
                    raise Failure(f"line {number:,} {error}") from None

    @contextmanager
    def _opened(self, path: Path) -> Iterator[io.BufferedIOBase]:
        with reported(str(path)), click.open_file(path, "rb") as source:
            file = io.BufferedReader(_Counted(source, self), BLOCK_BYTES)
            try:
                yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MAGIC) else file
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise Failure(f"the gzip data is cut off or damaged ({error}). Get the file again.") from None


class _Counted(io.RawIOBase):
    """Counts bytes as they are read, since a pipe cannot tell its position."""

    def __init__(self, file: IO[bytes], corpus: CorpusFiles) -> None:
        self._file, self._corpus = file, corpus

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        size = cast(io.BufferedIOBase, self._file).readinto(buffer)
        self._corpus.done += size
        return size


def _files(path: Path) -> Iterator[Path]:
    """A folder gives all that is under it, but for hidden files and folders."""
    if not path.is_dir():
        yield path
        return
    for name in sorted(os.listdir(path)):
        if not name.startswith("."):
            yield from _files(path / name)


def _text_of(line: bytes, field: str) -> str:
    """Empty for a blank line. A ValueError's message goes on from "line N"."""
    if len(line) > MAX_LINE_BYTES:
        raise ValueError(f"is longer than {MAX_LINE_BYTES >> 20} MiB. JSON Lines has one record on each line.")
    if not (line := line.removeprefix(codecs.BOM_UTF8)).strip():
        return ""
    try:
        record = json.loads(line.decode())
    except UnicodeDecodeError:
        raise ValueError("is not UTF-8. Convert the file to UTF-8 first.") from None
    except (ValueError, RecursionError) as error:
        reason = f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else "too complex"
        raise ValueError(f"is not JSON ({reason}). JSON Lines has one whole record on each line.") from None
    if not isinstance(record, dict):
        raise ValueError("is not a JSON object. JSON Lines has one record on each line, not a list of them.")
    if field not in record:
        names = ", ".join(name[:40] for name in list(record)[:10]) or "none"
        raise ValueError(f'has no field "{field}". Name one of its fields with --field: {names}.')
    if not isinstance(text := record[field], str):
        raise ValueError(f'has a field "{field}" that is not a string. Mend the record, or name another field.')
    return text
