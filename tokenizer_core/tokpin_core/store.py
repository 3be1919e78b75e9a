"""Named, immutable versions of artifacts.

    artifacts/HEX.tokpin         the canonical bytes, named by their digest
    artifacts/HEX.probes.json    texts and their IDs
    names/NAME/00000001.json     one version: the digest that it stands for

A version record is created only if its number is free, and only after the artifact and the probes are whole. So a
write that stops anywhere leaves no version, and racing writers each get a number of their own.
"""

import logging
import os
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import msgspec
import platformdirs

from tokpin_core import artifact, catalog, probes, references
from tokpin_core.errors import CorruptArtifactError, NotFoundError, PinMismatchError
from tokpin_core.objects import Objects
from tokpin_core.spec import Spec
from tokpin_core.validation import validate

if TYPE_CHECKING:
    from tokpin_core.tokenizer import Tokenizer

_RECORD_KEY = re.compile(r"names/([^/]+)/([0-9]{8})\.json")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Version:
    name: str
    version: int
    digest: str

    @property
    def pin(self) -> str:
        return f"{self.name}@{self.digest}"


@dataclass(frozen=True)
class Stored:
    """A version's files, checked for damage. It can be pickled, and opening it needs no store."""

    version: Version
    artifact: bytes
    probes: bytes

    def open(self) -> "Tokenizer":
        """A new tokenizer, once it has reproduced the probes."""
        tokenizer = _compile(artifact.parse(self.artifact), self.version.digest)
        _check_probes(tokenizer, self.probes)
        return tokenizer


class _Record(msgspec.Struct, omit_defaults=True):
    digest: Annotated[str, msgspec.Meta(pattern=rf"\A{references.DIGEST}\Z")]
    source: str | None = None


class Store:
    """A folder or an S3 prefix: `location`, else TOKPIN_STORE, else the user's data folder. Thread-safe."""

    def __init__(self, location: str | os.PathLike[str] | None = None) -> None:
        default = os.environ.get("TOKPIN_STORE") or platformdirs.user_data_path("tokpin") / "store"
        self.location = os.fspath(location or default)
        self._objects = Objects(self.location)
        self._records: dict[tuple[str, int], _Record] = {}  # spares a listing one read for each version

    def add(self, spec: Spec, name: str, *, source: str | None = None) -> Version:
        """Stores a spec as the next version of `name`, unless it is the latest already.

        Adding it again mends damaged files. `source` is a remote source to remember, for `fetched_from`.
        """
        references.check_name(name)
        validate(spec)
        data = artifact.dump(spec)
        digest = artifact.digest_of(data)
        tokenizer = _compile(spec, digest)
        if (recorded := self._whole_probes(digest)) is None:
            self._objects.replace(_probes_key(digest), probes.record(tokenizer))
        else:
            _check_probes(tokenizer, recorded)
        if self._objects.read(_artifact_key(digest)) != data:
            self._objects.replace(_artifact_key(digest), data)
        return self._append(name, _Record(digest, source))

    def tag(self, ref: str, name: str) -> Version:
        """Makes a stored artifact the next version of `name`."""
        references.check_name(name)
        return self._append(name, _Record(self.fetch(ref).version.digest))

    def resolve(self, ref: str) -> Version:
        """The version that a reference means now. A model name stands for its tokenizer, unless it is stored itself."""
        reference = references.parse(ref)
        if reference.name is None:
            return _newest_with(reference.digest, self.versions(), "this store")
        name, numbers = self._find_name(reference.name)
        if reference.digest is not None:
            return _newest_with(reference.digest, self._readable([(name, each) for each in numbers]), name)
        number = numbers[-1] if reference.version is None else reference.version
        if number not in numbers:
            raise NotFoundError(f"{name} has no version {number}. Its latest is {numbers[-1]}.")
        if (record := self._read_record(name, number)) is None:
            raise _damaged(f"The record of {name}:{number}")
        return Version(name, number, record.digest)

    def versions(self) -> list[Version]:
        """Every version, by name and then by number."""
        return self._readable(self._list("names"))

    def fetched_from(self, source: str) -> Version | None:
        """The newest version that was imported from a remote source."""
        found = [each for each in self.versions() if self._records[each.name, each.version].source == source]
        return found[-1] if found else None

    def read(self, ref: str) -> Spec:
        """The spec of a version, checked against its digest."""
        return artifact.parse(self.fetch(ref).artifact)

    def fetch(self, ref: str | Version) -> Stored:
        version = ref if isinstance(ref, Version) else self.resolve(ref)
        data = self._objects.read(_artifact_key(version.digest))
        if data is None or artifact.digest_of(data) != version.digest:
            raise _damaged(f"The artifact of {version.pin}")
        if (recorded := self._whole_probes(version.digest)) is None:
            raise _damaged(f"The probe file of {version.pin}")
        return Stored(version, data, recorded)

    def open(self, ref: str | Version) -> "Tokenizer":
        """A new tokenizer, once its artifact has passed the digest and the probes."""
        return self.fetch(ref).open()

    def _whole_probes(self, digest: str) -> bytes | None:
        data = self._objects.read(_probes_key(digest))
        return data if data is not None and probes.is_whole(data) else None

    def _append(self, name: str, record: _Record) -> Version:
        number = max((number for _, number in self._list(f"names/{name}")), default=0)
        while number == 0 or (latest := self._read_record(name, number)) is None or latest.digest != record.digest:
            number += 1
            if self._objects.create(_record_key(name, number), msgspec.json.encode(record) + b"\n"):
                break
        return Version(name, number, record.digest)

    def _find_name(self, name: str) -> tuple[str, list[int]]:
        known = catalog.find(name)
        for candidate in (name, known) if known and known != name else (name,):
            if found := self._list(f"names/{candidate}"):
                return candidate, [number for _, number in found]
        advice = f"Run `tokpin import {known}`." if known else "`tokpin list` shows what is; `tokpin import` adds more."
        raise NotFoundError(f"No tokenizer named {name} is in the store. {advice}")

    def _list(self, prefix: str) -> list[tuple[str, int]]:
        matches = map(_RECORD_KEY.fullmatch, self._objects.keys(prefix))
        return sorted((match[1], int(match[2])) for match in matches if match)

    def _readable(self, numbered: list[tuple[str, int]]) -> list[Version]:
        records = ((each, self._records.get(each) or self._read_record(*each)) for each in numbered)
        return [Version(*each, record.digest) for each, record in records if record]

    def _read_record(self, name: str, number: int) -> _Record | None:
        try:
            record = msgspec.json.decode(self._objects.read(_record_key(name, number)) or b"", type=_Record)
        except ValueError:
            _log.warning("The record of %s:%d is damaged.", name, number)
            return None
        self._records[name, number] = record
        return record


def _compile(spec: Spec, digest: str) -> "Tokenizer":
    from tokpin_core.tokenizer import Tokenizer  # Numba takes a while to import, and listing needs none of it

    return Tokenizer(spec, digest)


def _check_probes(tokenizer: "Tokenizer", recorded: bytes) -> None:
    if not probes.all_pass(tokenizer, recorded):
        raise CorruptArtifactError(
            f"This engine does not reproduce the IDs recorded for {tokenizer.digest}, so it will not serve it. "
            "Go back to the release of tokpin that stored it, and report this."
        )


def _newest_with(digest: str | None, versions: list[Version], where: str) -> Version:
    for version in reversed(versions):
        if version.digest == digest:
            return version
    raise PinMismatchError(
        f"No version in {where} has the digest {digest}. Import the pinned artifact, "
        "or change the pin if different IDs are acceptable."
    )


def _damaged(what: str) -> CorruptArtifactError:
    return CorruptArtifactError(f"{what} is damaged or missing. Import the tokenizer again to mend the store.")


def _artifact_key(digest: str) -> str:
    return f"artifacts/{digest.removeprefix('sha256:')}.tokpin"


def _probes_key(digest: str) -> str:
    return f"artifacts/{digest.removeprefix('sha256:')}.probes.json"


def _record_key(name: str, number: int) -> str:
    return f"names/{name}/{number:08}.json"
