"""`tokpin inspect`."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from tokpin_server.cli.backend import Backend, backend_options
from tokpin_server.cli.inputs import Input, Job
from tokpin_server.cli.options import json_option
from tokpin_server.cli.output import print_json, print_table, progress
from tokpin_server.cli.tokens import all_option, as_object, print_list

if TYPE_CHECKING:
    from tokpin_core.tokenizer import Tokenizer

_CONTROL_TOKENS_SHOWN = 12


@click.command()
@click.argument("reference", metavar="REF")
@click.option("--search", metavar="TEXT", help="List the entries that contain this, in any case.")
@click.option("--single", metavar="STRINGS", multiple=True, help="Tell whether each of these words is one token.")
@click.option("--unreachable", is_flag=True, help="List the entries that no text produces.")
@click.option(
    "--unused",
    metavar="FILE",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, allow_dash=True),
    help="List the entries that this corpus never uses. Repeat it for more files.",
)
@all_option
@json_option
@backend_options()
def inspect(backend: Backend, reference: str, as_json: bool, every_row: bool, **questions: Any) -> None:
    """Describe a tokenizer, or look into its vocabulary."""
    asked = {name: value for name, value in questions.items() if value not in (None, False, ())}
    if asked and backend.server:
        raise click.UsageError(
            f"--{next(iter(asked))} needs the vocabulary, which a server does not send. Use --store."
        )
    tokenizer: Any = backend.open(reference)
    if asked:
        _answer(tokenizer, asked, as_json, every_row)
    else:
        _describe(backend, tokenizer, as_json)


def _describe(backend: Backend, tokenizer: Any, as_json: bool) -> None:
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


class _Listing(NamedTuple):
    heading: str
    rows: Sequence[Sequence[object]]
    objects: list[dict[str, object]]


def _answer(tokenizer: "Tokenizer", asked: dict[str, Any], as_json: bool, every_row: bool) -> None:
    listings = {name: question(tokenizer, asked[name]) for name, question in _QUESTIONS.items() if name in asked}
    if as_json:
        print_json({"digest": tokenizer.digest} | {name: listing.objects for name, listing in listings.items()})
        return
    for index, (name, listing) in enumerate(listings.items()):
        print_list("\n" * bool(index) + listing.heading, listing.rows, every_row or name == "single")


def _entries(tokenizer: "Tokenizer", heading: str, found: Sequence[int], reasons: Sequence[str] = ()) -> _Listing:
    from tokpin_core.analysis.vocabulary import entries

    tokens = entries(tokenizer.spec)
    notes = [{"reason": reason} for reason in reasons] or [{}] * len(found)
    pairs = list(zip(found, notes, strict=True))
    return _Listing(
        heading,
        [(each, tokens[each], *note.values()) for each, note in pairs],
        [{"id": each, **as_object(tokens[each]), **note} for each, note in pairs],
    )


def _search(tokenizer: "Tokenizer", text: str) -> _Listing:
    from tokpin_core.analysis.vocabulary import search

    found = search(tokenizer.spec, text)
    return _entries(tokenizer, f"Entries that contain it: {len(found):,}", found)


def _single(tokenizer: "Tokenizer", lists: tuple[str, ...]) -> _Listing:
    from tokpin_core.analysis.vocabulary import try_strings
    from tokpin_core.utf8 import to_utf8

    def verdict(single: bool, ids: list[int]) -> str:
        return f"{'yes' if single else 'no'} {ids}"

    trials = try_strings(tokenizer, [word for words in lists for word in words.split() or [words]])
    rows = [
        (to_utf8(each.text), verdict(each.single, each.ids), verdict(each.single_after_space, each.ids_after_space))
        for each in trials
    ]
    heading = f"Single tokens: {sum(each.single for each in trials):,} of {len(trials):,}"
    return _Listing(heading, [("string", "alone", "after a space"), *rows], [each._asdict() for each in trials])


def _unreachable(tokenizer: "Tokenizer", _: bool) -> _Listing:
    from tokpin_core.analysis.reach import unreachable

    with progress("Looking for a text that gives each entry"):
        found = unreachable(tokenizer)
    heading = f"Entries that no text produces: {len(found):,}"
    return _entries(tokenizer, heading, [each.id for each in found], [each.reason for each in found])


def _unused(tokenizer: "Tokenizer", paths: tuple[str, ...]) -> _Listing:
    from tokpin_core.analysis.vocabulary import Usage

    usage = Usage(tokenizer.spec)

    def read(source: Input) -> None:
        for ids in tokenizer.encode_stream(source.blocks()):
            usage.add(ids)

    list(Job(tokenizer, paths, None, as_json=False).results(read))
    found = usage.unused()
    return _entries(tokenizer, f"Entries that the corpus never uses: {len(found):,} of {usage.total:,}", found)


_QUESTIONS: dict[str, Callable[["Tokenizer", Any], _Listing]] = {
    "search": _search,
    "single": _single,
    "unreachable": _unreachable,
    "unused": _unused,
}
