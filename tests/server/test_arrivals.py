"""Requests that are still on their way, behind a relay that holds back their ends."""

import asyncio
import contextlib
from typing import NamedTuple

import grpc
import pytest

from tests.server.calls import OPTIONS, SERVING, Raw, refusal
from tests.servers import serve
from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire
from tokpin.v1.tokenizer_pb2_grpc import TokenizerServiceStub
from tokpin_server.arrivals import SPARED

MIB = 1 << 20


class Link(NamedTuple):
    address: str
    resume: asyncio.Event
    held: asyncio.Queue
    """Gets an item whenever a connection is held up."""


@contextlib.asynccontextmanager
async def slow_link(server, passed):
    """Each connection stops after it has sent `passed` bytes, until `resume` is set."""
    resume, held = asyncio.Event(), asyncio.Queue()

    async def copy(reader, writer, room):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                if 0 <= room < len(data):
                    held.put_nowait(None)
                    await resume.wait()
                room -= len(data)
                writer.write(data)
                await writer.drain()

    async def relay(reader, writer):
        answers, requests = await asyncio.open_connection(*server.address.split(":"))
        await asyncio.gather(copy(reader, requests, passed), copy(answers, writer, -1))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as listener:
        try:
            yield Link(f"127.0.0.1:{listener.sockets[0].getsockname()[1]}", resume, held)
        finally:
            resume.set()


async def count(address, text, method="Count"):
    """On a connection of its own. Gives the count, or the reason for its refusal."""
    async with grpc.aio.insecure_channel(address, OPTIONS) as channel:
        stub = TokenizerServiceStub(channel)
        try:
            if method == "Count":
                return (await stub.Count(pb.CountRequest(tokenizer="tiny", texts=[text]), timeout=120)).counts[0]
            request = pb.CountStreamRequest(tokenizer="tiny", data=text.encode(), last=True)
            return (await stub.CountStream([request], timeout=120)).count
        except grpc.RpcError as error:
            return error.trailing_metadata().get(wire.REASON_KEY)


@pytest.mark.parametrize("method", ["Count", "CountStream"])
def test_a_burst_too_large_for_memory_is_refused_before_it_has_arrived(store, method):
    text, callers = "a " * 8 * MIB, 20

    async def burst(server):
        async with slow_link(server, len(text) - MIB) as link:
            calls = [asyncio.create_task(count(link.address, text, method)) for _ in range(callers)]
            assert await next(asyncio.as_completed(calls)) == "OVERLOADED"
            assert await count(server.address, "ab") == 1
            assert Raw(server).check() == SERVING
            link.resume.set()
            return await asyncio.gather(*calls)

    with serve(store=store, max_inflight_mb=4) as server:
        assert set(asyncio.run(burst(server))) == {len(text), "OVERLOADED"}
        assert '"error"' not in server.logs().lower()


def test_slow_callers_are_waited_for_while_there_is_room(store):
    text, callers = "a " * 100_000, 5 * SPARED

    async def trickle(server):
        async with slow_link(server, len(text) // 2) as link:
            calls = asyncio.gather(*(count(link.address, text) for _ in range(callers)))
            for _ in range(callers):
                await link.held.get()
            await asyncio.sleep(0.5)
            link.resume.set()
            return await calls

    with serve(store=store) as server:
        assert asyncio.run(trickle(server)) == [len(text)] * callers


def test_a_caller_with_no_token_is_refused_before_its_request_is_read(store):
    async def call(server):
        async with slow_link(server, MIB // 4) as link:
            return await count(link.address, "a " * MIB)

    with serve(store=store, token="a-token-for-reading") as server:
        assert asyncio.run(call(server)) == "UNAUTHENTICATED"


def test_a_call_with_no_request(raw):
    assert refusal(raw.channel.stream_unary(f"/{wire.SERVICE}/Count"), iter([]))[:2] == ("INVALID_ARGUMENT",) * 2


def test_calls_that_end_on_the_way_log_nothing(store):
    async def give_up(server):
        async with slow_link(server, MIB) as link:
            calls = asyncio.gather(*(count(link.address, "a " * MIB) for _ in range(2 * SPARED)))
            for _ in range(2 * SPARED):
                await link.held.get()
            calls.cancel()
            await asyncio.wait([calls])

    with serve(store=store) as server:
        before = server.logs()
        asyncio.run(give_up(server))
        assert refusal(Raw(server).count, "tiny", "a" * wire.MAX_MESSAGE_BYTES).code == "RESOURCE_EXHAUSTED"
        assert Raw(server).count("tiny") == 1
        assert server.logs() == before
