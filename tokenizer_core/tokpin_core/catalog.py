"""The tokenizers that tokpin knows by name, and the model names that stand for them. The data is catalog.toml."""

import functools
from pathlib import Path

import msgspec


class Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    digest: str
    source: str | None = None
    url: str | None = None
    sha256: str | None = None
    pattern: str | None = None
    special_tokens: dict[str, int] = {}
    special_runs: list[tuple[int, str, int, int]] = []
    models: tuple[str, ...] = ()
    model_prefixes: tuple[str, ...] = ()

    def all_special_tokens(self) -> dict[str, int]:
        numbered = {
            text.format(number + step): id + step
            for id, text, number, count in self.special_runs
            for step in range(count)
        }
        return self.special_tokens | numbered


@functools.cache
def entries() -> dict[str, Entry]:
    return msgspec.toml.decode(Path(__file__).with_suffix(".toml").read_bytes(), type=dict[str, Entry])


def encoding_for_model(model: str) -> str | None:
    """The catalog name of the tokenizer that an OpenAI model uses."""
    if model.startswith("ft:"):
        model = model.split(":")[1]
    for name, entry in entries().items():
        if model in entry.models or model.startswith(entry.model_prefixes):
            return name
    return None


def find(name_or_model: str) -> str | None:
    return name_or_model if name_or_model in entries() else encoding_for_model(name_or_model)


def name_of(digest: str | None) -> str | None:
    """The catalog name of an artifact, whatever it is called in a store."""
    return next((name for name, entry in entries().items() if entry.digest == digest), None)


def entry_for_file(sha256: str) -> Entry | None:
    return next((entry for entry in entries().values() if entry.sha256 == sha256), None)
