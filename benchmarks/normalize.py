"""Speed of the stages before the splitter, beside the same normalizer in the tokenizer's own library.

The fast peers do not expose their normalizers; `benchmarks.encode` compares whole tokenizers with them.
"""

import time
from collections.abc import Callable, Sequence

import click
import numpy as np

from benchmarks import corpora, harness
from benchmarks.corpora import MB
from tests import real
from tokpin_core.kernels.staging import run_stage
from tokpin_core.kernels.text import END_MARKER, new_text
from tokpin_core.models.compiled import Factory
from tokpin_core.normalizers.chain import compile_chain

TOKENIZERS = ("bert", "modernbert", "t5", "xlmr", "t5_model", "mistral")
TEXT_BYTES = 8192
CAPACITY = 8 * TEXT_BYTES


def time_stages(stages: Sequence[Factory], texts: list[bytes]) -> tuple[float, list[bytes]]:
    """The seconds spent in the stages, and what they make of each text."""
    closures = [stage(CAPACITY) for stage in stages]
    buffers = [new_text(CAPACITY, False) for _ in range(len(stages) + 1)]
    steps, run = list(zip(closures, buffers, buffers[1:], strict=False)), run_stage.compiled
    seconds, results = 0.0, []
    for text in texts:
        for buffer in buffers:
            buffer.size = 0
        buffers[0].size = len(text) + len(END_MARKER)
        buffers[0].data[: buffers[0].size] = np.frombuffer(text + END_MARKER, np.uint8)
        start = time.perf_counter()
        for step in steps:
            run(*step)
        seconds += time.perf_counter() - start
        results.append(buffers[-1].data[: buffers[-1].size].tobytes().removesuffix(END_MARKER))
    return seconds, results


def library_of(tokenizer: str) -> tuple[str, Callable[[str], str]]:
    library = real.oracle(tokenizer).library
    if tokenizer in real.SENTENCEPIECE:
        return "sentencepiece", library.normalize
    return "tokenizers", library.normalizer.normalize_str


def measure(tokenizer: str, kind: str, rounds: int) -> harness.Cell:
    texts = corpora.cut(corpora.read(kind, "held-out", MB), TEXT_BYTES)
    megabytes = sum(map(len, texts)) / MB
    stages = compile_chain(real.spec(tokenizer).normalizers)
    peer, normalize = library_of(tokenizer)
    if time_stages(stages, texts)[1] != [normalize(text.decode()).encode() for text in texts]:
        raise click.ClickException(f"{tokenizer} differs from {peer} on {kind}")
    cell = harness.Cell({"tokenizer": tokenizer, "text": kind})
    for _ in range(rounds):
        cell.add(harness.OURS, megabytes / time_stages(stages, texts)[0])
        cell.add(peer, megabytes / harness.seconds(list, map(normalize, corpora.fresh(texts))))
    return cell


@click.command(help=__doc__)
@click.option("--tokenizer", "-t", "tokenizers", multiple=True, default=TOKENIZERS, type=click.Choice(TOKENIZERS))
@click.option("--rounds", default=3, show_default=True)
def main(tokenizers: tuple[str, ...], rounds: int) -> None:
    cells = [measure(tokenizer, kind, rounds) for tokenizer in tokenizers for kind in corpora.KINDS]
    harness.report("normalize", cells, group_by=["tokenizer"])


if __name__ == "__main__":
    main()
