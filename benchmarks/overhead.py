"""What the server itself costs.

unary    server CPU for a raw Count of a short text, beside an empty grpc.aio handler; needs h2load
start    seconds until a server with o200k is healthy, and its memory, with the kernels compiled already
"""

import argparse
import asyncio
import contextlib
import multiprocessing
import re
import statistics
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

import grpc
import psutil

from benchmarks import harness
from benchmarks.harness import OURS, Cell
from tests import real, servers
from tokpin import Client
from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire

TEXT = "How many tokens does this short question take, once the gateway has put it to the tokenizer service?"


def unary(store: str, arguments: argparse.Namespace) -> None:
    with (
        servers.serve(store=store) as server,
        _empty_server() as empty,
        Client(server.address) as client,
        tempfile.NamedTemporaryFile() as body,
    ):
        request = pb.CountRequest(tokenizer=client.tokenizer("o200k_base").digest, texts=[TEXT]).SerializeToString()
        Path(body.name).write_bytes(struct.pack(">BI", 0, len(request)) + request)
        targets = {OURS: (server.address, server.process.pid), "empty handler": empty}
        cells = [Cell({"calls at once": str(streams)}) for streams in (1, 32)]
        for cell, streams in zip(cells, (1, 32), strict=True):
            for number in range(arguments.rounds):
                for name in harness.in_turn(targets, number):
                    cell.add(name, _calls_a_cpu_second(*targets[name], body.name, arguments.calls, streams))
        # h2load sees only HTTP's status, which is 200 for a failed call too.
        answered = server.metrics()['tokpin_requests_total{code="OK",method="Count"}']
        assert answered == len(cells) * arguments.rounds * arguments.calls, answered
    harness.report("unary", cells, unit="calls a second of server CPU")
    for cell in cells:
        print(f"{cell.labels}: {1e6 / cell.speed(OURS):.0f} µs a call, {1 / cell.ratio:.2f}x the empty handler's CPU")


def _calls_a_cpu_second(address: str, pid: int, body: str, calls: int, streams: int) -> float:
    process = psutil.Process(pid)
    before = sum(process.cpu_times()[:2])
    headers = ("-H", "content-type: application/grpc", "-H", "te: trailers")
    command = ("h2load", f"-n{calls}", f"-m{streams}", "-d", body, *headers, f"http://{address}/{wire.SERVICE}/Count")
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert re.search(rf"\b{calls} succeeded", report), report
    return calls / (sum(process.cpu_times()[:2]) - before)


@contextlib.contextmanager
def _empty_server() -> Iterator[tuple[str, int]]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve_nothing, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        process.kill()


def _serve_nothing(parent: Connection) -> None:
    async def nothing(request: bytes, context: object) -> bytes:
        return b""

    async def run() -> None:
        handlers = {"Count": grpc.unary_unary_rpc_method_handler(nothing)}
        server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler(wire.SERVICE, handlers)])
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        parent.send((f"127.0.0.1:{port}", psutil.Process().pid))
        await server.wait_for_termination()

    asyncio.run(run())


def start(store: str, arguments: argparse.Namespace) -> None:
    for workers in (1, 2, 4):
        seconds, megabytes = [], []
        for _ in range(arguments.rounds):
            began = time.perf_counter()
            with servers.serve("o200k_base", store=store, workers=workers) as server:
                seconds.append(time.perf_counter() - began)
                with Client(server.address) as client:
                    tokenizer = client.tokenizer("o200k_base")
                    assert len({tokenizer.count(TEXT) for _ in range(100)}) == 1
                megabytes.append(server.memory() / 1e6)
        ready, memory = statistics.median(seconds), statistics.median(megabytes)
        print(f"--workers {workers}: ready in {ready:.2f} s, {memory:.0f} MB in all (proportional set size)")


def main() -> None:
    parts = {"unary": unary, "start": start}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--calls", type=int, default=20_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as store:
        with servers.serve(real.source("o200k"), store=store):
            pass  # imports it, and compiles the kernels
        for name in [arguments.only] if arguments.only else parts:
            parts[name](store, arguments)


if __name__ == "__main__":
    main()
