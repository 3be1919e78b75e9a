"""`tokpin inspect`."""

import dataclasses
from typing import TYPE_CHECKING, Any

import click

from tokpin_server.cli.backend import Backend, backend_options
from tokpin_server.cli.options import json_option
from tokpin_server.cli.output import print_json, print_table

if TYPE_CHECKING:
    from tokpin_core.tokenizer import Tokenizer

_CONTROL_TOKENS_SHOWN = 12


@click.command()
@click.argument("reference", metavar="REF")
@json_option
@backend_options()
def inspect(backend: Backend, reference: str, as_json: bool) -> None:
    """Describe a tokenizer."""
    tokenizer: Any = backend.open(reference)
    if backend.server:
        facts = dataclasses.asdict(tokenizer.info)
        del facts["name"], facts["version"]
    else:
        facts = _facts(tokenizer)
    facts["versions"] = [
        f"{each.name}:{each.version}" for each in backend.versions() if each.digest == tokenizer.digest
    ]
    if as_json:
        print_json(facts)
    else:
        print_table([row for name, value in facts.items() for row in _rows(name.replace("_", " "), value)])


def _facts(tokenizer: "Tokenizer") -> dict[str, Any]:
    """What a server tells of a tokenizer, and then what only its spec does."""
    spec = tokenizer.spec
    controls = sorted((token.id, token.content) for token in spec.added_tokens if token.control)
    return {
        "digest": tokenizer.digest,
        "vocab_size": tokenizer.vocab_size,
        "model": type(spec.model).__name__.lower(),
        "bos": spec.bos,
        "eos": spec.eos,
        "control_tokens": {content: number for number, content in controls},
        "chat_templates": [name for name, _ in spec.chat.templates] if spec.chat else [],
        "normalizers": [type(step).__name__ for step in spec.normalizers + spec.rewrites],
        "patterns": [split.pattern for split in spec.splits],
    }


def _rows(label: str, value: Any) -> list[tuple[str, object]]:
    if isinstance(value, dict):
        lines = [f"{number} {content}" for content, number in value.items()]
        if len(lines) > _CONTROL_TOKENS_SHOWN:
            lines[_CONTROL_TOKENS_SHOWN:] = [f"and {len(lines) - _CONTROL_TOKENS_SHOWN} more; --json lists all"]
    else:
        lines = list(value) if isinstance(value, list | tuple) else [value]
    return [("" if index else label, line) for index, line in enumerate(lines or ["none"])]
