"""The timing of document streams: early results, back-pressure and early ends."""

import asyncio
import itertools
import sqlite3
import threading
import time

import pytest

import tokpin
from tests import texts

BLOCK = b"one two three four " * 50_000


def test_sync_results_come_before_the_next_part_does(server):
    seen = threading.Semaphore(0)

    def blocks():
        for token in (15496, 11, 995):
            yield [token]
            assert seen.acquire(timeout=10)

    parts = []
    with tokpin.Client(server.address) as client:
        for part in client.tokenizer("gpt2").decode_stream(blocks()):
            parts.append(part)
            seen.release()
    assert parts == ["Hello", ",", " world"]


def test_async_results_come_before_the_next_part_does(server):
    async def main():
        seen = asyncio.Queue()

        async def parts():
            yield "Hello, wor"
            assert await seen.get() == [15496, 11]
            yield "ld"

        async with tokpin.AsyncClient(server.address) as client, asyncio.timeout(10):
            async for ids in (await client.tokenizer("gpt2")).encode_stream(parts()):
                seen.put_nowait(ids.tolist())
        return seen.get_nowait()

    assert asyncio.run(main()) == [995]


def test_a_reader_that_stops_stops_the_writer(connect, server):
    taken = 0

    def endless():
        nonlocal taken
        while True:
            taken += len(BLOCK)
            yield BLOCK

    stream = connect(server.address).tokenizer("gpt2").encode_stream(endless())
    next(stream)
    before = -1
    while before != taken and taken < 64 << 20:
        before = taken
        time.sleep(0.3)
    stream.close()
    assert taken < 64 << 20


def test_more_than_the_connection_buffers_passes_both_ways(connect, server):
    tokenizer = connect(server.address).tokenizer("gpt2")
    assert sum(map(len, tokenizer.encode_stream(itertools.repeat(BLOCK, 30)))) == 30 * 200_000 + 1


@pytest.mark.parametrize("attempt", range(3))
def test_an_error_in_mid_stream_keeps_its_type_while_writing_goes_on(connect, server, attempt):
    parts = itertools.chain([BLOCK, b"\xff"], itertools.repeat(BLOCK))
    with pytest.raises(tokpin.InvalidTextError, match=f"byte {len(BLOCK)}"):
        connect(server.address).tokenizer("gpt2").count_stream(parts)


@pytest.mark.parametrize("bad", [b"\xff", BLOCK * 3 + b"\xff"], ids=["in a request", "in a stream"])
def test_an_error_in_a_split_batch_has_the_callers_index(connect, server, bad):
    with pytest.raises(tokpin.InvalidTextError) as raised:
        connect(server.address).tokenizer("gpt2").count_batch([*["fine"] * 5000, bad, "fine"])
    assert raised.value.index == 5000


def test_a_reused_buffer_is_copied(connect, server):
    def parts(data):
        buffer = bytearray(7)
        for start in range(0, len(data), 7):
            buffer[:] = data[start : start + 7]
            yield buffer

    tokenizer = connect(server.address).tokenizer("gpt2")
    assert tokenizer.count_stream(parts(texts.MIXED.encode())) == tokenizer.count(texts.MIXED)


def test_count_stream_reads_its_parts_on_the_callers_thread(server):
    rows = sqlite3.connect(":memory:").execute("SELECT 'Hello,' UNION ALL SELECT ' world'")
    with tokpin.Client(server.address) as client:
        assert client.tokenizer("gpt2").count_stream(text for (text,) in rows) == 3


def test_an_async_reader(server):
    async def main():
        reader = asyncio.StreamReader()
        reader.feed_data(BLOCK)
        reader.feed_eof()
        async with tokpin.AsyncClient(server.address) as client:
            return await (await client.tokenizer("gpt2")).count_stream(reader)

    assert asyncio.run(main()) == 200_001
