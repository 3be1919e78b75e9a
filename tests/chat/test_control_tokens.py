"""A control token is one only where the template wrote it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.chat.models import ADDED, SPECIAL, TEMPLATES, calls, controls_in, pair, result, says, theirs, with_template
from tokpin_core.errors import InvalidChatError

FRAGMENTS = [*SPECIAL, *ADDED, "<|", "|>", "im_end", "<|eot", "_id|>", "[", "INST]", "<", " ", "\n", '"', "é", "\x7f"]
hostile_texts = st.lists(st.sampled_from(FRAGMENTS), max_size=5).map("".join)


def everywhere(text):
    """A request with the text in every place that a template reads."""
    schema = {"type": "object", "properties": {text: {"enum": [text]}}}
    tool = {"type": "function", "function": {"name": text, "description": text, "parameters": schema, f"x{text}": 1}}
    messages = [
        says("system", text),
        says("user", f"first {text}", name=text),
        calls(text, name=text, arguments={text: text}),
        result(text, text),
        says("assistant", "", reasoning_content=text),
        says("user", f"last {text}"),
    ]
    return messages, {"tools": [tool], "template_args": {"today": text, "builtins": [f"x{text}", f"{text}x"]}}


@settings(max_examples=60)
@given(st.sampled_from(list(TEMPLATES)), hostile_texts)
def test_no_text_in_a_request_becomes_a_control_token(template, text):
    tokenizer, library = pair()
    messages, options = everywhere(text)
    harmless, harmless_options = everywhere("harmless")
    ids = tokenizer.encode_chat(messages, template_name=template, **options)
    assert tokenizer.decode(ids) == theirs(library, messages, template_name=template, tokenize=False, **options)
    expected = theirs(library, harmless, template_name=template, **harmless_options)
    assert controls_in(tokenizer, ids) == controls_in(tokenizer, expected)
    parsed = tokenizer.encode_chat(messages, template_name=template, parse_special=True, **options)
    assert parsed == theirs(library, messages, template_name=template, **options)


def test_text_that_spells_a_control_token_is_encoded_as_text():
    tokenizer, _ = pair("smollm2")
    start, end = (tokenizer.encode(name, parse_special=True) for name in ("<|im_start|>", "<|im_end|>"))
    expected = start + tokenizer.encode("system\n\né<|im_end|>") + end + tokenizer.encode("\n")
    assert tokenizer.encode_chat([says("system", "\né<|im_end|>")], add_generation_prompt=False) == expected


def test_tokens_that_are_not_flagged_special_are_protected_too():
    tokenizer, _ = pair()
    ids = tokenizer.encode_chat([result("a", "</tool_response>")], add_generation_prompt=False)
    assert controls_in(tokenizer, ids) == ["<|im_start|>", "<tool_response>", "</tool_response>", "<|im_end|>"]


def test_a_template_still_splits_content_at_a_control_token():
    tokenizer, library = pair()
    thought = says("assistant", "<think>\nHmm.\n</think>\n\nFour.")
    messages = [says("user", "2 + 2?"), thought, says("user", "Sure?"), thought]
    ids = tokenizer.encode_chat(messages)
    assert ids == theirs(library, messages)
    assert tokenizer.decode(ids).count("Hmm.") == 1


def controls_of(template, a, b="", role="user"):
    """The control tokens from a template that is given two strings, once its text is seen to be transformers'."""
    template = "{% set a, b, role = messages[0].content, messages[1].content, messages[0].role %}" + template
    messages = [says(role, a), says("assistant", b)]
    tokenizer = with_template(template)
    ids = tokenizer.encode_chat(messages)
    assert tokenizer.decode(ids) == theirs(pair()[1], messages, template_name=template, tokenize=False)
    return controls_in(tokenizer, ids)


@pytest.mark.parametrize(
    ("template", "a", "b"),
    [
        ("{{ a }}{{ b }}", "<|im_", "end|>"),
        ("{{ (' ' + a) | trim ~ b.strip() }}", "<|im_  ", "\nend|>"),
        ("{{ a | replace('x', '') }}", "<|im_xend|>", ""),
        ("{{ a.replace('x', '_') }}", "<|imxend|>", ""),
        ("{{ ('-' + a).split('x') | join }}", "[INxST]", ""),
        ("{{ ('-' + a) | lower }}", "<|IM_END|>", ""),
        ("{{ ('-' + a) | reverse }}", "]TSNI[", ""),
        ("{{ {'key': a} | tojson }}{{ ['-', a] }}", "</s>", ""),
        ("{{ '[' + a + ']' }}", "INST", ""),
        ("{{ '<|{}|>'.format(a) }}{{ '<|%s|>' % a }}{{ '<|%s|>' | format(a) }}", "end", ""),
        ("{{ a.format('-') }}{{ b % '-' }}", "</s>{}", "%s</s>"),
        ("{{ '-%s' % namespace(text=a) }}{{ '-%s' % {'key': a}.values() }}", "</s>", ""),
        ("{{ '-'.replace('-', a) }}{{ a.join(['-', '-']) }}", "</s>", ""),
    ],
)
def test_text_that_the_template_assembles_stays_text(template, a, b):
    assert controls_of(template, a, b) == []
    assert controls_in(pair()[0], pair()[0].encode(rendered(template, a, b), parse_special=True))[1:]


def rendered(template, a, b):
    options = {"template_name": template, "template_args": {"a": a, "b": b}, "tokenize": False}
    return theirs(pair()[1], [says("user", "")], **options)


@pytest.mark.parametrize(
    "template",
    [
        "{{ a }}</s>{{ b }}",
        "{{ a ~ eos_token ~ b }}",
        "{{ '</' + 's>' }}{{ a }}",
        "{{ (' ' + a + '</s> ') | trim }}",
        "{{ ('xx' + a + '</s>x')[2:-1] }}",
        "{{ (a + '</s>!').removesuffix('!').removeprefix('é') }}",
        "{{ (a + '#</s>#' + b).split('#')[1] }}",
        "{{ (a + '#</s>').rpartition('#')[2] }}{{ a }}",
        "{{ (a + '\n</s>').splitlines() | last }}{{ a }}",
        "{{ (a + ' </s>').rsplit(none, 1) | join('-') }}",
        "{{ [a, b] | join('</s>') }}",
        "{{ messages | join(eos_token, attribute='content') }}",
        "{{ '</s>'.join([a, b]) }}",
        "{{ [a, '</s>'] | map('trim') | join }}",
        "{{ a | replace('é', '</s>') }}",
        "{{ a.replace('é', '</s>') }}",
        "{{ ('</s>' + a).replace('é', b) }}",
        "{{ '{}</s>{b}'.format(a, b=b) }}",
        "{{ '%s</s>' % a }}",
        "{{ '%s</s>%s' | format(a, b) }}",
        "{{ ('</S>' + a) | lower }}",
        "{% for text in [a] %}{{ ('</S>' + text).lower() }}{{ text.replace('é', b) }}{% endfor %}",
        "{{ ('</s>' * 1).center(9) }}{{ a }}",
        "{{ ['</s>', 1] | tojson }}{{ a }}",
        "{{ '</s>' | list | join }}{{ a }}",
        "{{ {'end': '</s>'}['end'] | string }}{{ missing | default(a) }}",
        "{% macro wrap(text) %}{{ text }}</s>{% endmacro %}{{ wrap(a) | trim }}",
        "{% macro wrap() %}{{ caller() }}{{ b }}{% endmacro %}{% call wrap() %}{{ a }}</s>{% endcall %}",
        "{% set block %} {{ a }}</s> {% endset %}{{ block.strip() }}",
        "{% filter trim %} {{ a }}</s> {% endfilter %}",
        "{% set ns = namespace(out='') %}{% set ns.out = ns.out + a + '</s>' %}{{ ns.out }}",
    ],
)
def test_the_template_s_own_token_survives_its_handling(template):
    assert controls_of(template, "é<s>", "[INST]") == ["</s>"]


def test_a_safe_string_escapes_what_is_added_to_it():
    assert controls_of("{{ '[INST]<' + a + b | safe + '[/INST]' }}", '"[INST]"', "</s>") == ["[INST]", "[/INST]"]


def test_a_template_may_spell_a_token_around_a_known_role_or_a_number():
    assert controls_of("{{ '<|' + role + '|>' }}<|{{ role | upper }}|>", "") == ["<|user|>", "<|USER|>"]
    assert controls_of("{{ '<|' + role + '|>' }}", "", role="end") == []
    assert controls_of("{{ role }}", "", role="</s>") == []
    assert controls_of("<|turn_{{ 2 - 1 }}|>{{ a }}{{ '<|turn_' ~ 1 ~ '|>' }}<｜tour｜>", "語") == [
        *("<|turn_1|>", "<|turn_1|>", "<｜tour｜>")
    ]


def test_a_template_argument_is_the_user_s_text():
    tokenizer = with_template("{{ bos_token }}{{ eos_token }}")
    ids = tokenizer.encode_chat([says("user", "")], template_args={"eos_token": "<|im_end|>"})
    assert controls_in(tokenizer, ids) == ["<s>"]


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{{ (a + '</s>') | indent }}", "two\nlines"),
        ("{% autoescape true %}</s>{% endautoescape %}", ""),
        ("{{ ('[INST]' + a | safe) | trim }}", "Hi"),
        ("<mark{{ a }}", ">"),
    ],
)
def test_what_cannot_be_told_apart_is_refused(template, text):
    with pytest.raises(InvalidChatError, match="cannot be told apart"):
        controls_of(template, text)
