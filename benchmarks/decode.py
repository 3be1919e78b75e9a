"""Decoding speed beside the fastest peers, from IDs to str, in MB of text a second.

The texts mix the four kinds. IDs are given as a list and as a uint32 array, and the results are compared first.
"""

import functools
from collections.abc import Callable
from typing import Any

import click
import numpy as np

from benchmarks import contenders, corpora, harness
from benchmarks.corpora import MB
from benchmarks.harness import OURS, Cell

TOKENIZERS = ("o200k", "gpt2", "bert", "t5", "mistral")
SIZES = {"100B": 100, "4KB": 4096, "1MB": MB}
FORMS = {"list": np.ndarray.tolist, "array": np.copy}
MAX_DIFFERING = 0.05  # the share of texts past which a peer is doing another job, and is left out


def _decoder(name: str, native: Any) -> Callable[[Any], str]:
    if name == "gigatoken":  # it returns bytes
        decode = native.decode
        return lambda ids: decode(ids).decode(errors="replace")
    if name == "tokenizers":
        return functools.partial(native.decode, skip_special_tokens=False)
    return native.decode


def measure(tokenizer: str, sizes: list[str], part: str, rounds: int) -> tuple[list[Cell], list[str]]:
    field, _ = contenders.load(contenders.subject(tokenizer))
    data = b"".join(corpora.read(kind, part, MB // len(corpora.KINDS) + 4) for kind in corpora.KINDS)
    cells, notes = [], set()
    for size in sizes:
        arrays = [field[OURS].encode(text).copy() for text in corpora.fresh(corpora.cut(data, SIZES[size]))]
        expected = [field[OURS].native.decode(ids) for ids in arrays]
        megabytes = sum(len(text.encode()) for text in expected) / MB
        for form, convert in FORMS.items():
            inputs, decoders = [convert(ids) for ids in arrays], {}
            for name, contender in field.items():
                if objection := _objection(decode := _decoder(name, contender.native), inputs, expected):
                    notes.add(f"{tokenizer}, {form}: {name} {objection}, and is left out")
                else:
                    decoders[name] = decode
            cell = Cell({"tokenizer": tokenizer, "size": size, "ids": form})
            for number in range(rounds):
                for name in harness.in_turn(decoders, number):
                    cell.add(name, megabytes / harness.seconds(_one_by_one, decoders[name], inputs))
            if len(decoders) > 1:
                cells.append(cell)
    return cells, sorted(notes)


def _objection(decode: Callable[[Any], str], inputs: list[Any], expected: list[str]) -> str | None:
    try:
        differing = sum(decode(ids) != text for ids, text in zip(inputs, expected, strict=True))
    except (TypeError, ValueError, RuntimeError):
        return "does not take these IDs"
    return "gives other text" if differing > MAX_DIFFERING * len(inputs) else None


def _one_by_one(decode: Callable[[Any], str], inputs: list[Any]) -> None:
    for ids in inputs:
        decode(ids)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("-t", "tokenizers", multiple=True, default=TOKENIZERS, help="A name in tests/real.py.")
@click.option("-s", "sizes", multiple=True, type=click.Choice(list(SIZES)), default=list(SIZES))
@click.option("--rounds", type=click.IntRange(1), default=7)
@click.option("--tuning", is_flag=True, help="Use the tuning text, and leave the held-out text for published figures.")
def main(tokenizers, sizes, rounds, tuning):
    part = "tuning" if tuning else "held-out"
    cells, notes = [], []
    for tokenizer in tokenizers:
        click.echo(f"Timing {tokenizer}", err=True)
        new_cells, new_notes = harness.isolated(measure, tokenizer, sizes, part, rounds)
        cells += new_cells
        notes += new_notes
    harness.report("decode", cells, group_by=("ids",), part=part, notes=notes)
    click.echo("\n".join(notes))


if __name__ == "__main__":
    main()
