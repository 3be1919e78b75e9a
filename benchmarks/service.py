"""The service through the SDK and raw gRPC, beside plain services around peers and beside tiktoken in process.

    concurrent  64 async tasks that each count one 4 KB text at a time
    batches     streams of batches of 64 texts of 4 KB, counted and encoded
    single      one blocking count at a time, by size
    chat        a 200,000-token conversation through the async SDK, and how long it holds the event loop

In a comparison every contender gets the same texts, and no server has seen them before.
"""

import argparse
import asyncio
import contextlib
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Any

import grpc

from benchmarks import baseline, contenders, corpora, harness
from benchmarks.harness import OURS, Cell
from tests import servers
from tokpin import AsyncClient, Client
from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1.tokenizer_pb2_grpc import TokenizerServiceStub

TOKENIZER, REFERENCE = "o200k", "o200k_base"
TASKS = BATCH = 64
TEXT_BYTES = 4096
ROUND_BYTES = 3 * corpora.MB

Work = Callable[[list[str]], Awaitable[list[Any]]]


class Bench:
    def __init__(self, arguments: argparse.Namespace, stack: contextlib.ExitStack) -> None:
        self.arguments = arguments
        self.stack = stack
        self.subject = contenders.subject(TOKENIZER)
        self.warm_up = corpora.cut(corpora.read("mixed", "warm-up", ROUND_BYTES), TEXT_BYTES)
        store = stack.enter_context(tempfile.TemporaryDirectory())
        server = stack.enter_context(servers.serve(self.subject.source, store=store, workers=arguments.workers))
        self.address: str = server.address

    def plain(self, peer: str) -> TokenizerServiceStub:
        address = self.stack.enter_context(baseline.serve(TOKENIZER, peer))
        return _stub(address)

    def rounds(self, size: int, skip: int = 0) -> Iterator[list[bytes]]:
        """Texts for each round, after those of `skip` earlier cells."""
        total = ROUND_BYTES * self.arguments.rounds
        data = corpora.read("mixed", "tuning" if self.arguments.tuning else "held-out", (skip + 1) * total)
        if len(data) < (skip + 1) * total - 4:
            raise SystemExit("The corpus is too small for so many rounds.")
        for start in range(skip * total, (skip + 1) * total, ROUND_BYTES):
            yield corpora.cut(data[start : start + ROUND_BYTES], size)

    async def compare(self, cell: Cell, works: dict[str, Work], rounds: Iterator[list[bytes]], per_text: bool) -> Cell:
        for work in works.values():
            await work(corpora.fresh(self.warm_up))
        for number, texts in enumerate(rounds):
            results = []
            for name in harness.in_turn(works, number):
                strings = corpora.fresh(texts)
                start = time.perf_counter()
                results.append(await works[name](strings))
                amount = len(texts) if per_text else sum(map(len, texts)) / corpora.MB
                cell.add(name, amount / (time.perf_counter() - start))
            if any(result != results[0] for result in results):
                raise SystemExit(f"The results differ in {cell.labels}.")
        return cell


def _stub(address: str) -> TokenizerServiceStub:
    return TokenizerServiceStub(grpc.aio.insecure_channel(address, baseline.LARGE_MESSAGES))


async def concurrent(bench: Bench) -> None:
    async def in_tasks(count: Callable[[str], Awaitable[int]], texts: list[str]) -> list[int]:
        counts, waiting = [0] * len(texts), enumerate(texts)

        async def task() -> None:
            for index, text in waiting:
                counts[index] = await count(text)

        await asyncio.gather(*(task() for _ in range(TASKS)))
        return counts

    async def unary(stub: TokenizerServiceStub, text: str) -> int:
        return (await stub.Count(pb.CountRequest(texts=[text]))).counts[0]

    async with AsyncClient(bench.address) as client:
        works = {OURS: partial(in_tasks, (await client.tokenizer(REFERENCE)).count)}
        works |= {peer: partial(in_tasks, partial(unary, bench.plain(peer))) for peer in ("tiktoken", "gigatoken")}
        both = await bench.compare(Cell({}), works, bench.rounds(TEXT_BYTES), per_text=True)
    cells = [
        Cell({"plain service around": peer}, {name: both.speeds[name] for name in (OURS, peer)})
        for peer in works
        if peer != OURS
    ]
    harness.report("service-concurrent", cells, unit="counts/s", workers=bench.arguments.workers)


async def batches(bench: Bench) -> None:
    async def streamed(stub: TokenizerServiceStub, verb: str, texts: list[str]) -> list[Any]:
        request, field = getattr(pb, f"{verb}BatchesRequest"), "counts" if verb == "Count" else "results"
        requests = (
            request(request={"tokenizer": REFERENCE, "texts": texts[start : start + BATCH]})
            for start in range(0, len(texts), BATCH)
        )
        return [getattr(answer.response, field) async for answer in getattr(stub, f"{verb}Batches")(requests)]

    stubs = {OURS: _stub(bench.address)} | {peer: bench.plain(peer) for peer in ("fastokens", "gigatoken")}
    cells = []
    for skip, verb in enumerate(("Count", "Encode")):
        works = {name: partial(streamed, stub, verb) for name, stub in stubs.items()}
        cells.append(await bench.compare(Cell({"call": verb}), works, bench.rounds(TEXT_BYTES, skip), per_text=False))
    harness.report("service-batches", cells, workers=bench.arguments.workers)


async def single(bench: Bench) -> None:
    async def each(count: Callable[[str], int], texts: list[str]) -> list[int]:
        return list(map(count, texts))

    tiktoken = contenders.PEERS["tiktoken"](bench.subject).encode
    with Client(bench.address) as client:
        works = {
            OURS: partial(each, client.tokenizer(REFERENCE).count),
            "tiktoken": partial(each, lambda text: len(tiktoken(text))),
        }
        cells = [
            await bench.compare(Cell({"size": f"{size} KB"}), works, bench.rounds(size * 1000, skip), per_text=False)
            for skip, size in enumerate((4, 32, 1000))
        ]
    harness.report("service-single", cells, workers=bench.arguments.workers)


async def chat(bench: Bench) -> None:
    tiktoken = contenders.PEERS["tiktoken"](bench.subject).encode
    size, rounds = 860_000, 2 * bench.arguments.rounds
    prose = corpora.read("prose", "tuning" if bench.arguments.tuning else "held-out", 2 * rounds * size)
    conversations = iter(corpora.cut(prose, size))
    cells, holds = [Cell({"messages": "1000"}), Cell({"messages": "1"})], []
    async with AsyncClient(bench.address) as client:
        tokenizer = await client.tokenizer(REFERENCE)
        await tokenizer.count_batch(bench.warm_up)
        await tokenizer.count_chat([{"role": "user", "content": "warm"}], model="gpt-4o")
        for cell, data in zip(cells * rounds, conversations, strict=False):
            texts = corpora.cut(data, len(data) // int(cell.labels["messages"]))
            turns = zip(("user", "assistant") * len(texts), corpora.fresh(texts), strict=False)
            messages = [{"role": role, "content": text} for role, text in turns]
            start = time.perf_counter()
            total = (await tokenizer.count_chat(messages, model="gpt-4o")).total
            cell.add(OURS, 1 / (time.perf_counter() - start))
            strings = corpora.fresh(texts)
            start = time.perf_counter()
            in_texts = sum(len(tiktoken(text)) for text in strings)
            cell.add("tiktoken", 1 / (time.perf_counter() - start))
            if total != in_texts + 4 * len(texts) + 3:
                raise SystemExit("The counts differ.")
            in_parts = [message | {"content": [{"type": "text", "text": message["content"]}]} for message in messages]
            for shape in (messages, in_parts):
                holds.append(await _longest_hold(tokenizer.count_chat(shape, model="gpt-4o")))
    harness.report("service-chat", cells, unit="conversations/s", tokens=total, loop_held_ms=holds)
    print(
        f"{total:,} tokens. Longest hold on the loop: median {statistics.median(holds):.1f} ms, worst {max(holds):.1f}"
    )


async def _longest_hold(call: Awaitable[Any]) -> float:
    """The most CPU time, in ms, that the loop spends in one turn while `call` runs."""
    task, longest = asyncio.ensure_future(call), 0.0
    while not task.done():
        start = time.thread_time()
        await asyncio.sleep(0)
        longest = max(longest, time.thread_time() - start)
    await task
    return 1000 * longest


CASES = {case.__name__: case for case in (concurrent, batches, single, chat)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-c", "--case", action="append", choices=CASES)
    parser.add_argument("--workers", type=int, default=1, help="tokpin's; a plain service is one process")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--tuning", action="store_true", help="use the text that is for work on speed")
    arguments = parser.parse_args()
    for name in arguments.case or CASES:
        with contextlib.ExitStack() as stack:
            asyncio.run(CASES[name](Bench(arguments, stack)))


if __name__ == "__main__":
    main()
