"""Encoding speed beside the fastest peers.

Each tokenizer and size gets a new process. There every contender reads the same warm-up text, which also checks
its IDs. Each round then times text that no contender has met ("unseen"), compares the IDs, and times that text
once more ("seen").
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import click
import numpy as np

from benchmarks import contenders, corpora, harness
from benchmarks.contenders import Contender
from benchmarks.corpora import MB
from benchmarks.harness import OURS, Cell

SIZES = {"100B": 100, "4KB": 4096, "1MB": MB, "100MB": 100 * MB}
ROUND_BYTES = MB
WARM_UP_BYTES = MB  # of each kind
MAX_DIFFERING = 0.25  # the share of texts past which a peer is doing another job, and is left out
QUICK_PEERS = ("fastokens", "gigatoken")


@dataclass(frozen=True)
class Plan:
    kinds: tuple[str, ...]
    peers: tuple[str, ...]
    part: str
    rounds: int
    all_cores: bool


def measure(tokenizer: str, size: str, plan: Plan) -> tuple[list[Cell], list[str]]:
    """The cells of one tokenizer and size, and notes on the peers that were left out or gave other IDs."""
    subject = contenders.subject(tokenizer)
    field, notes = contenders.load(subject, plan.peers)
    notes |= _warm_up(field, plan)
    cells = []
    for kind in ["mixed"] if size == "100MB" else plan.kinds:
        labels = {"tokenizer": tokenizer, "kind": kind, "size": size}
        unseen, seen = Cell(labels | {"text": "unseen"}), Cell(labels | {"text": "seen"})
        for number, texts in enumerate(_rounds(kind, SIZES[size], plan)):
            _time(field, texts, number, plan, unseen)
            for name in _differing(field, texts):
                notes.setdefault(name, "gives other IDs for some timed text")
            _time(field, texts, number, plan, seen)
        cells += [unseen, seen]
    return cells, [f"{tokenizer}: {name} {note}" for name, note in notes.items()]


def _warm_up(field: dict[str, Contender], plan: Plan) -> dict[str, str]:
    texts = [text for kind in corpora.KINDS for text in corpora.cut(corpora.read(kind, "warm-up", WARM_UP_BYTES), 4096)]
    notes = {}
    for name, count in _differing(field, texts).items():
        notes[name] = f"gives other IDs for {count} of {len(texts)} warm-up texts"
        if count > MAX_DIFFERING * len(texts):
            notes[name] += ", and is left out"
            del field[name]
    if len(field) == 1:
        raise SystemExit(f"No peer gives tokpin's IDs: {notes}")
    if plan.all_cores:  # each thread may have a cache of its own
        for contender in field.values():
            contender.encode_many(corpora.fresh(texts))
    return notes


def _rounds(kind: str, size: int, plan: Plan) -> Iterator[list[bytes]]:
    """Other text for each round, for as many rounds as the corpus can fill."""
    step = max(size, ROUND_BYTES)
    data = corpora.read(kind, plan.part, step * plan.rounds)
    return (corpora.cut(block, size) for block in corpora.cut(data, step))


def _differing(field: dict[str, Contender], texts: list[bytes]) -> dict[str, int]:
    """For each peer that disagrees with tokpin, on how many texts."""
    sums = {
        name: np.array([zlib.crc32(np.asarray(c.ids(c.encode(text)), np.uint32)) for text in corpora.fresh(texts)])
        for name, c in field.items()
    }
    return {name: count for name in field if (count := int((sums[name] != sums[OURS]).sum()))}


def _time(field: dict[str, Contender], texts: list[bytes], number: int, plan: Plan, cell: Cell) -> None:
    for name in harness.in_turn(field, number):
        seconds = harness.seconds(_in_one_batch if plan.all_cores else _one_by_one, field[name], corpora.fresh(texts))
        cell.add(name, sum(map(len, texts)) / MB / seconds)


def _one_by_one(contender: Contender, texts: list[str]) -> None:
    encode = contender.encode
    for text in texts:
        encode(text)


def _in_one_batch(contender: Contender, texts: list[str]) -> None:
    contender.encode_many(texts)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("-t", "tokenizers", multiple=True, help=f"{', '.join(contenders.SUBJECTS)}, or a name in tests/real.py.")
@click.option("-k", "kinds", multiple=True, type=click.Choice(corpora.KINDS), default=corpora.KINDS)
@click.option("-s", "sizes", multiple=True, type=click.Choice(list(SIZES)))
@click.option("-p", "peers", multiple=True, type=click.Choice(list(contenders.PEERS)))
@click.option("--rounds", type=click.IntRange(1), default=7, help="At most; the 100 MB text has one.")
@click.option("--all-cores", is_flag=True, help="Time one batch call on every core, not a call a text on one.")
@click.option("--tuning", is_flag=True, help="Use the tuning text, and leave the held-out text for published figures.")
@click.option("--quick", is_flag=True, help=f"--tuning, and by default o200k at 4KB beside {', '.join(QUICK_PEERS)}.")
def main(tokenizers, kinds, sizes, peers, rounds, all_cores, tuning, quick):
    part = "tuning" if tuning or quick else "held-out"
    plan = Plan(kinds, peers or (QUICK_PEERS if quick else tuple(contenders.PEERS)), part, rounds, all_cores)
    available = [size for size in SIZES if SIZES[size] <= corpora.path("mixed", part).stat().st_size]
    if missing := set(sizes) - set(available):
        raise click.UsageError(f"The {part} text is too short for {missing.pop()}.")
    cells, notes = [], []
    for tokenizer in tokenizers or (["o200k"] if quick else contenders.SUBJECTS):
        for size in sizes or (["4KB"] if quick else available):
            click.echo(f"Timing {tokenizer} at {size}", err=True)
            new_cells, new_notes = harness.isolated(measure, tokenizer, size, plan, one_core=not all_cores)
            cells += new_cells
            notes += [note for note in new_notes if note not in notes]
    name = "encode-all-cores" if all_cores else "encode"
    harness.report(name, cells, group_by=("size", "text"), part=part, notes=notes)
    click.echo("\n".join(notes))


if __name__ == "__main__":
    main()
