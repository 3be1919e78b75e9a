"""Real text of four kinds and their mixture, built once from Debian's packages into the user's cache.

No paragraph of any length to speak of occurs twice, since a repeated text times a cache. Each document goes
to one part: `warm-up` fills caches, `tuning` is for work on speed, and `held-out` gives the published figures.
"""

import gzip
import hashlib
import io
import os
import re
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import platformdirs
from filelock import FileLock

CACHE = Path(os.environ.get("TOKPIN_BENCH_CACHE") or platformdirs.user_cache_path("tokpin-benchmarks"))
MB = 1_000_000


class Source(NamedTuple):
    package: str
    paths: str  # a regular expression for the files to take
    max_bytes: int = sys.maxsize


_MANUALS = r"/man/[^/]+/man\d/.*\.gz$"
SOURCES = {
    "prose": [
        Source("linux-doc-6.1", r"/html/_sources/(?!translations).*\.txt$"),
        Source("python3.11-doc", r"/_sources/.*\.txt$"),
        Source("perl-doc", r"\.pod$"),
    ],
    "code": [
        Source("libpython3.11-stdlib", r"\.py$"),
        # Left out: generated tables and test data, which are not what people write.
        Source("golang-1.19-src", r"^(?!.*(testdata|vendor|/z|rewrite|opGen|tables)).*\.go$", 30 * MB),
        Source("rust-src", r"^(?!.*(stdarch|/test|tables)).*\.rs$", 30 * MB),
    ],
    "cjk": [
        Source("linux-doc-6.1", r"/html/_sources/translations/(zh_CN|zh_TW|ja_JP)/.*\.txt$"),
        *(Source(f"manpages-{name}", _MANUALS) for name in ("zh", "ja", "ja-dev")),
    ],
    "european": [Source(f"manpages-{name}", _MANUALS) for name in ("ru", "de", "es", "fr", "pl")],
}
KINDS = tuple(SOURCES)
PERCENT = {"warm-up": 10, "tuning": 20, "held-out": 70}
_LONGEST_REPEAT = 80  # characters; shorter paragraphs, such as a heading or a closing brace, repeat in all real text
_VERSION = 1  # raise it when the texts change

_ROFF = [
    (re.compile(r"^['.]\s*\\\".*\n|\\f(\(..|\[\w*\]|.)|\\[&,/:|^%]|\\s[-+]?\d|\\\*?\(..|\\\*?\[\w*\]", re.M), ""),
    (re.compile(r"^\.(?:[BIR]{1,2}|S[HS]) +", re.M), ""),
    (re.compile(r"(?:^['.].*\n)+", re.M), "\n"),
    (re.compile(r"\\([- ])"), r"\1"),
]


def path(kind: str, part: str) -> Path:
    """The UTF-8 file of one kind (or "mixed") and part. The mixed held-out part has over 100 MB."""
    folder = CACHE / f"corpora-{_VERSION}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "corpora.lock"):
        if not folder.exists():
            _build(folder)
    return folder / f"{kind}.{part}.txt"


def read(kind: str, part: str, max_bytes: int = -1) -> bytes:
    """The start of a corpus, ending on a whole character."""
    with path(kind, part).open("rb") as file:
        return file.read(max_bytes).decode(errors="ignore").encode()


def cut(data: bytes, size: int) -> list[bytes]:
    """Consecutive texts of `size` bytes, less the parts of a character at either end."""
    return [data[at : at + size].decode(errors="ignore").encode() for at in range(0, len(data) - size + 4, size)]


def fresh(texts: list[bytes]) -> list[str]:
    """New str objects. CPython keeps the UTF-8 form of a str once asked for it, which would favour a second reader."""
    return [text.decode() for text in texts]


def _build(folder: Path) -> None:
    print(f"Building the corpora in {folder}. This happens once.", file=sys.stderr)
    seen: set[str] = set()
    kinds = {kind: [text for source in SOURCES[kind] for text in _documents(source, seen)] for kind in KINDS}
    kinds["mixed"] = [text for texts in kinds.values() for text in texts]
    partial = folder.with_suffix(".partial")
    partial.mkdir(exist_ok=True)
    for kind, texts in kinds.items():
        parts: dict[str, list[bytes]] = {part: [] for part in PERCENT}
        lots = [part for part, percent in PERCENT.items() for _ in range(percent)]
        for text in sorted(texts, key=_hash):
            parts[lots[_hash(text) % 100]].append(text)
        for part, chosen in parts.items():
            (partial / f"{kind}.{part}.txt").write_bytes(b"".join(chosen))
    partial.rename(folder)


def _hash(data: bytes) -> int:
    return int.from_bytes(hashlib.sha256(data).digest()[:8])


def _documents(source: Source, seen: set[str]) -> Iterator[bytes]:
    room = source.max_bytes
    for name, data in sorted(files(source), key=lambda file: _hash(file[0].encode())):
        text = _manual(data) if name.endswith(".gz") else data.decode(errors="ignore")
        document = "\n\n".join(_new_paragraphs(text, seen)).encode()
        room -= len(document)
        if room < 0:
            return
        yield document


def _new_paragraphs(text: str, seen: set[str]) -> Iterator[str]:
    for paragraph in text.split("\n\n"):
        if len(paragraph) <= _LONGEST_REPEAT or paragraph not in seen:
            seen.add(paragraph)
            yield paragraph


def _manual(data: bytes) -> str:
    """A manual page without most of its markup, which is ASCII and would dilute the language."""
    text = gzip.decompress(data).decode(errors="ignore")
    for pattern, replacement in _ROFF:
        text = pattern.sub(replacement, text)
    return text


def files(source: Source) -> Iterator[tuple[str, bytes]]:
    tar = subprocess.run(["dpkg-deb", "--fsys-tarfile", _package(source.package)], check=True, capture_output=True)
    with tarfile.open(fileobj=io.BytesIO(tar.stdout)) as archive:
        for member in archive:
            if member.isfile() and re.search(source.paths, member.name) and (file := archive.extractfile(member)):
                yield member.name, file.read()


def _package(name: str) -> Path:
    folder = CACHE / "debian"
    folder.mkdir(exist_ok=True)
    if not any(folder.glob(f"{name}_*.deb")):
        command = ["apt-get", "download", "-qq", name]
        if not shutil.which("apt-get") or subprocess.run(command, cwd=folder).returncode:
            sys.exit(
                f"Cannot download Debian 12's package {name}. On Debian 12, run `apt-get update` first. "
                f"Elsewhere, install dpkg and put the package's .deb file in {folder}."
            )
    return max(folder.glob(f"{name}_*.deb"))
