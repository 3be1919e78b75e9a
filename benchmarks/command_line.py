"""The `tokpin` command as a whole process, beside the few lines of tiktoken that would do the same job."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import corpora, harness, stream
from benchmarks.harness import OURS, Cell
from tests import real, servers

TOKPIN = [sys.executable, "-m", "tokpin_server.cli"]
_TIKTOKEN = """
import sys, tiktoken
ids = tiktoken.get_encoding("o200k_base").encode_ordinary(open(sys.argv[2], encoding="utf-8", newline="").read())
print(len(ids) if sys.argv[1] == "count" else " ".join(map(str, ids)))
"""
# A child's peak memory starts from its parent's, so a small process stands between this one and the command.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


def run(command: list[str], output: Path) -> tuple[float, float]:
    """The seconds that a command takes, and its peak memory in MB."""
    with output.open("wb") as file:
        start = time.perf_counter()
        done = subprocess.run([sys.executable, "-Sc", _PEAK, *command], stdout=file, stderr=subprocess.PIPE, check=True)
    return time.perf_counter() - start, int(done.stderr.split()[-1]) / 1000


def compare(verb: str, file: Path, where: list[str], rounds: int) -> Cell:
    commands = {
        OURS: [*TOKPIN, verb, "-t", "o200k_base", *where, str(file)],
        "tiktoken": [sys.executable, "-c", _TIKTOKEN, verb, str(file)],
    }
    outputs = {name: file.with_name(name) for name in commands}
    size = file.stat().st_size / corpora.MB
    cell = Cell({"command": verb, "where": "server" if where else "in process", "file": f"{size:.3g} MB"})
    for number in range(rounds):
        for name in harness.in_turn(commands, number):
            seconds, peak = run(commands[name], outputs[name])
            cell.add(name, 60 / seconds)
            cell.labels[f"{name} peak"] = f"{peak:.0f} MB"
    if outputs[OURS].read_bytes().replace(b" " + bytes(file), b"") != outputs["tiktoken"].read_bytes():
        raise SystemExit(f"The results differ in {cell.labels}.")
    return cell


def count_huge(file: Path, megabytes: int) -> str:
    """tokpin alone, since the script would need over 15 GB."""
    with file.open("wb") as output:
        output.writelines(stream.document(megabytes * corpora.MB))
    before = os.times()
    seconds, peak = run([*TOKPIN, "count", "-t", "o200k_base", str(file)], file.with_name(OURS))
    after = os.times()
    cores = (after.children_user + after.children_system - before.children_user - before.children_system) / seconds
    return f"tokpin count of {megabytes} MB takes {seconds:.1f} s on {cores:.1f} cores, and peaks at {peak:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100, help="the size of the large file")
    parser.add_argument("--huge-megabytes", type=int, default=1000, help="of a file that tokpin counts alone")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TOKPIN_STORE"] = store = f"{folder}/store"
        small, large = Path(folder, "small.txt"), Path(folder, "large.txt")
        small.write_bytes(corpora.read("mixed", "held-out", 4000))
        large.write_bytes(corpora.read("mixed", "held-out", arguments.megabytes * corpora.MB))
        with servers.serve(real.source("o200k"), store=store) as server:
            cells = [
                compare(verb, file, where, arguments.rounds)
                for verb, file in (("count", small), ("count", large), ("encode", large))
                for where in ([], ["--server", server.address])
            ]
        help_seconds = statistics.median(run([*TOKPIN, "--help"], Path(folder, "help"))[0] for _ in range(5))
        huge = count_huge(large, arguments.huge_megabytes)
    harness.report("command-line", cells, unit="runs/min", help_seconds=help_seconds)
    print(f"tokpin --help takes {1000 * help_seconds:.0f} ms", huge, sep="\n")


if __name__ == "__main__":
    main()
