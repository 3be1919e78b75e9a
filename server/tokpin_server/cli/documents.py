"""`tokpin spans`, `tokpin truncate` and `tokpin chunk`."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import click

from tokpin_server.cli.inputs import Flags, Input, Job, flag_options, job_options
from tokpin_server.cli.output import print_json, printable, write_text

WINDOW_CHARACTERS = 4 << 20
"""How much of a large file is chunked at a time."""

max_tokens_option = click.option("--max-tokens", type=click.IntRange(0), required=True, help="BOS and EOS included.")


@click.command()
@click.option("--unit", type=click.Choice(["code_points", "bytes", "utf16"]), default="code_points", show_default=True)
@flag_options
@job_options
def spans(job: Job, flags: Flags, unit: Any) -> None:
    """Print each token's ID, start, end and text."""

    def print_spans(source: Input) -> None:
        text = "".join(source.texts())
        found = job.tokenizer.spans(text, unit=unit, **flags)
        if job.as_json:
            columns = {"ids": found.ids.tolist(), "starts": found.starts.tolist(), "ends": found.ends.tolist()}
            print_json({**job.labels(source.name), "unit": unit, **columns})
            return
        covered = _slicer(text, unit)
        name = f"\t{printable(source.name or '-')}" if len(job.paths) > 1 else ""
        for token, start, end in found:
            write_text(f"{token}\t{start}\t{end}\t{json.dumps(covered(start, end), ensure_ascii=False)}{name}\n")

    job.each(print_spans)


def _slicer(text: str, unit: str) -> Callable[[int, int], str]:
    if unit == "code_points":
        return lambda start, end: text[start:end]
    encoding, width = ("utf-8", 1) if unit == "bytes" else ("utf-16-le", 2)
    data = text.encode(encoding)
    return lambda start, end: data[width * start : width * end].decode(encoding, "backslashreplace")


@click.command()
@max_tokens_option
@click.option("--keep", type=click.Choice(["head", "tail", "ends"]), default="head", show_default=True)
@flag_options
@job_options
def truncate(job: Job, flags: Flags, max_tokens: int, keep: Any) -> None:
    """Print as much of each input as fits a budget."""
    # Twice the budget, so that where a block was cut has no bearing on the tokens that are kept.
    enough = 2 * max_tokens + 64

    def is_enough(text: str) -> bool:
        return job.tokenizer.count(text, limit=enough, **flags) > enough

    def print_truncated(source: Input) -> None:
        texts = source.texts()
        head = _head(texts, is_enough) if keep != "tail" else ""
        tail = _tail(texts, is_enough) if keep != "head" else ""
        cut = job.tokenizer.truncate(head + tail, max_tokens, keep, **flags)
        if job.as_json:
            print_json({**job.labels(source.name), "text": cut.text, "count": cut.count, "truncated": cut.truncated})
        else:
            write_text(cut.text)

    job.each(print_truncated)


def _head(texts: Iterator[str], is_enough: Callable[[str], bool]) -> str:
    head = ""
    while more := _read(texts, len(head) + 1):
        head += more
        if is_enough(head):
            break
    return head


def _tail(texts: Iterator[str], is_enough: Callable[[str], bool]) -> str:
    tail = ""
    while more := _read(texts, max(len(tail), WINDOW_CHARACTERS)):
        tail = more if tail and is_enough(more) else tail + more
    return tail


def _read(texts: Iterator[str], length: int) -> str:
    """At least `length` characters, if there are as many."""
    taken = []
    while length > 0 and (text := next(texts, None)) is not None:
        taken.append(text)
        length -= len(text)
    return "".join(taken)


@click.command()
@max_tokens_option
@click.option("--overlap", type=click.IntRange(0), default=0, help="The most tokens to repeat from the chunk before.")
@flag_options
@job_options
def chunk(job: Job, flags: Flags, max_tokens: int, overlap: int) -> None:
    """Split each input into chunks that fit a budget."""

    def print_chunks(source: Input) -> None:
        for offset, piece in _chunks(
            source.texts(), lambda text: job.tokenizer.chunk(text, max_tokens, overlap, **flags)
        ):
            start, end = offset + piece.start, offset + piece.end
            if job.as_json:
                print_json(
                    {**job.labels(source.name), "start": start, "end": end, "count": piece.count, "text": piece.text}
                )
            else:
                name = f"{printable(source.name)} " if source.name else ""
                write_text(f"--- {name}{start}:{end}, {piece.count} tokens\n{piece.text}\n")

    job.each(print_chunks)


def _chunks(texts: Iterator[str], split: Callable[[str], list[Any]]) -> Iterator[tuple[int, Any]]:
    """Each chunk and the offset of its window. The chunks that a window's edge may have cut open the next window."""
    offset, window = 0, _read(texts, WINDOW_CHARACTERS)
    while more := _read(texts, max(len(window) // 2, WINDOW_CHARACTERS)):
        pieces = split(window)
        settled = _fresh_start(window, pieces, split)
        yield from ((offset, piece) for piece in pieces[:settled])
        rest = pieces[settled].start
        offset, window = offset + rest, window[rest:] + more
    yield from ((offset, piece) for piece in split(window))


def _fresh_start(window: str, pieces: list[Any], split: Callable[[str], list[Any]]) -> int:
    """The last chunk, clear of the window's edge, that also comes out when splitting starts at it.

    With an overlap not all do: a splitter that starts there would stop at the end of the chunk before.
    """
    for index in range(len(pieces) - 4, 0, -1):
        if split(window[pieces[index].start : pieces[index + 3].end])[0].text == pieces[index].text:
            return index
    return 0
