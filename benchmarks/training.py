"""`tokpin train` as a whole process, storing included, beside other trainers: time, peak memory and held-out tokens."""

import argparse
import gzip
import io
import os
import re
import shutil
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import tokpin_core
from benchmarks import corpora, harness
from benchmarks.command_line import TOKPIN, run
from benchmarks.corpora import MB, Source
from benchmarks.harness import OURS, Cell
from tokpin_core import training
from tokpin_core.tokenizer import Tokenizer

PEERS = {
    "bpe": ["gigabpe", "gigatoken", "rustbpe", "tokenizers"],
    "wordpiece": ["tokenizers"],
    "unigram": ["sentencepiece"],
}
SLOW = {"gigatoken", "rustbpe", "tokenizers", "sentencepiece"}
"""These run in the first round only."""
PATTERNS = {"bpe": "gpt2"}
HELD_OUT_BYTES = 10 * MB

_MORE_TEXT = [
    *(Source(f"dict-{name}", r"\.dict\.dz$") for name in ("gcide", "wn", "freedict-deu-eng")),
    *(Source(f"libreoffice-help-{name}", r"\.html$") for name in ("ru", "ja", "zh-cn", "ko", "el", "hi", "fr", "cs")),
    Source("linux-source-6.1", r"\.tar\.xz$"),
]


def corpus(megabytes: int) -> Path:
    """The mixed text, and past its end dictionaries, help pages in eight languages and Linux's C files."""
    path = corpora.path("mixed", "held-out").with_name(f"training-{megabytes}.txt")
    if not path.exists():
        with path.with_suffix(".partial").open("wb") as file:
            for text in _texts():
                room = megabytes * MB - file.tell()
                file.write(text[:room].decode(errors="ignore").encode())
                if len(text) >= room:
                    break
            else:
                sys.exit(f"There are only {file.tell() // MB} MB of text.")
        path.with_suffix(".partial").rename(path)
    return path


def _texts() -> Iterator[bytes]:
    yield corpora.read("mixed", "held-out")
    for source in _MORE_TEXT:
        for name, data in corpora.files(source):
            if name.endswith(".xz"):
                with tarfile.open(fileobj=io.BytesIO(data)) as archive:
                    members = (member for member in archive if member.isfile() and member.name.endswith(".c"))
                    yield from (archive.extractfile(member).read() for member in members)
            else:
                yield gzip.decompress(data) if name.endswith(".dz") else re.sub(rb"\s*(<[^>]*>\s*)+", b"\n", data)


def compare(algorithm: str, file: Path, arguments: argparse.Namespace, folder: Path) -> Cell:
    size, store = str(arguments.vocab_size), folder / "store"
    pattern = ["--pattern", PATTERNS[algorithm]] if algorithm in PATTERNS else []
    ours = ["--algorithm", algorithm, "--vocab-size", size, *pattern, "--name", "timed", "--store", str(store)]
    commands = {OURS: [*TOKPIN, "train", *ours, str(file)]}
    for peer in PEERS[algorithm]:
        if not arguments.peer or peer in arguments.peer:
            python = arguments.tokenizers_python if peer == "tokenizers" else sys.executable
            script = str(Path(__file__).with_name("training_peers.py"))
            commands[peer] = [python, script, peer, algorithm, str(file), size, str(folder / peer)]

    run(commands[OURS], folder / "output")  # compiles the kernels, and brings the corpus into the page cache
    megabytes, results = file.stat().st_size / MB, {}
    cell = Cell({"algorithm": algorithm, "corpus": f"{megabytes:.0f} MB"})
    for number in range(arguments.rounds):
        for name in harness.in_turn(commands, number):
            if number == 0 or name not in SLOW:
                shutil.rmtree(store, ignore_errors=True)
                results[name] = seconds, peak = run(commands[name], folder / "output")
                print(f"{algorithm}, {name}: {seconds:.2f} s, {peak:.0f} MB", flush=True)
            cell.add(name, megabytes / results[name][0])
    cell.labels["peak MB"] = ", ".join(f"{name} {results[name][1]:.0f}" for name in commands)
    judge = PEERS[algorithm][-1]
    cell.labels["held-out tokens"] = "-"
    if judge in commands:
        ratio = token_ratio(algorithm, file, arguments.vocab_size, folder / judge)
        cell.labels["held-out tokens"] = f"{ratio:.4f}x {judge}'s"
    return cell


def token_ratio(algorithm: str, file: Path, size: int, their_result: Path) -> float:
    """The peers learn from lines, and sentencepiece never sees a line's end. So here tokpin is given the same."""
    end = b"\n" if algorithm == "unigram" else b""
    options = training.Options(algorithm=algorithm, vocab_size=size, pattern=PATTERNS.get(algorithm))
    with file.open("rb") as lines:
        ours = Tokenizer(training.train((line.removesuffix(end) for line in lines), options).spec)
    held_out = [line.removesuffix(end) for line in io.BytesIO(corpora.read("mixed", "tuning", HELD_OUT_BYTES))]
    return sum(ours.count_batch(held_out)) / sum(tokpin_core.load(str(their_result)).count_batch(held_out))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-a", "--algorithm", action="append", choices=PEERS, help="by default, all")
    parser.add_argument("-p", "--peer", action="append", choices=sorted({*SLOW, "gigabpe"}), help="by default, all")
    parser.add_argument("--megabytes", type=int, default=60, help="600 downloads about 200 MB of Debian packages")
    parser.add_argument("--vocab-size", type=int, default=32_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--tokenizers-python",
        default=".venv/bin/python",
        help="a Python with tokenizers 0.23, since 1.x has no trainers; `make test` installs the default",
    )
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    file = corpus(arguments.megabytes)
    algorithms = [name for name in arguments.algorithm or PEERS if set(arguments.peer or PEERS[name]) & {*PEERS[name]}]
    with tempfile.TemporaryDirectory() as folder:
        cells = [compare(algorithm, file, arguments, Path(folder)) for algorithm in algorithms]
    harness.report(f"training-{arguments.megabytes}", cells, vocab_size=arguments.vocab_size)


if __name__ == "__main__":
    main()
