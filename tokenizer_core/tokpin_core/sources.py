"""Where tokenizers come from: a catalog name, hf:ORG/REPO[@REVISION], or a file or folder."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from tokpin_core import artifact, catalog, downloads, formats, references
from tokpin_core.errors import (
    CorruptArtifactError,
    EngineError,
    InvalidArgumentError,
    InvalidSourceError,
    NotFoundError,
    PinMismatchError,
    UnavailableError,
)
from tokpin_core.formats import companions
from tokpin_core.spec import Spec
from tokpin_core.store import Store, Version

if TYPE_CHECKING:
    from tokpin_core.tokenizer import Tokenizer

SourceName = str | os.PathLike[str]

_MAIN_FILES = (
    *("tokenizer.json", "tekken.json", "tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "spm.model"),
    *("vocab.json", "vocab.txt", "*.tokpin", "*.tiktoken", "tokenizer.model.v*", "*.model"),
)
"""What a folder is read from, best first."""


@dataclasses.dataclass(frozen=True)
class Source:
    spec: Spec
    name: str
    """What to store it under, unless the user has a better one."""


def read_source(
    source: SourceName,
    *,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
    progress: downloads.Progress | None = None,
) -> Source:
    if name := _catalog_name(source):
        if pattern is not None or special_tokens:
            raise InvalidArgumentError(f"{name} has its own pattern and special tokens. Leave those options out.")
        return Source(_read_catalog(name, progress), name)
    if _is_hub(source):
        folder, name = downloads.hub_folder(str(source), _MAIN_FILES, [*companions.PATTERNS, companions.MERGES])
        return Source(_read_file(_main_file(folder), pattern, special_tokens), references.name_from(name))
    if not os.path.exists(path := Path(os.path.expanduser(source))):
        raise NotFoundError(
            f"{os.fspath(source)!r:.200} is not a stored tokenizer, a file or a folder. A source is a path, "
            f"hf:ORG/REPO, an OpenAI model name or one of {', '.join(catalog.entries())}."
        )
    file = _main_file(path) if path.is_dir() else path
    spec = _read_file(file, pattern, special_tokens)
    return Source(spec, catalog.name_of(_digest(spec)) or _name_of_file(file))


def import_source(
    source: SourceName,
    store: Store,
    *,
    name: str | None = None,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
    progress: downloads.Progress | None = None,
) -> Version:
    """Reads a source and stores it. A catalog tokenizer that the store holds whole is not downloaded again."""
    if name is not None:
        references.check_name(name)
    if (known := _catalog_name(source)) and pattern is None and not special_tokens:
        with contextlib.suppress(PinMismatchError, CorruptArtifactError):
            return store.add(store.read(catalog.entries()[known].digest), name or known)
    found = read_source(source, pattern=pattern, special_tokens=special_tokens, progress=progress)
    return store.add(found.spec, name or found.name, source=str(source) if _is_hub(source) else None)


def ensure(source_or_ref: SourceName, store: Store, *, progress: downloads.Progress | None = None) -> Version:
    """The stored version of a reference or a source, which is imported only if the store lacks it."""
    found = _find(source_or_ref, store)
    return found if isinstance(found, Version) else import_source(found, store, progress=progress)


def load(source_or_ref: SourceName, *, store: Store | SourceName | None = None) -> "Tokenizer":
    """A new tokenizer from the store, or else straight from a source. It writes nothing to the store."""
    from tokpin_core.tokenizer import Tokenizer

    store = store if isinstance(store, Store) else Store(store)
    if isinstance(found := _find(source_or_ref, store), Version):
        return store.open(found)
    spec = read_source(found).spec
    return Tokenizer(spec, _digest(spec))


def _find(text: SourceName, store: Store) -> Version | SourceName:
    """What the store has for a reference or a source, or else the source to read."""
    if not isinstance(text, str):
        return text
    if _is_hub(text):
        return store.fetched_from(text) or text
    try:
        reference = references.parse(text)
    except InvalidArgumentError:
        if "sha256:" in text and not os.path.exists(text):
            raise
        return text
    try:
        return store.resolve(text)
    except (NotFoundError, PinMismatchError):
        known = catalog.find(reference.name) if reference.name else catalog.name_of(reference.digest)
        if reference.version is None and reference.digest is None:
            return text
        if known and reference.digest == catalog.entries()[known].digest:
            return known
        if known and reference.digest:
            raise PinMismatchError(
                f"Neither the store nor the catalog has {text}. Import the pinned artifact, or change the pin."
            ) from None
        raise


def _digest(spec: Spec) -> str:
    return artifact.digest_of(artifact.dump(spec))


def _is_hub(source: SourceName) -> bool:
    return isinstance(source, str) and source.startswith("hf:")


def _catalog_name(source: SourceName) -> str | None:
    """A model's prefix also matches files, such as "gpt-4o-vocab.json", so there a path that exists comes first."""
    if not isinstance(source, str) or (source not in catalog.entries() and os.path.exists(source)):
        return None
    return None if "/" in source else catalog.find(source)


def _read_catalog(name: str, progress: downloads.Progress | None) -> Spec:
    entry = catalog.entries()[name]
    if entry.source is not None:
        spec = read_source(entry.source).spec
        if _digest(spec) != entry.digest:
            raise UnavailableError(f"The files of {entry.source} are not the published ones. Clear its cached copy.")
        return spec
    if entry.url is None or entry.sha256 is None:
        raise NotFoundError(
            f"{name} is not in the store, and its licence keeps tokpin from downloading it. "
            "Get its tokenizer.model from the publisher, and run `tokpin import` with that path."
        )
    data = downloads.rank_file(entry.url, entry.sha256, progress)
    return formats.read_bytes(data, pattern=entry.pattern, special_tokens=entry.all_special_tokens())


def _main_file(folder: Path) -> Path:
    for pattern in _MAIN_FILES:
        if len(found := sorted(folder.glob(pattern))) > 1:
            raise InvalidSourceError(f"{folder} holds both {found[0].name} and {found[1].name}. Name the one to read.")
        if found:
            return found[0]
    raise InvalidSourceError(f"{folder} holds no tokenizer file. Name the file, or a folder with a tokenizer.json.")


def _read_file(file: Path, pattern: str | None, special_tokens: Mapping[str, int] | None) -> Spec:
    folder = file.parent
    if file.name == companions.MERGES and (folder / "vocab.json").exists():
        file = folder / "vocab.json"
    paths: Iterable[Path] = (path for each in companions.PATTERNS for path in folder.glob(each))
    beside = {path.relative_to(folder).as_posix(): _bytes_of(path) for path in paths}
    # Also "gpt2-vocab.json" with "gpt2-merges.txt", and OpenAI's "encoder.json" with "vocab.bpe".
    merges = (re.sub(r"vocab\.json$", companions.MERGES, file.name), companions.MERGES, "vocab.bpe")
    if found := [folder / name for name in merges if name != file.name and (folder / name).exists()]:
        beside[companions.MERGES] = _bytes_of(found[0])
    data = _bytes_of(file)
    try:
        return formats.read_bytes(data, pattern=pattern, special_tokens=special_tokens, beside=beside)
    except EngineError as error:
        raise type(error)(f"{file}: {error}") from None


def _bytes_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(formats.MAX_SOURCE_BYTES + 1)
    except OSError as error:
        raise InvalidSourceError(f"Cannot read {path}: {error.strerror}.") from None


def _name_of_file(file: Path) -> str:
    """A file with a conventional name is called after its folder, or its repository in Hugging Face's cache."""
    folder = Path(os.path.abspath(file)).parent
    if file.name not in _MAIN_FILES:
        return references.name_from(file.stem)
    cached = folder.parent.name == "snapshots"
    return references.name_from(folder.parent.parent.name.rpartition("--")[2] if cached else folder.name)
