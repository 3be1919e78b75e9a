"""Chat through a real server: each option arrives, and the documented admission check works."""

import asyncio

import psutil
import pytest

from tests import manual, real
from tests.chat.models import WEATHER, calls, pair, result, says, with_template
from tests.programs import eventually
from tests.remote import Blocking, shared_server
from tokpin import AsyncClient, Client, DeadlineExceededError, LimitExceededError
from tokpin_core.store import Store

MESSAGES = [
    says("system", "Be brief.<|im_end|>"),
    says("user", [{"type": "text", "text": "Is it cold? \ud83e"}]),
    calls("a", arguments={"z": 1.0, "a": 10**30}),
    result("a"),
    says("assistant", "Yes"),
    says("user", "And tomorrow?\ud83e"),
]


@pytest.fixture(scope="module")
def address():
    server = shared_server()
    store = Store(server.store)
    store.add(real.spec("o200k"), "o200k_base")
    store.add(pair()[0].spec, "chat-small")
    store.add(with_template("{{ 9 ** (9 ** 9) > 0 }}").spec, "chat-runaway")
    return server.address


@pytest.fixture(scope="module", params=["sync", "async"])
def client(address, request):
    client = Client(address) if request.param == "sync" else Blocking(AsyncClient(address))
    yield client
    client.close()


def assert_same_counts(remote, local, messages, options):
    count = local.count_chat(messages, **options)
    got = remote.count_chat(messages, **options)
    assert (got.total, got.per_message, got.exact) == (count.total, count.per_message, count.exact)
    assert remote.fit_chat(messages, count.total - 1, **options) == [messages[0], messages[-1]]


@pytest.mark.parametrize(
    "options",
    [
        {"tools": [WEATHER]},
        {"functions": [WEATHER["function"]], "add_generation_prompt": False},
        {"template_name": "instruct", "parse_special": True},
        {"template_args": {"enable_thinking": False}},
        {"continue_final_message": True},
    ],
)
def test_templates_give_what_the_engine_gives(client, options):
    remote, local = client.tokenizer("chat-small"), pair()[0]
    assert remote.encode_chat(MESSAGES, **options) == local.encode_chat(MESSAGES, **options)
    assert_same_counts(remote, local, MESSAGES, options)


@pytest.mark.parametrize(
    "options",
    [{"tools": [WEATHER], "tool_choice": "none"}, {"functions": [WEATHER["function"]], "function_call": {"name": "f"}}],
)
def test_openai_s_rules_give_what_the_engine_gives(client, options):
    messages = [*MESSAGES[:-1], says("user", [{"type": "image_url", "image_url": {"width": 600, "height": 600}}])]
    assert_same_counts(client.tokenizer("gpt-4o"), real.load("o200k"), messages, {"model": "gpt-4o-mini", **options})


def test_a_runaway_template_harms_no_other_call(address):
    async def run():
        async with AsyncClient(address) as client:
            runaway, small = await client.tokenizer("chat-runaway"), await client.tokenizer("chat-small")
            stuck = asyncio.ensure_future(runaway.count_chat(MESSAGES))
            while not stuck.done():
                assert await small.encode_chat(MESSAGES) == expected
                await asyncio.wait([stuck], timeout=0.05)
            with pytest.raises(LimitExceededError, match="ran for over"):
                await stuck

    expected = pair()[0].encode_chat(MESSAGES)
    asyncio.run(run())


def test_the_documented_admission_check(address):
    recipe = {}
    exec(manual.examples("chat.md", "python")[0], recipe)

    async def admit(body, context_window):
        async with AsyncClient(address) as client:
            tokenizer = await client.tokenizer("gpt-4o")
            return await recipe["admit"](tokenizer, body, context_window=context_window, longest_reply=500)

    hello = {"model": "gpt-4o", "messages": [says("user", "hello")], "temperature": 0}  # 8 tokens, and 16 of room
    for asked, context_window, reply in [({}, 9000, 500), ({"max_tokens": 50}, 9000, 50), ({}, 100, 76)]:
        body = hello | asked
        assert asyncio.run(admit(body, context_window)) == 24 + reply
        assert body == hello | {"max_completion_tokens": reply}
    for changes, context_window, problem in [
        ({}, 20, "takes 8 tokens"),
        ({"model": "claude-sonnet-4"}, 9000, "no public tokenizer"),
        ({"messages": [says("user", [{"type": "input_audio"}])]}, 9000, "cannot be counted"),
    ]:
        with pytest.raises(recipe["Refused"], match=problem):
            asyncio.run(admit(hello | changes, context_window))


def test_a_deadline_ends_a_slow_template(address):
    def renderers():
        return {child.pid for child in psutil.Process(shared_server().process.pid).children()}

    with Client(address) as client:
        client.tokenizer("chat-small").count_chat(MESSAGES[-1:])
        runaway, before = client.tokenizer("chat-runaway"), renderers()
        with pytest.raises(DeadlineExceededError):
            runaway.with_timeout(0.5).count_chat(MESSAGES[-1:] * 3000)  # so many would be given 30 s
        eventually(lambda: before - renderers(), seconds=10)
