"""One huge document through the SDK and the server: its speed beside tiktoken in process, and each end's growth.

The corpus has about 100 MB, so a longer document repeats it. That is far more than the word table holds. Linux only.
"""

import argparse
import asyncio
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import contenders, corpora, harness
from benchmarks.harness import OURS, Cell
from tests import real, servers
from tokpin import AsyncClient, Client

REFERENCE = "o200k_base"
STALL_SECONDS = 2.0
"""A slow reader stops for this long after its first result, and briefly after each of the others."""


def document(size: int) -> Iterator[bytes]:
    """About `size` bytes, ending at the end of a line."""
    while size > 0:
        with corpora.path("mixed", "held-out").open("rb") as file:
            while size > 0 and (block := file.read(1 << 20)):
                size -= len(block)
                yield block
            yield file.readline()


def pauses(slow: bool) -> Iterator[float]:
    yield STALL_SECONDS if slow else 0
    while True:
        yield 0.01 if slow else 0


def through_sync(address: str, size: int, call: str) -> int:
    with Client(address) as client:
        tokenizer, total = client.tokenizer(REFERENCE), 0
        if call == "count":
            return tokenizer.count_stream(document(size))
        for ids, pause in zip(tokenizer.encode_stream(document(size)), pauses("slow" in call), strict=False):
            total += len(ids)
            time.sleep(pause)
        return total


def through_async(address: str, size: int, call: str) -> int:
    async def run() -> int:
        async with AsyncClient(address) as client:
            tokenizer, total, pause = await client.tokenizer(REFERENCE), 0, pauses("slow" in call)
            if call == "count":
                return await tokenizer.count_stream(document(size))
            async for ids in tokenizer.encode_stream(document(size)):
                total += len(ids)
                await asyncio.sleep(next(pause))
            return total

    return asyncio.run(run())


def peak_growth(process: int | str) -> Callable[[], float]:
    """Gives a function for how far, in MB, the process's memory has since peaked above what it is now."""

    def megabytes(field: str) -> float:
        return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) / 1000

    Path(f"/proc/{process}/clear_refs").write_text("5")  # Resets the peak.
    before = megabytes("VmRSS")
    return lambda: megabytes("VmHWM") - before


def measured(through: Callable[[str, int, str], int], address: str, size: int, call: str) -> tuple[int, float, float]:
    """The count, the seconds and this process's growth."""
    through(address, 1, "count")
    growth, start = peak_growth("self"), time.perf_counter()
    return through(address, size, call), time.perf_counter() - start, growth()


def tiktoken_speed() -> float:
    encode = contenders.PEERS["tiktoken"](contenders.subject("o200k")).encode
    data = corpora.read("mixed", "held-out", 20 * corpora.MB)
    return len(data) / corpora.MB / harness.seconds(encode, data.decode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    size = parser.parse_args().megabytes * corpora.MB
    expected, peer_speed = real.load("o200k").count_stream(document(size)), harness.isolated(tiktoken_speed)
    cells = []
    with tempfile.TemporaryDirectory() as store, servers.serve(real.source("o200k"), store=store) as server:
        through_sync(server.address, 1, "count")
        for name, through in (("sync", through_sync), ("async", through_async)):
            for call in ("count", "encode", "encode, slow reader"):
                server_growth = peak_growth(server.worker_pids()[0])
                total, seconds, growth = harness.isolated(measured, through, server.address, size, call, one_core=False)
                if total != expected:
                    raise SystemExit(f"{name} {call} gave {total} tokens, not {expected}.")
                grown = {"SDK growth": f"{growth:.0f} MB", "server growth": f"{server_growth():.0f} MB"}
                labels = {"reader": "slow" if "slow" in call else "fast", "client": name, "call": call.split(",")[0]}
                cells.append(Cell(labels | grown, {OURS: [size / corpora.MB / seconds], "tiktoken": [peer_speed]}))
    harness.report("stream", cells, group_by=["reader"], megabytes=size // corpora.MB)


if __name__ == "__main__":
    main()
