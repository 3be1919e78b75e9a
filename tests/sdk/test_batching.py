"""What is particular to the async client: waiting calls share a request, and stay independent."""

import asyncio
import threading

import pytest

import tokpin
from tests.sdk.scripted import refuse


def run(address, scenario, name="fake"):
    async def main():
        async with tokpin.AsyncClient(address) as client:
            return await asyncio.wait_for(scenario(await client.tokenizer(name)), 30)

    return asyncio.run(main())


def test_waiting_calls_share_one_request(fake):
    batch = ["x" * size for size in range(64)]
    counts = run(fake.address, lambda tok: asyncio.gather(*(tok.count(text, limit=len(text)) for text in batch)))
    assert counts == list(range(64))
    assert fake.batches == [batch]


def test_a_flood_of_calls_is_split_evenly(fake):
    counts = run(fake.address, lambda tok: asyncio.gather(*(tok.count("x" * (size % 9)) for size in range(2000))))
    assert counts == [size % 9 for size in range(2000)]
    assert list(map(len, fake.batches)) == [500] * 4


def test_large_texts_and_other_options_go_apart(fake):
    large = "x" * 100_000
    run(
        fake.address,
        lambda t: asyncio.gather(t.count("a"), t.count(large), t.count("b", parse_special=True), t.count("c")),
    )
    assert sorted(fake.batches) == [["a", "c"], ["b"], [large]]


def test_one_callers_bad_input_touches_no_other(server):
    def calls(tok):
        decodes = [tok.decode([15496]), tok.decode([999_999]), tok.decode([995]), tok.decode([888_888])]
        return asyncio.gather(*decodes, tok.count(b"\xff"), tok.count(None), tok.count("fine"), return_exceptions=True)

    hello, unknown, world, other_unknown, invalid, wrong_type, fine = run(server.address, calls, "gpt2")
    assert (hello, world, fine) == ("Hello", " world", 1)
    assert [type(unknown), type(invalid), type(wrong_type)] == [
        tokpin.UnknownIdError,
        tokpin.InvalidTextError,
        TypeError,
    ]
    assert "999999" in str(unknown)
    assert "888888" in str(other_unknown)
    assert unknown.index is invalid.index is None


def test_a_fault_of_the_server_reaches_every_caller_once(fake):
    fake.faults = [refuse("FAILED_PRECONDITION", "PIN_MISMATCH")]
    first, second = run(fake.address, lambda t: asyncio.gather(t.count("a"), t.count("b"), return_exceptions=True))
    assert first is not second
    assert type(first) is type(second) is tokpin.PinMismatchError
    assert len(fake.batches) == 1


@pytest.mark.parametrize("in_flight", [False, True])
def test_one_callers_cancellation_touches_no_other(fake, in_flight):
    arrived, released = threading.Event(), threading.Event()
    fake.faults = [lambda _: (arrived.set(), released.wait(10))]

    async def scenario(tok):
        first, second = asyncio.create_task(tok.count("a")), asyncio.create_task(tok.count("bb"))
        await (asyncio.to_thread(arrived.wait, 10) if in_flight else asyncio.sleep(0))
        first.cancel()
        await asyncio.wait([first])
        released.set()
        return first.cancelled(), await second

    assert run(fake.address, scenario) == (True, 2)


def test_a_request_that_nobody_waits_for_is_cancelled(fake):
    arrived, ended = threading.Event(), threading.Event()
    fake.faults = [lambda context: (context.add_callback(ended.set), arrived.set(), ended.wait(20))]

    async def scenario(tok):
        call = asyncio.create_task(tok.count("a"))
        await asyncio.to_thread(arrived.wait, 10)
        call.cancel()
        return await asyncio.to_thread(ended.wait, 10), await tok.count("bb")

    assert run(fake.address, scenario) == (True, 2)


def test_a_second_event_loop_is_refused_clearly(fake):
    client = tokpin.AsyncClient(fake.address)
    with asyncio.Runner() as first:
        tokenizer = first.run(client.tokenizer("fake"))
        with pytest.raises(RuntimeError, match="one for each loop"):
            asyncio.run(tokenizer.count("a"))
        first.run(client.close())
