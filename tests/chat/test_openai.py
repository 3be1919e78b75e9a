"""OpenAI's rules: against published counts where there are any, and against the stated rule elsewhere."""

import base64
import io
import json
import os
import re
import socket
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests import real
from tests.chat.models import WEATHER, calls, result, says
from tokpin_core.errors import InvalidChatError, LimitExceededError, UnsupportedError, UnsupportedModelError

HELLO = [says("user", "Hello")]


def count(messages=HELLO, model="gpt-4o", **options):
    name = "cl100k" if re.match(r"gpt-3|gpt-4(-|$)", model) else "o200k"
    return real.load(name).count_chat(messages, model=model, **options)


def tokens(*texts):
    return sum(len(real.oracle("o200k").encode(text)) for text in texts)


def test_published_counts():
    path = os.environ.get("TOKPIN_TEST_CHAT_COUNTS")
    if not path:
        pytest.skip("TOKPIN_TEST_CHAT_COUNTS names no file of published counts")
    cases = [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]
    assert cases
    for case in cases:
        for model, published in case["prompt_tokens"].items():
            over = count(model=model, **case["request"]).total - published
            assert 0 <= over <= (2 if "tools" in case["request"] else 0), (model, case)


def test_messages_cost_three_and_their_values():
    text = "Stop <|endoftext|> here"
    parts = [{"type": "text", "text": "One"}, {"type": "refusal", "refusal": "No"}]
    messages = [says("developer", text, name="ann"), says("user", parts), calls("a", "b", arguments="{}"), result("a")]
    expected = [
        3 + tokens("developer", text, "ann") + 1,
        3 + tokens("user", "One", "No"),
        3 + tokens("assistant") + 2 * (3 + tokens("weather", "{}")),
        3 + tokens("tool", "12 °C", "a"),
    ]
    counted = count(messages)
    assert (counted.per_message, counted.total, counted.exact) == (expected, sum(expected) + 3, False)
    assert real.load("o200k").count_chat(messages) == counted


def tool(schema, **more):
    parameters = {"type": "object", "properties": {"x": schema}, "required": ["x"], **more}
    return {"type": "function", "function": {"name": "f", "parameters": parameters}}


TREE = {"description": "A tree", "properties": {"kids": {"type": "array", "items": {"$ref": "#/$defs/a~1b"}}}}


@pytest.mark.parametrize(
    ("schema", "typescript"),
    [
        ({"type": ["integer", "null"], "default": 4}, "x: number | null, // default: 4"),
        ({"enum": ["é", 2, None], "description": "Two\nlines"}, '// Two\n// lines\nx: "é" | 2 | null,'),
        ({"anyOf": [{"const": "one or more"}, {"type": "array"}]}, 'x: "one or more" | any[],'),
        ({"type": "object", "oneOf": [{"properties": {"a": True}}, {"type": "object"}]}, "x: {\na?: any,\n} | object,"),
        ({"allOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]}, "x: {\na?: any,\n} & {\nb?: any,\n},"),
        ({"properties": {"a": {"type": "boolean", "description": "Inner"}}}, "x: {\n// Inner\na?: boolean,\n},"),
        ({"type": "array", "items": [{"type": "string"}, {"type": "number"}]}, "x: [string, number],"),
        ({"type": "array", "prefixItems": [{"type": "string"}, {"type": "number"}]}, "x: [string, number],"),
        ({"$ref": "#/$defs/a~1b"}, "// A tree\nx: {\nkids?: any[],\n},"),
    ],
)
def test_tools_count_as_typescript(schema, typescript):
    text = f"namespace functions {{\n\ntype f = (_: {{\n{typescript}\n}}) => any;\n\n}} // namespace functions"
    assert count(tools=[tool(schema, **{"$defs": {"a/b": TREE}})]).total - count().total == 9 + tokens(text)


def test_tool_choice():
    named = {"type": "function", "function": {"name": "weather"}}
    totals = [count(tools=[WEATHER], tool_choice=choice).total for choice in (None, "auto", "none", "required", named)]
    assert [total - totals[0] for total in totals] == [0, 0, 1, 7, 7 + tokens("weather")]


def test_schemas_past_the_limits_are_refused():
    deep = {"type": "string"}
    for _ in range(70):
        deep = {"type": "array", "items": deep}
    with pytest.raises(LimitExceededError, match="nested more than 64"):
        count(tools=[tool(deep)])
    doubling = {str(level): {"anyOf": [{"$ref": f"#/$defs/{level + 1}"}] * 2} for level in range(28)}
    for last in ({}, {"enum": ["long" * 9999]}, {"required": ["a"] * 99_999}):
        with pytest.raises(LimitExceededError, match="written out"):
            count(tools=[tool({"$ref": "#/$defs/0"}, **{"$defs": {**doubling, "28": last}})])


def picture(**image):
    return [says("user", [{"type": "image_url", "image_url": image}])]


def image_cost(model="gpt-4o", **image):
    return count(picture(**image), model).total - count([says("user", None)], model).total


@pytest.mark.parametrize(
    ("model", "width", "height", "detail", "cost"),
    [
        # The worked examples in OpenAI's guide to vision.
        ("gpt-4o", 1024, 1024, "high", 765),
        ("gpt-4o", 2048, 4096, "high", 1105),
        ("gpt-4o", 4096, 8192, "low", 85),
        ("gpt-4.1-mini", 1024, 1024, "high", 1659),  # 1,024 patches
        ("gpt-4.1-mini", 1800, 2400, "high", 2353),  # 1,452 patches
        # Never scaled up, however thin.
        ("gpt-4o", 512, 512, "auto", 255),
        ("gpt-4o", 1, 100_000, "auto", 765),
        ("o4-mini", 33, 1, "auto", 4),
        ("gpt-5.5", 3840, 2160, "auto", 9792),
        ("gpt-5.5", 3840, 2160, "high", 2765),
    ],
)
def test_images_of_a_given_size(model, width, height, detail, cost):
    assert image_cost(model, width=width, height=height, detail=detail) == cost


@given(st.sampled_from(["gpt-4o", "gpt-4.1-nano", "gpt-5.5"]), st.integers(1, 9000), st.integers(1, 9000))
def test_no_image_costs_more_than_one_of_unknown_size(model, width, height):
    assert 0 < image_cost(model, width=width, height=height) <= image_cost(model, url="cat.png")


def test_a_url_is_never_fetched():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        assert image_cost(url=f"http://127.0.0.1:{listener.getsockname()[1]}/cat.png") == 85 + 8 * 170
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    ("format", "options"),
    [
        *((format, {}) for format in ("PNG", "GIF", "JPEG", "WEBP")),
        ("JPEG", {"progressive": True, "icc_profile": bytes(200_000)}),
        ("WEBP", {"lossless": True}),
        ("WEBP", {"icc_profile": bytes(99)}),
    ],
)
@pytest.mark.parametrize("encode", [base64.b64encode, base64.encodebytes])
def test_a_data_url_gives_its_size(format, options, encode):
    file = io.BytesIO()
    Image.new("RGB", (321, 97)).save(file, format, **options)
    url = f"data:image/{format.lower()};base64,{encode(file.getvalue()).decode()}"
    assert image_cost("gpt-4.1-nano", url=url) == image_cost("gpt-4.1-nano", width=321, height=97) == 109


@pytest.mark.parametrize(
    ("messages", "options", "problem"),
    [
        ([says("user", [{"type": "input_audio"}])], {}, "messages[0].content[0] cannot be counted"),
        ([says("user", [{"type": "file", "file": {"file_id": "1"}}])], {}, "a part of type 'file'"),
        ([says("assistant", None, audio={"id": "1"})], {}, "messages[0].audio cannot be counted"),
        ([says("assistant", None, tool_calls=[{"type": "custom"}])], {}, "is not a function call"),
        ([says("user", [{"type": "text"}])], {}, "messages[0].content[0].text is not in OpenAI's chat shape"),
        ([says("user", {"text": "Hello"})], {}, "messages[0].content must be a string"),
        (picture(url="cat.png"), {"model": "gpt-3.5-turbo"}, "an image for 'gpt-3.5-turbo'"),
        (picture(url="data:image/png;base64,AAAA"), {}, "not a PNG, JPEG, GIF or WebP"),
        (picture(url="data:image/png;base64,é"), {}, "not a PNG, JPEG, GIF or WebP"),
        (picture(width=5), {}, 'both a "width" and a "height"'),
        (picture(width=0, height=5), {}, "image_url.width is not in OpenAI's chat shape"),
        (HELLO, {"tools": [{"type": "web_search"}]}, "tools[0] cannot be counted"),
        (HELLO, {"tools": [tool({"$ref": "other.json#/a"})]}, "tools[0].function.parameters has a $ref to nothing"),
        (HELLO, {"tools": [tool({"enum": "a"})]}, "Expected `array | null`, got `str`"),
        (HELLO, {"tools": [WEATHER], "tool_choice": "weather"}, "tool_choice must be"),
        (HELLO, {"template_args": {"a": 1}}, "need a chat template"),
    ],
)
def test_what_cannot_be_counted_is_an_error(messages, options, problem):
    with pytest.raises(InvalidChatError, match=re.escape(problem)):
        count(messages, **options)


@pytest.mark.parametrize(
    ("model", "cost"),
    [
        ("gpt-4o-2024-08-06", 85),
        ("gpt-4o-mini-2024-07-18", 2833),
        ("ft:gpt-4.1-2025-04-14:acme::id", 85),
        ("chatgpt-4o-latest", 85),
        ("gpt-4-turbo-2024-04-09", 85),
        ("o1-pro", 75),
        ("gpt-5-chat-latest", 70),
    ],
)
def test_a_model_s_name_finds_its_family(model, cost):
    assert image_cost(model, url="cat.png", detail="low") == cost


@pytest.mark.parametrize(
    ("model", "problem"),
    [
        ("claude-sonnet-4", "'claude-sonnet-4' has no public tokenizer"),
        ("gpt-4", "'gpt-4' uses cl100k_base, not o200k_base"),
        *((name, f"'{name}' is not an OpenAI chat model") for name in ("gpt-99", "gpt-4o-tts", "gpt-oss-20b", "ft:")),
    ],
)
def test_other_models_are_refused_by_name(model, problem):
    with pytest.raises(UnsupportedModelError, match=problem):
        real.load("o200k").count_chat(HELLO, model=model)


def test_what_needs_a_model_or_a_template_says_so():
    with pytest.raises(InvalidChatError, match="Pass `model`"):
        real.load("o200k").count_chat(picture(url="cat.png"))
    with pytest.raises(UnsupportedError, match="Use count_chat"):
        real.load("o200k").encode_chat(HELLO)
    with pytest.raises(UnsupportedError, match="no chat template"):
        real.load("gpt2").count_chat(HELLO)
