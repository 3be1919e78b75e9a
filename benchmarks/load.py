"""How one worker with o200k holds up under load.

latency   the p99 of a 4 KB count: idle, beside a 1 GB stream, and beside a training job
overload  1 MB counts at twice the rate that the server can answer, with its memory and its health checks
burst     gigabytes of requests at once, with the server's memory at its peak and afterwards (Linux only)
soak      every kind of call, failed and cancelled ones too, with the server's memory as time passes
limits    a request past each limit: how long its refusal takes, and the server's peak memory (Linux only)
"""

import argparse
import asyncio
import collections
import contextlib
import itertools
import multiprocessing
import re
import statistics
import time
from collections.abc import Callable, Iterator
from multiprocessing.synchronize import Event
from pathlib import Path

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from benchmarks import corpora
from tests import oversized, real, servers
from tokpin import AsyncClient, AsyncTokenizer, Client, TokpinError
from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire
from tokpin_server import heap

NAME = "o200k_base"
PAUSE_SECONDS = 0.002
PERIODS = 10
_OWN_CONNECTION = [("grpc.use_local_subchannel_pool", 1)]


def _texts(size: int, part: str = "tuning") -> list[bytes]:
    return corpora.cut(corpora.read("mixed", part), size)


def latency(server: servers.Server, arguments: argparse.Namespace) -> None:
    texts = itertools.cycle(corpora.fresh(_texts(4096, "held-out")))
    with Client(server.address) as client:
        count = client.tokenizer(NAME).count

        def measure(label: str, going_on: Callable[[], bool]) -> float:
            times = []
            while going_on():
                text, start = next(texts), time.perf_counter()
                count(text)
                times.append(1000 * (time.perf_counter() - start))
                time.sleep(PAUSE_SECONDS)
            p99 = statistics.quantiles(times, n=100)[98]
            print(f"{label}: {len(times)} calls, median {statistics.median(times):.2f} ms, p99 {p99:.2f} ms")
            return p99

        end = time.monotonic() + 5
        idle = measure("idle", lambda: time.monotonic() < end)
        for label, job in (("beside a stream", _stream), ("beside training", _train)):
            context = multiprocessing.get_context("spawn")
            other = context.Process(target=job, args=(server.address, arguments.stream_mb, started := context.Event()))
            other.start()
            started.wait(60)
            print(f"    {measure(label, other.is_alive) / idle:.1f}x the idle p99")
            assert other.exitcode == 0


def _stream(address: str, megabytes: int, started: Event) -> None:
    parts = itertools.islice(itertools.cycle(_texts(corpora.MB)), megabytes)
    with Client(address) as client:
        started.set()
        assert sum(map(len, client.tokenizer(NAME).encode_stream(parts)))


def _train(address: str, _: int, started: Event) -> None:
    documents = _texts(corpora.MB, "held-out")[:60]
    with Client(address) as client:
        started.set()
        client.train(documents, name="trained", vocab_size=32_000)


async def overload(server: servers.Server, arguments: argparse.Namespace) -> None:
    requests = itertools.cycle(
        [pb.CountRequest(tokenizer=NAME, texts=[text]).SerializeToString() for text in _texts(corpora.MB)]
    )
    async with grpc.aio.insecure_channel(server.address) as channel:
        count = channel.unary_unary(f"/{wire.SERVICE}/Count")
        outcomes: dict[str, list[float]] = collections.defaultdict(list)

        async def call() -> None:
            start, sent = time.perf_counter(), count(next(requests))
            outcomes[(await sent.code()).name].append(1000 * (time.perf_counter() - start))

        async def keep_calling(end: float) -> None:
            while time.monotonic() < end:
                await call()

        await asyncio.gather(*(keep_calling(time.monotonic() + 3) for _ in range(8)))
        capacity = len(outcomes.pop("OK")) / 3
        print(f"capacity: {capacity:.0f} calls a second")
        watching = asyncio.create_task(_watch(server, arguments.seconds or 30))
        async with asyncio.TaskGroup() as calls:
            for due in itertools.count(time.monotonic(), 1 / (2 * capacity)):
                if watching.done():
                    break
                calls.create_task(call())
                await asyncio.sleep(due - time.monotonic())
        await watching
    for code, times in outcomes.items():
        print(f"{code}: {len(times)} calls, median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms")


async def _watch(server: servers.Server, seconds: float) -> list[float]:
    """Samples memory and health twice a second. Gives the median megabytes of each period."""
    medians, start = [], time.monotonic()
    # On a connection of its own, as a probe is.
    async with grpc.aio.insecure_channel(server.address, _OWN_CONNECTION) as channel:
        for period in range(1, PERIODS + 1):
            memory, health, end = [], [], period * seconds / PERIODS
            while not memory or time.monotonic() < start + end:
                await asyncio.sleep(0.5)
                asked = time.perf_counter()
                answer = await health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=1)
                assert answer.status == answer.SERVING
                health.append(1000 * (time.perf_counter() - asked))
                memory.append(server.memory() / 1e6)
            medians.append(statistics.median(memory))
            sizes = f"median {medians[-1]:4.0f} MB, peak {max(memory):4.0f} MB"
            print(f"to {end:4.0f} s: {sizes}, healthy within {max(health):.0f} ms", flush=True)
    return medians


async def burst(server: servers.Server, _: argparse.Namespace) -> None:
    for calls, megabytes, connections in ((2000, 1, 8), (500, 4, 1), (100, 30, 1), (100, 30, 20)):
        text = _texts(megabytes * corpora.MB, "held-out")[0]
        request = pb.CountRequest(tokenizer=NAME, texts=[text]).SerializeToString()
        channels = [grpc.aio.insecure_channel(server.address, _OWN_CONNECTION) for _ in range(connections)]
        methods = itertools.cycle([channel.unary_unary(f"/{wire.SERVICE}/Count") for channel in channels])
        _reset_peak(server)
        codes = collections.Counter(await asyncio.gather(*(next(methods)(request).code() for _ in range(calls))))
        await asyncio.gather(*(channel.close() for channel in channels))
        answered, peak = codes.pop(grpc.StatusCode.OK), _resident_mb(server, "VmHWM")
        assert list(codes) == [grpc.StatusCode.RESOURCE_EXHAUSTED], codes
        await asyncio.sleep(2 * heap.TRIM_SECONDS)
        sizes = f"peak {peak:.0f} MB, then {_resident_mb(server):.0f} MB"
        print(f"{calls} calls of {megabytes} MB on {connections} connections: {answered} answered, {sizes}")


def _resident_mb(server: servers.Server, field: str = "VmRSS") -> float:
    """What a container caps. The engine reserves far more than it touches."""
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return 1024 * int(re.findall(rf"{field}:\s+(\d+)", status)[0]) / 1e6


def _reset_peak(server: servers.Server) -> None:
    Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")


async def soak(server: servers.Server, arguments: argparse.Namespace) -> None:
    texts, rounds = itertools.cycle(corpora.fresh(_texts(4096, "held-out"))), itertools.count()
    async with AsyncClient(server.address) as client:
        tokenizer = await client.tokenizer(NAME)
        watching = asyncio.create_task(_watch(server, arguments.seconds or 600))

        async def keep_calling() -> None:
            while not watching.done():
                await _every_call(client, tokenizer, texts, next(rounds))

        medians, *_ = await asyncio.gather(watching, *(keep_calling() for _ in range(8)))
    growth = medians[-1] - medians[1]
    print(f"{next(rounds)} rounds of every kind of call; {growth:+.1f} MB from the second period to the last")


async def _every_call(client: AsyncClient, tokenizer: AsyncTokenizer, texts: Iterator[str], number: int) -> None:
    text, parts = next(texts), list(itertools.islice(texts, 16))
    assert await tokenizer.decode(await tokenizer.encode(text)) == text
    assert await tokenizer.count_stream(parts) == await tokenizer.count("".join(parts))
    await tokenizer.spans(text)
    await tokenizer.truncate(text, 100)
    await tokenizer.chunk(text, 100)
    await tokenizer.count_chat([{"role": "user", "content": text}], model="gpt-4o")
    with contextlib.suppress(TokpinError):
        await client.tokenizer(f"missing-{number}")
    with contextlib.suppress(TokpinError):
        await tokenizer.decode([1 << 20])
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(tokenizer.count_stream(itertools.cycle(parts)), 0.005)


def limits(server: servers.Server, _: argparse.Namespace) -> None:
    with Client(server.address) as client:
        client.tokenizer(NAME).count_batch(_texts(corpora.MB))  # starts the threads
    print(f"at rest: {_resident_mb(server):.0f} MB")
    with grpc.insecure_channel(server.address) as channel:
        for name, make in oversized.REQUESTS.items():
            method, payload = make(NAME)
            _reset_peak(server)
            start, call = time.perf_counter(), channel.unary_unary(f"/{wire.SERVICE}/{method}").future(payload)
            code, seconds, peak = call.code().name, time.perf_counter() - start, _resident_mb(server, "VmHWM")
            print(f"{name:30} {len(payload) / 1e6:5.1f} MB  {seconds:5.2f} s  peak {peak:4.0f} MB  {code}")
            assert code in ("OUT_OF_RANGE", "RESOURCE_EXHAUSTED"), server.logs()


def main() -> None:
    parts = {"latency": latency, "overload": overload, "burst": burst, "soak": soak, "limits": limits}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--seconds", type=float, help="of overload (30) and of the soak (600)")
    parser.add_argument("--stream-mb", type=int, default=1000)
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else parts:
        print(f"\n{name}")
        with servers.serve(real.source("o200k")) as server:
            if running := parts[name](server, arguments):
                asyncio.run(running)


if __name__ == "__main__":
    main()
