"""JSON over HTTP with o200k, beside a plain aiohttp service around each fast peer, and beside raw gRPC.

Each call carries one text that no server has seen. The measure is the server's CPU time, which the speed of this
client does not change. The plain services have no pins, limits or metrics.
"""

import argparse
import asyncio
import contextlib
import json
import multiprocessing
import socket
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

import aiohttp
import grpc
import psutil
import uvloop
from aiohttp import web

from benchmarks import contenders, corpora, harness
from benchmarks.harness import OURS, Cell
from tests import real, servers
from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire

NAME = "o200k_base"
PEERS = ("fastokens", "gigatoken")
GRPC = "tokpin over gRPC"
CASES = (("Count", 100), ("Count", 4096), ("Encode", 4096))
CALLS_AT_ONCE = 16

Call = Callable[[str, str], Awaitable[Any]]
"""From a method and a text to the count or the IDs."""


def _serve_plainly(peer_name: str, listener: socket.socket) -> None:
    harness.use_one_core()
    peer = contenders.PEERS[peer_name](contenders.subject("o200k"))

    async def count(request: web.Request) -> web.Response:
        return web.json_response({"counts": [len(peer.encode(text)) for text in (await request.json())["texts"]]})

    async def encode(request: web.Request) -> web.Response:
        results = [peer.ids(peer.encode(text)) for text in (await request.json())["texts"]]
        return web.json_response(
            {"results": [{"ids": ids if isinstance(ids, list) else ids.tolist()} for ids in results]}
        )

    app = web.Application()
    app.add_routes([web.post(f"/{wire.SERVICE}/Count", count), web.post(f"/{wire.SERVICE}/Encode", encode)])
    web.run_app(app, sock=listener, access_log=None, print=None, loop=uvloop.new_event_loop())


@contextlib.contextmanager
def _plain_service(peer: str) -> Iterator[tuple[str, int]]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = multiprocessing.get_context("spawn").Process(target=_serve_plainly, args=(peer, listener))
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}", process.pid or 0
        finally:
            process.kill()


def _over_http(session: aiohttp.ClientSession, url: str) -> Call:
    async def call(method: str, text: str) -> Any:
        body = json.dumps({"tokenizer": NAME, "texts": [text]}, ensure_ascii=False).encode()
        async with session.post(f"{url}/{wire.SERVICE}/{method}", data=body) as response:
            answer = await response.json()
        return answer["counts"][0] if method == "Count" else answer["results"][0]["ids"]

    return call


def _over_grpc(channel: grpc.aio.Channel) -> Call:
    async def call(method: str, text: str) -> Any:
        request = getattr(pb, f"{method}Request")(tokenizer=NAME, texts=[text]).SerializeToString()
        payload = await channel.unary_unary(f"/{wire.SERVICE}/{method}")(request)
        answer = getattr(pb, f"{method}Response").FromString(payload)
        return answer.counts[0] if method == "Count" else answer.results[0].ids[:]

    return call


async def _run(call: Call, pid: int, method: str, texts: list[str]) -> tuple[float, list[Any]]:
    """Calls a second of server CPU, and the answers."""

    async def share(first: int) -> list[Any]:
        return [await call(method, text) for text in texts[first::CALLS_AT_ONCE]]

    process = psutil.Process(pid)
    before = sum(process.cpu_times()[:2])
    answers = await asyncio.gather(*map(share, range(CALLS_AT_ONCE)))
    return len(texts) / (sum(process.cpu_times()[:2]) - before), answers


async def _measure(http: dict[str, tuple[str, int]], rpc: servers.Server, arguments: argparse.Namespace) -> list[Cell]:
    data, cells = corpora.read("mixed", "tuning" if arguments.tuning else "held-out"), []
    blocks = corpora.cut(data, 4096)
    async with (
        aiohttp.ClientSession(headers={"Content-Type": "application/json"}) as session,
        grpc.aio.insecure_channel(rpc.address) as channel,
    ):
        targets = {name: (_over_http(session, url), pid) for name, (url, pid) in http.items()}
        targets[GRPC] = _over_grpc(channel), rpc.process.pid
        warm_up = corpora.fresh(corpora.cut(corpora.read("mixed", "warm-up"), 4096))
        for target in targets.values():
            await _run(*target, "Count", warm_up)
        for case, (method, size) in enumerate(CASES):
            cells.append(Cell({"method": method, "bytes": str(size)}))
            for number in range(arguments.rounds):
                own = blocks[case :: len(CASES)][number :: arguments.rounds]
                texts = corpora.fresh([text for block in own for text in corpora.cut(block, size)[:4]])
                results = {name: await _run(*targets[name], method, texts) for name in harness.in_turn(targets, number)}
                for name, (speed, answers) in results.items():
                    assert answers == results[OURS][1], f"{name} gives other answers"
                    cells[-1].add(name, speed)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tuning", action="store_true", help="Use the tuning text, not the held-out one.")
    arguments = parser.parse_args()
    with contextlib.ExitStack() as stack:
        # Two servers, so that neither transport finds its words cached by the other.
        ours, rpc = (stack.enter_context(servers.serve(real.source("o200k"))) for _ in range(2))
        http = {OURS: (ours.http, ours.process.pid)} | {
            peer: stack.enter_context(_plain_service(peer)) for peer in PEERS
        }
        cells = asyncio.run(_measure(http, rpc, arguments))
    beside_grpc = [Cell(cell.labels, {OURS: cell.speeds[OURS], GRPC: cell.speeds.pop(GRPC)}) for cell in cells]
    harness.report("http_json", cells, unit="calls a second of server CPU")
    harness.report("http_json_and_grpc", beside_grpc, unit="calls a second of server CPU")


if __name__ == "__main__":
    main()
