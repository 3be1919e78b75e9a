"""Templates render as they do in transformers."""

import dataclasses
import re
import types

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.chat.models import TEMPLATES, WEATHER, calls, pair, result, says, theirs, with_template
from tokpin_core.errors import InvalidChatError, UnsupportedError, UnsupportedModelError

CONVERSATIONS = {
    "one": [says("user", "Hello")],
    "edges": [says("system", "\n Be brief. \n"), says("user", "\n\nWhy?\n"), says("assistant", " "), says("user", "")],
    "scripts": [says("user", "天気は？ 🌦️"), says("assistant", "Солнечно\r\n"), says("user", "a\x7fb\x00 <b> [1]")],
    "call": [says("user", "Weather?"), calls("a1"), result("a1")],
    "object arguments": [says("user", "Weather?"), calls("a1", arguments={"place": "Åre"}), result("a1")],
    "reasoning": [says("user", "2 + 2?"), says("assistant", "4", reasoning="Count on.", name=None)],
}
OPTIONS = {
    "plain": {},
    "tools": {"tools": [WEATHER, WEATHER]},
    "closed": {"add_generation_prompt": False},
    "arguments": {"template_args": {"enable_thinking": False, "today": "1999", "builtins": ["python", "clock"]}},
}


def assert_equal_to_transformers(name, messages, **options):
    tokenizer, library = pair(name)
    expected = theirs(library, messages, **options)
    assert tokenizer.encode_chat(messages, **options) == expected
    assert tokenizer.encode_chat(messages, parse_special=True, **options) == expected
    count = tokenizer.count_chat(messages, **options)
    assert (count.total, len(count.per_message), count.exact) == (len(expected), len(messages), True)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("conversation", CONVERSATIONS)
@pytest.mark.parametrize("template", TEMPLATES)
def test_ids_equal_transformers(template, conversation, options):
    assert_equal_to_transformers("small", CONVERSATIONS[conversation], template_name=template, **OPTIONS[options])


@pytest.mark.parametrize("conversation", ["one", "edges", "scripts"])
def test_smollm2(conversation):
    assert_equal_to_transformers("smollm2", CONVERSATIONS[conversation])


@pytest.mark.parametrize("conversation", CONVERSATIONS)
@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize("shape", ["metaspace", "prepend"])
def test_tokenizers_that_mark_spaces(shape, template, conversation):
    assert_equal_to_transformers(shape, CONVERSATIONS[conversation], template_name=template)


@settings(max_examples=40)
@given(st.sampled_from(list(TEMPLATES)), st.lists(st.text('ab \n\t"\\é語<|>', max_size=8), min_size=1, max_size=5))
def test_generated_conversations(template, texts):
    messages = [says(("user", "assistant")[index % 2], text) for index, text in enumerate(texts)]
    assert_equal_to_transformers("small", messages, template_name=template)


@pytest.mark.parametrize("content", ["The answer is", "Trailing space ", ""])
@pytest.mark.parametrize("template", TEMPLATES)
def test_continuing_the_last_message(template, content):
    messages = [says("user", "Go on"), says("assistant", content)]
    assert_equal_to_transformers("small", messages, template_name=template, continue_final_message=True)


def test_tools_choose_the_tool_use_template():
    assert_equal_to_transformers("small", CONVERSATIONS["one"])
    assert_equal_to_transformers("small", CONVERSATIONS["one"], tools=[WEATHER])
    tokenizer, _ = pair()
    as_functions = tokenizer.encode_chat(CONVERSATIONS["one"], functions=[WEATHER["function"]])
    assert as_functions == tokenizer.encode_chat(CONVERSATIONS["one"], tools=[WEATHER], template_name="headers")


def test_bos_appears_once():
    tokenizer, _ = pair()
    (bos,) = tokenizer.spec.bos
    ids = tokenizer.encode_chat(CONVERSATIONS["one"], template_name="instruct")
    assert (ids[0], ids.count(bos)) == (bos, 1)


def test_per_message_counts_each_message_s_own_strings():
    tokenizer, _ = pair()
    strings = [["Weather?"], ["weather", '{"place": "Z\\u00fcrich"}'], ["12 °C"]]
    expected = [sum(tokenizer.count_batch(each, add_special_tokens=False)) for each in strings]
    assert tokenizer.count_chat(CONVERSATIONS["call"]).per_message == expected


PARTS = [says("user", [{"type": "text", "text": "One"}, {"type": "text", "text": "two"}])]


def test_a_template_that_reads_parts_gets_them():
    assert_equal_to_transformers("small", PARTS, template_name="thinking")


@pytest.mark.parametrize(("name", "template"), [("small", "headers"), ("small", "instruct"), ("smollm2", None)])
def test_other_templates_get_the_parts_joined(name, template):
    tokenizer, library = pair(name)
    expected = theirs(library, [says("user", "One\ntwo")], template_name=template)
    assert tokenizer.encode_chat(PARTS, template_name=template) == expected


def test_a_template_that_reads_only_parts_gets_strings_as_parts():
    tokenizer = with_template("{% for message in messages %}{{ message.content | join(attribute='text') }}{% endfor %}")
    assert tokenizer.decode(tokenizer.encode_chat([says("user", "Hello "), calls("a"), *PARTS])) == "Hello Onetwo"


def test_null_content_is_empty_where_the_template_needs_a_string():
    tokenizer, library = pair("smollm2")
    expected = theirs(library, [says("user", "Weather?"), says("assistant", ""), result("a1")])
    assert tokenizer.encode_chat(CONVERSATIONS["call"]) == expected


def test_arguments_are_parsed_where_the_template_needs_an_object():
    tokenizer, library = pair()
    options = {"template_name": "headers", "template_args": {"builtins": ["weather"]}}
    expected = theirs(library, [calls("a1", arguments={"place": "Zürich"})], **options)
    assert tokenizer.encode_chat([calls("a1")], **options) == expected


def test_messages_may_be_objects():
    @dataclasses.dataclass
    class Message:
        role: str
        content: str

    class Reply:
        def model_dump(self):
            return says("assistant", "Hi", refusal=None, audio=None, tool_calls=None)

    tokenizer, _ = pair()
    objects = (Message("user", "Hello"), Reply(), types.MappingProxyType(says("user", "Bye")))
    plain = [says("user", "Hello"), says("assistant", "Hi"), says("user", "Bye")]
    assert tokenizer.encode_chat(objects) == tokenizer.encode_chat(plain)


def test_a_lone_surrogate_is_the_replacement_character():
    tokenizer, _ = pair()
    assert tokenizer.encode_chat([says("user", "a\ud83d")]) == tokenizer.encode_chat([says("user", "a\ufffd")])


@pytest.mark.parametrize(
    ("messages", "options", "problem"),
    [
        ([says("assistant", None)], {"template_name": "instruct"}, "rejects this request: Roles must take turns"),
        ([calls("a", "b")], {"template_name": "headers"}, "One call at a time, please."),
        ([says("tool", "no ID")], {"template_name": "instruct"}, "has no attribute 'tool_call_id'"),
        (PARTS, {"template_name": "rag"}, "no chat template 'rag'. Set template_name to one of ['default', "),
        (PARTS, {"template_args": {"messages": []}}, "template_args may not set messages"),
        (PARTS, {"tool": []}, "unknown field `tool`"),
        ([says("user", [{"type": "image_url", "image_url": {"url": "x"}}])], {}, "content[0] cannot be counted"),
        ([says("tool", [{"type": "input_audio"}])], {}, "messages[0].content[0] cannot be counted"),
        ([says("user", [{"type": "text", "text": 7}])], {}, "messages[0].content[0] is not a text part"),
        ([says("user", 7)], {}, "messages[0].content must be a string"),
        ([{"role": "user", "text": "Hello"}], {}, 'messages[0] has no "content"'),
        ([{"content": "Hello"}], {}, "messages[0] is not in OpenAI's chat shape: Object missing required field `role`"),
        ([says("user", "Hello", name=object())], {}, "not made of JSON's types"),
        ("Hello", {}, "Expected `array`, got `str`"),
        ([], {}, "no messages"),
    ],
)
def test_bad_requests_are_explained(messages, options, problem):
    with pytest.raises(InvalidChatError, match=re.escape(problem)):
        pair()[0].count_chat(messages, **options)


def test_a_broken_template_names_its_line():
    with pytest.raises(UnsupportedError, match="not valid Jinja at line 2"):
        with_template("fine\n{% for %}").count_chat(PARTS)


@pytest.mark.parametrize("model", ["gpt-4o", "claude-sonnet-4", "acme/model"])
def test_another_model_is_refused(model):
    with pytest.raises(UnsupportedModelError, match=model):
        pair()[0].count_chat(PARTS, model=model)
