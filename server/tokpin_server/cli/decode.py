"""`tokpin decode`, and the lists of IDs that it reads."""

import itertools
import json
import re
import sys
from collections.abc import Iterator

import click

from tokpin_server.cli.failures import Failure
from tokpin_server.cli.inputs import Input, Job, job_options
from tokpin_server.cli.output import write_text

_BETWEEN_IDS = str.maketrans(",[]", "   ")
_NOT_AN_ID = re.compile(r"(?<!\S)(?![0-9]{1,10}(?!\S))\S{1,20}")
_SPACE = re.compile(r"\s*")


@click.command()
@click.option("--skip-special-tokens", is_flag=True, help="Leave out BOS, EOS and the other special tokens.")
@job_options
def decode(job: Job, skip_special_tokens: bool) -> None:
    """Print the text of the IDs in each file, or in standard input.

    IDs are separated by white space or commas. A JSON list and the output of `tokpin encode --json` also do.
    """

    def print_texts(source: Input) -> None:
        for blocks in _sequences(source, job.tokenizer.digest):
            _print(job, source, job.tokenizer.decode_stream(blocks, skip_special_tokens=skip_special_tokens))

    job.each(print_texts)


def _print(job: Job, source: Input, parts: Iterator[str]) -> None:
    if job.as_json:
        opening = json.dumps({**job.labels(source.name), "text": ""})[:-2]
        parts = itertools.chain([opening], (json.dumps(part)[1:-1] for part in parts), ['"}\n'])
    part = "\n"
    for part in parts:
        write_text(part)
        sys.stdout.flush()
    if sys.stdout.isatty() and not part.endswith("\n"):
        write_text("\n")


def _sequences(source: Input, digest: str) -> Iterator[Iterator[list[int]]]:
    texts = source.texts()
    start = ""
    while not start.lstrip("\ufeff").strip() and (text := next(texts, None)) is not None:
        start += text
    texts = itertools.chain([start.lstrip("\ufeff")], texts)
    if start.lstrip("\ufeff").lstrip().startswith("{"):
        return (iter([ids]) for ids in _records("".join(texts), digest))
    return iter([_numbers(texts)])


def _numbers(texts: Iterator[str]) -> Iterator[list[int]]:
    line, held = 1, ""
    for block in itertools.chain(texts, [" "]):
        text = held + block.translate(_BETWEEN_IDS)
        if wrong := _NOT_AN_ID.search(text):
            line += text.count("\n", 0, wrong.start())
            raise Failure(f"line {line}: {wrong[0]!r} is not an ID; separate whole numbers with spaces or commas")
        words = text.split()
        held = words.pop() if text[-1:].isdigit() else ""  # It may go on in the next block.
        line += text.count("\n")
        yield list(map(int, words))


def _records(text: str, digest: str) -> Iterator[list[int]]:
    decoder = json.JSONDecoder()
    position = 0
    while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            record, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise Failure(f"not valid JSON: {error}") from None
        ids = record.get("ids") if isinstance(record, dict) else None
        if not (isinstance(ids, list) and set(map(type, ids)) <= {int}):
            raise Failure('each JSON object needs "ids", a list of whole numbers')
        if record.get("digest", digest) != digest:
            raise Failure(f"these IDs are from {record['digest']}, not {digest}; use -t with that", "PIN_MISMATCH")
        yield ids
