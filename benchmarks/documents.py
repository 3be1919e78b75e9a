"""Counting, streams, spans and chunking in process, beside peers; and how long runs and limits scale."""

import click
import numpy as np

from benchmarks import contenders, corpora, harness
from benchmarks.corpora import MB
from benchmarks.harness import OURS, Cell
from tests import real

BUDGET = 512
RUNS = {"letter": "q", "space": " ", "digit": "7", "mark": "\u0301", "Chinese": "水"}


def race(job: str, calls: dict, check, part: str) -> list[Cell]:
    """Times each call on 1 MB texts that it has not met, after `check` has passed the results for another."""
    cells = []
    for kind in corpora.KINDS:
        sample = corpora.cut(corpora.read(kind, "warm-up", MB), MB)[0].decode()
        check(sample, {name: call(sample) for name, call in calls.items()})
        cell = Cell({"job": job, "kind": kind})
        for number, data in enumerate(corpora.cut(corpora.read(kind, part, 3 * MB), MB)):
            for name in harness.in_turn(calls, number):
                cell.add(name, len(data) / MB / harness.seconds(calls[name], data.decode()))
        cells.append(cell)
    return cells


def all_equal(_, results: dict) -> None:
    if not all(np.array_equal(result, results[OURS]) for result in results.values()):
        raise SystemExit("The results differ.")


def counting(part: str) -> list[Cell]:
    field, _ = contenders.load(contenders.subject("o200k"), ["fastokens", "gigatoken"])
    calls = {name: lambda text, peer=peer: len(peer.encode(text)) for name, peer in field.items()}
    return race("count", calls | {OURS: field[OURS].native.count}, all_equal, part)


def streaming(part: str) -> list[Cell]:
    """No peer streams exactly, so each gets the whole text."""
    field, _ = contenders.load(contenders.subject("o200k"), ["fastokens", "gigatoken"])

    def in_parts(text: str) -> int:
        parts = (text[start : start + 65536] for start in range(0, len(text), 65536))
        return sum(map(len, field[OURS].native.encode_stream(parts)))

    calls = {name: lambda text, peer=peer: len(peer.encode(text)) for name, peer in field.items()}
    return race("encode_stream", calls | {OURS: in_parts}, all_equal, part)


def spans(part: str) -> list[Cell]:
    field, _ = contenders.load(contenders.subject("o200k"), ["tokie"])
    calls = {
        OURS: lambda text: field[OURS].native.spans(text, unit="bytes"),
        "tokie": field["tokie"].native.encode_with_offsets,
    }

    def same_places(_, results: dict) -> None:
        ours = set(zip(results[OURS].starts.tolist(), results[OURS].ends.tolist(), strict=True))
        if len(ours.symmetric_difference(results["tokie"].offsets)) > len(ours) / 100:  # its IDs differ on rare text
            raise SystemExit("The spans differ.")

    return race("spans", calls, same_places, part)


def chunking(part: str) -> list[Cell]:
    import chonkie
    import semchunk

    field, _ = contenders.load(contenders.subject("o200k"), ["tiktoken"])
    ours, encoding = field[OURS].native, field["tiktoken"].native
    calls = {
        OURS: lambda text: ours.chunk(text, BUDGET),
        "semchunk": semchunk.chunkerify(encoding, BUDGET),
        "chonkie": chonkie.RecursiveChunker(encoding, BUDGET),
        "chonkie tokens": chonkie.TokenChunker(encoding, BUDGET),
    }

    def ours_fit(text: str, results: dict) -> None:
        """Chunkers choose different cuts, so only the guarantees can be checked."""
        parts = [chunk.text for chunk in results[OURS]]
        if "".join(parts) != text or max(len(encoding.encode_ordinary(part)) for part in parts) > BUDGET:
            raise SystemExit("The chunks lose text or overrun the budget.")

    return race("chunk", calls, ours_fit, part)


def print_scaling() -> None:
    print("\nSeconds for a run of 1 MB and of 10 MB: whole, then in parts of 1 KB")
    for name in ("o200k", "bert", "t5", "mistral"):
        tokenizer = real.load(name)
        tokenizer.count("\u0301 warm")
        for label, unit in RUNS.items():
            runs = [unit.encode() * (size // len(unit.encode())) for size in (MB, 10 * MB)]
            parts = [[run[start : start + 1000] for start in range(0, len(run), 1000)] for run in runs]
            times = [harness.seconds(tokenizer.count, run) for run in runs]
            times += [harness.seconds(tokenizer.count_stream, each) for each in parts]
            print(f"{name:8} {label:8}", *(f"{seconds:7.3f}" for seconds in times))
    tokenizer, text = real.load("o200k"), corpora.read("mixed", "held-out", 100 * MB).decode(errors="ignore")
    head = tokenizer.truncate(text, 8000).text
    limited = min(harness.seconds(lambda: tokenizer.count(text, limit=8000)) for _ in range(20))
    plain = min(harness.seconds(tokenizer.count, head) for _ in range(20))
    print(f"\n100 MB against a limit of 8,000: {limited * 1e6:.0f} µs. Its first 8,000 tokens: {plain * 1e6:.0f} µs.")


JOBS = {"count": counting, "stream": streaming, "spans": spans, "chunk": chunking}


@click.command(help=__doc__)
@click.option("-j", "jobs", multiple=True, type=click.Choice([*JOBS, "scaling"]), default=[*JOBS, "scaling"])
@click.option("--tuning", is_flag=True, help="Use the tuning text, and leave the held-out text for published figures.")
def main(jobs, tuning):
    part = "tuning" if tuning else "held-out"
    if cells := [cell for job in jobs if job in JOBS for cell in harness.isolated(JOBS[job], part)]:
        harness.report("documents", cells, group_by=("job",), part=part)
    if "scaling" in jobs:
        print_scaling()


if __name__ == "__main__":
    main()
