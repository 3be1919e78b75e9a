"""`tokpin train`."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from tokpin_server.cli.backend import Backend, backend_options
from tokpin_server.cli.corpus_files import CorpusFiles
from tokpin_server.cli.options import json_option
from tokpin_server.cli.output import print_version, progress

_COUNT = click.IntRange(min=1)
_FIGURES = ("vocab_size", "documents", "corpus_bytes", "distinct_words")


@click.command()
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True, path_type=Path)
)
@click.option("--name", required=True, help="The name to add a version to.")
@click.option("--vocab-size", type=_COUNT, required=True, metavar="N", help="All IDs, special tokens included.")
@click.option("--algorithm", type=click.Choice(["bpe", "wordpiece", "unigram"]), default="bpe", show_default=True)
@click.option("--pattern", help="What a word is: gpt2, cl100k, o200k or a regular expression.")
@click.option(
    "--normalizer",
    "normalizers",
    metavar="NAME",
    multiple=True,
    help="nfc, nfd, nfkc, nfkd, lowercase, strip_accents or bert. Repeat it to apply several in order.",
)
@click.option("--special-token", "special_tokens", metavar="TEXT", multiple=True, help="Repeat it for each.")
@click.option("--min-frequency", type=click.IntRange(min=0), metavar="N", help="Nothing rarer becomes a token.")
@click.option("--max-token-bytes", type=_COUNT, metavar="N", help="The most text that a token may stand for.")
@click.option("--end-of-word", metavar="SUFFIX", help="Train BPE on characters, ending words with this: '</w>'.")
@click.option("--base", metavar="REF", help="A BPE tokenizer to extend. Every one of its IDs is kept.")
@click.option("--field", metavar="NAME", help="Read every file as JSON Lines, with the text in this field.")
@click.option("--threads", type=_COUNT, metavar="N", help="In process only. The result is the same for any number.")
@click.option("--max-memory-mb", type=_COUNT, metavar="N", help="In process only: the memory cap, by default 16 GiB.")
@json_option
@backend_options(admin=True)
def train(
    backend: Backend,
    files: tuple[Path, ...],
    name: str,
    base: str | None,
    field: str | None,
    threads: int | None,
    max_memory_mb: int | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Train a tokenizer, store it as a new version, and print its pin.

    Each FILE is UTF-8 text, a folder of such files, or - for standard input, and may be gzipped. A .jsonl or .ndjson
    file is JSON Lines, with its text in the field "text" unless --field names another.
    """
    if backend.server and (threads or max_memory_mb):
        raise click.UsageError("--threads and --max-memory-mb do not apply to a server. Leave them out.")
    corpus = CorpusFiles(files, field)
    options = {option: value for option, value in options.items() if value}
    with _Bars(corpus) as bars, corpus.naming_files():
        if backend.server:
            version = result = backend.client.train(corpus, name=name, base=base, progress=bars, **options)
        else:
            limits = {"threads": threads} | ({"max_memory": max_memory_mb << 20} if max_memory_mb else {})
            version, result = _train_here(backend, corpus, name, base, options, progress=bars, **limits)
    if result.vocab_size < options["vocab_size"]:
        reached = f"{result.vocab_size:,} of the {options['vocab_size']:,}"
        click.echo(f"The corpus gave only {reached} tokens asked for. More text would give more.", err=True)
    print_version(version, as_json, **{figure: getattr(result, figure) for figure in _FIGURES})


def _train_here(
    backend: Backend, corpus: CorpusFiles, name: str, base: str | None, options: dict[str, Any], **settings: Any
) -> tuple[Any, Any]:
    from tokpin_core import load, references, training

    references.check_name(name)
    checked, store = training.Options(**options), backend.local_store
    base_spec = load(base, store=backend.store).spec if base else None
    result = training.train(corpus, checked, base=base_spec, **settings)
    return store.add(result.spec, name), result


class _Bars(ExitStack):
    """Shows progress events, with a bar for each phase in turn."""

    def __init__(self, corpus: CorpusFiles) -> None:
        super().__init__()
        self._corpus, self._phase = corpus, ""
        self._report: Callable[..., None]

    def __call__(self, event: Any) -> None:
        counting = event.phase == "counting"
        if event.phase != self._phase:
            self.close()
            self._phase = event.phase
            self._report = self.enter_context(progress(event.phase.capitalize(), in_bytes=counting))
        # Only the files know how much is left to count.
        source = self._corpus if counting else event
        self._report(source.done, source.total or None)
