"""One real server for the tests of the SDK and the command line, and a way to drive the async client from them."""

import asyncio
import atexit
import contextlib
import functools
import inspect
import tempfile
import threading

from tests import real
from tests.servers import serve
from tokpin import AsyncTokenizer
from tokpin_core.store import Store

NAMES = ("gpt2", "smollm2", "bert", "t5")


@functools.cache
def shared_server():
    """Serves `NAMES` until the tests end. Tests may add to its store, under names of their own."""
    stack = contextlib.ExitStack()
    atexit.register(stack.close)
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="tokpin-store-"))
    for name in NAMES:
        Store(folder).add(real.spec(name), name)
    return stack.enter_context(serve(store=folder))


class Blocking:
    """An async client or tokenizer with the sync one's manners. Its calls run on a loop in another thread."""

    def __init__(self, target):
        self.target = target

    def __getattr__(self, name):
        member = getattr(self.target, name)
        return (lambda *args, **options: _settled(member(*args, **options))) if callable(member) else member


def _settled(result):
    if inspect.isasyncgen(result):
        return _items(result)
    if inspect.isawaitable(result):
        result = _wait(result)
    return Blocking(result) if isinstance(result, AsyncTokenizer) else result


def _items(generator):
    try:
        while (item := _wait(anext(generator, None))) is not None:
            yield item
    finally:
        _wait(generator.aclose())


def _wait(awaitable):
    async def run():
        return await awaitable

    return asyncio.run_coroutine_threadsafe(run(), _loop()).result(60)


@functools.cache
def _loop():
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
