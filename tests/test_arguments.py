"""What callers really pass to the in-process tokenizer, and what it holds on to afterwards."""

import collections
import gc
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests import real, texts
from tokpin_core.errors import InvalidArgumentError, InvalidTextError

pytestmark = pytest.mark.kernels

BATCH = ["Hello world", "", "é"]
IDS = [[15496, 995], [], [2634]]


@pytest.fixture
def gpt2():
    return real.load("gpt2")


@pytest.mark.parametrize("kind", [tuple, iter, np.array, collections.deque, lambda batch: dict.fromkeys(batch).keys()])
def test_a_batch_is_any_iterable(gpt2, kind):
    assert gpt2.encode_batch(kind(BATCH)) == IDS
    assert gpt2.count_batch(kind(BATCH)) == gpt2.count_batch(kind(BATCH), limit=5) == [2, 0, 1]


@pytest.mark.parametrize("text", ["ab", b"ab", bytearray(b"ab"), memoryview(b"ab")])
def test_one_text_is_not_a_batch(gpt2, text):
    for call in (gpt2.encode_batch, gpt2.count_batch):
        with pytest.raises(TypeError, match="not one text"):
            call(text)


@pytest.mark.parametrize(
    "text", [bytearray(b"Hello world"), memoryview(b"Hello world"), memoryview(b"H-e-l-l-o- -w-o-r-l-d")[::2]]
)
def test_a_text_is_any_buffer(gpt2, text):
    assert gpt2.encode(text) == gpt2.spans(text).ids.tolist() == IDS[0]
    assert gpt2.count_stream(text) == gpt2.count_stream([text]) == gpt2.count(text, limit=2) == 2
    assert gpt2.truncate(text, 1).text == gpt2.chunk(text, 1)[0].text == "Hello"


@pytest.mark.parametrize("wrong", [None, 7, ["a"]])
def test_what_is_not_text_is_named(gpt2, wrong):
    for call in (gpt2.encode, gpt2.count, gpt2.spans, lambda text: gpt2.count(text, limit=1)):
        with pytest.raises(TypeError, match=f"text must be str or UTF-8 bytes, not {type(wrong).__name__}"):
            call(wrong)


@pytest.mark.parametrize("limit", [None, 5])
@pytest.mark.parametrize(
    ("wrong", "error"), [(None, TypeError), (float("nan"), TypeError), (b"\xff", InvalidTextError)]
)
def test_a_batch_names_its_bad_item(gpt2, limit, wrong, error):
    with pytest.raises(error, match=r"^text 1: "):
        gpt2.count_batch(["a", wrong, "b"], limit=limit)


@pytest.mark.parametrize("budget", [5.5, float("nan"), "5"])
def test_a_budget_that_is_no_integer_is_refused_even_where_the_text_would_fit(gpt2, budget):
    for call in (
        lambda: gpt2.count("a", limit=budget),
        lambda: gpt2.truncate("a", budget),
        lambda: gpt2.chunk("a", budget),
        lambda: gpt2.chunk("a", 100, overlap=budget),
    ):
        with pytest.raises(TypeError, match="integer"):
            call()


def test_a_numpy_budget_does_not_wrap(gpt2):
    text, budget = " word" * 400, np.uint8(200)
    assert gpt2.truncate(text, budget).count == 200
    assert [chunk.count for chunk in gpt2.chunk(text, budget, overlap=np.uint8(20))] == [200, 200, 40]
    assert gpt2.count(text, limit=budget) > 200


def test_a_stream_that_was_fed_a_wrong_type_gives_no_total(gpt2):
    counter = gpt2.counter()
    with pytest.raises(TypeError):
        counter.feed(None)
    with pytest.raises(InvalidArgumentError, match="finished or failed"):
        counter.finish()


def test_ids_from_a_pipe_come_while_it_is_still_open(gpt2):
    reading, writing = os.pipe()
    with open(reading, "rb") as source, ThreadPoolExecutor(1) as pool, open(writing, "wb", buffering=0) as sink:
        sink.write(b"Hello world and")
        assert pool.submit(next, gpt2.encode_stream(source)).result(timeout=60).tolist() == IDS[0]


@pytest.mark.parametrize("text", ["some words", "some words " * 100, "\ud800"], ids=len)
def test_calls_keep_no_reference(gpt2, text):
    ids = gpt2.encode(text)

    def use():
        return gpt2.encode_array(text), gpt2.count(text), gpt2.decode(ids)

    def held_after(calls):
        for _ in range(calls):
            use()
        gc.collect()
        return sys.getrefcount(text), sys.getrefcount(ids), sys.getallocatedblocks()

    before, after = held_after(200), held_after(200)
    assert after[:2] == before[:2]
    assert after[2] - before[2] < 150


def test_threads_that_share_a_tokenizer_each_get_their_own_ids(gpt2):
    batch = [f"{index} {texts.MIXED}"[: 40 * index] for index in range(400)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(gpt2.encode, batch)) == [real.oracle("gpt2").encode(text) for text in batch]
