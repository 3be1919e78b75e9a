"""Whatever JSON arrives as a request, the answer is a count or one of the engine's errors."""

from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from tests import real
from tests.chat.models import WEATHER, calls, pair, result, says
from tokpin_core.errors import InvalidArgumentError

REQUEST = {
    "messages": [
        says("system", "Be brief.", name="house"),
        says("user", [{"type": "text", "text": "Hello"}]),
        calls("a"),
        result("a"),
        says("user", "Thanks"),
    ],
    "tools": [WEATHER],
    "tool_choice": {"type": "function", "function": {"name": "weather"}},
}
WORDS = ["type", "text", "image_url", "url", "data:,", "$ref", "#", "anyOf", "items", "array", "function", "\ud800"]
words = st.sampled_from(WORDS)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=3),
    max_leaves=5,
)


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


def changed(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = changed(value[path[0]], path[1:], new)
    return copy


@settings(max_examples=400)
@given(st.sampled_from(list(places(REQUEST))), values)
def test_any_value_in_any_place(path, value):
    request = changed(REQUEST, path, value)
    for tokenizer, model in ((real.load("o200k"), "gpt-4o"), (pair()[0], None)):
        with suppress(InvalidArgumentError):
            total = tokenizer.count_chat(model=model, **request).total
            assert tokenizer.fit_chat(max_tokens=total, model=model, **request) == request["messages"]
