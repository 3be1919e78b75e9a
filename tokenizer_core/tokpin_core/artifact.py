"""The artifact: a `Spec` as canonical JSON, whose SHA-256 is the tokenizer's digest. See docs/artifacts.md.

Both directions follow the dataclasses' type hints, so a new field or normalizer needs no code here.
"""

import dataclasses
import functools
import hashlib
import json
import typing
from types import NoneType, UnionType
from typing import Any

import msgspec

from tokpin_core.errors import InvalidSourceError, LimitExceededError, UnsupportedError
from tokpin_core.normalizers.spec import Normalizer
from tokpin_core.spec import Model, Spec
from tokpin_core.validation import MAX_ADDED_TOKENS, check_json_size, check_limit, validate

FORMAT_KEY = "$tokpin"  # sorts before every field, so it opens the file
FORMAT_VERSION = 1
MAX_ARTIFACT_BYTES = 64 << 20

_Fields = dict[str, msgspec.Raw]


def dump(spec: Spec) -> bytes:
    """The canonical bytes of a spec."""
    document = {FORMAT_KEY: FORMAT_VERSION, **_to_plain(spec, Spec)}
    # The standard library, unlike faster writers, promises how it spells floats and escapes.
    data = json.dumps(document, sort_keys=True, separators=(",", ":"), check_circular=False).encode() + b"\n"
    _check_size(data)
    return data


def parse(data: bytes) -> Spec:
    """The spec in an artifact, checked well enough for kernels to trust it."""
    _check_size(data)
    check_json_size(data)
    try:
        fields = msgspec.json.decode(data, type=_Fields)
    except (ValueError, RecursionError) as error:
        raise InvalidSourceError(f"This is not a whole tokpin artifact ({error}). Export or copy it again.") from None
    if FORMAT_KEY not in fields:
        raise InvalidSourceError(f'This is not a tokpin artifact: it has no "{FORMAT_KEY}" field.')
    if (version := _from_json(fields.pop(FORMAT_KEY), int, FORMAT_KEY)) != FORMAT_VERSION:
        raise _too_new(f"format version {version}")
    spec: Spec = _build(Spec, fields, "$")
    validate(spec)
    return spec


def digest_of(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def _check_size(data: bytes) -> None:
    if len(data) > MAX_ARTIFACT_BYTES:
        raise LimitExceededError(f"The artifact has {len(data):,} bytes; the limit is {MAX_ARTIFACT_BYTES:,}.")


def _too_new(feature: str) -> UnsupportedError:
    return UnsupportedError(f"The artifact uses {feature}, which this release does not know. Upgrade tokpin.")


@functools.cache
def _hints(cls: Any) -> dict[str, Any]:
    return typing.get_type_hints(cls)


def _alternatives(hint: Any) -> tuple[Any, ...]:
    return typing.get_args(hint) if isinstance(hint, UnionType) else (hint,)


def _classes(hint: Any) -> dict[str, Any]:
    """The dataclasses that a hint allows, by name."""
    return {each.__name__: each for each in _alternatives(hint) if isinstance(each, type) and _is_record(each)}


def _is_record(value: Any) -> bool:
    return dataclasses.is_dataclass(value)


def _to_plain(value: Any, hint: Any) -> Any:
    if _is_record(value):
        hints = _hints(value.__class__)
        fields = {
            field.name: _to_plain(getattr(value, field.name), hints[field.name])
            for field in dataclasses.fields(value)
            if getattr(value, field.name) != field.default
        }
        return {"type": type(value).__name__, **fields} if isinstance(value, Model | Normalizer) else fields
    if tuple[float, ...] in _alternatives(hint):
        return [float(score) + 0.0 for score in value]  # 0, 0.0 and -0.0 are one score
    if isinstance(value, tuple) and value and _is_record(value[0]):
        return [_to_plain(item, None) for item in value]
    return msgspec.to_builtins(value)


def _from_json(raw: msgspec.Raw, hint: Any, where: str) -> Any:
    if classes := _classes(hint):
        fields = _from_json(raw, _Fields | None if NoneType in _alternatives(hint) else _Fields, where)
        return None if fields is None else _build(_choose(classes, fields, where), fields, where)
    if typing.get_origin(hint) is tuple and _classes(item_hint := typing.get_args(hint)[0]):
        items = _from_json(raw, list[msgspec.Raw], where)
        check_limit(len(items), MAX_ADDED_TOKENS, f"number of entries at {where}")
        return tuple(_from_json(item, item_hint, f"{where}[{index}]") for index, item in enumerate(items))
    try:
        return msgspec.json.decode(raw, type=hint)
    except ValueError as error:
        raise InvalidSourceError(f"The artifact is malformed at {where}: {error!s:.200}.") from None


def _choose(classes: dict[str, Any], fields: _Fields, where: str) -> Any:
    if len(classes) == 1:
        return next(iter(classes.values()))
    if "type" not in fields:
        raise InvalidSourceError(f'The artifact is malformed at {where}: it has no "type".')
    if (name := _from_json(fields.pop("type"), str, where)) not in classes:
        raise _too_new(f"{name!r:.80} at {where}")
    return classes[name]


def _build(cls: Any, fields: _Fields, where: str) -> Any:
    hints = _hints(cls)
    if unknown := fields.keys() - hints.keys():
        raise _too_new(f"the field {min(unknown)!r:.80} at {where}")
    for field in dataclasses.fields(cls):
        if field.default is dataclasses.MISSING and field.name not in fields:
            raise InvalidSourceError(f'The artifact is malformed at {where}: it has no "{field.name}".')
    return cls(**{name: _from_json(raw, hints[name], f"{where}.{name}") for name, raw in fields.items()})
