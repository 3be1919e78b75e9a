import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import real
from tests.chat.models import WEATHER, calls, pair, result, says, with_template
from tests.reference.fit_chat import fit_chat
from tokpin_core import chat
from tokpin_core.errors import BudgetTooSmallError, InvalidArgumentError


@st.composite
def conversations(draw):
    """Results may come late, after the user has spoken again."""
    messages, waiting = [], []
    for index, kind in enumerate(draw(st.text("uuuaacrrs", max_size=14)) + "u"):
        text = f"{index} " + "word " * draw(st.integers(0, 30))
        if kind == "c":
            messages.append(calls(f"{index}a", f"{index}b"))
            waiting += f"{index}a", f"{index}b"
        elif kind == "r" and waiting:
            messages.append(result(waiting.pop(0), text))
        else:
            messages.append(says({"u": "user", "s": "system"}.get(kind, "assistant"), text))
    return messages


@settings(max_examples=80)
@given(conversations(), st.integers(0, 110), st.booleans())
def test_equal_to_trying_every_start(messages, percent, openai):
    tokenizer = real.load("o200k") if openai else pair()[0]
    options = {"tools": [WEATHER], **({"model": "gpt-4o"} if openai else {"template_name": "thinking"})}

    def count(messages):
        return tokenizer.count_chat(messages, **options).total

    budget = count(messages) * percent // 100
    expected = fit_chat(count, messages, budget)
    if expected is None:
        with pytest.raises(BudgetTooSmallError):
            tokenizer.fit_chat(messages, budget, **options)
    else:
        assert tokenizer.fit_chat(messages, budget, **options) == expected
        assert chat.plan_fit(tokenizer, messages, budget, **options).total == count(expected)


def dialogue(turns):
    return [says("system", "Be brief.")] + [
        says(role, f"Turn {turn}. " * (1 + turn % 7)) for turn in range(turns) for role in ("user", "assistant")
    ]


def test_the_budget_is_met_exactly_and_roles_still_alternate():
    tokenizer, _ = pair()
    messages = dialogue(30)[:-1]
    wanted = [messages[0], *messages[-9:]]
    budget = tokenizer.count_chat(wanted, template_name="instruct").total
    fitted = tokenizer.fit_chat(messages, budget, template_name="instruct")
    assert list(map(id, fitted)) == list(map(id, wanted))
    assert tokenizer.fit_chat(messages, budget - 1, template_name="instruct") == [messages[0], *messages[-7:]]


def test_a_template_whose_cost_is_unlike_the_text():
    tokenizer = with_template("{% for message in messages %}{{ '</s>' * loop.index }}{% endfor %}")
    messages = dialogue(200)
    assert tokenizer.fit_chat(messages, sum(range(102))) == [messages[0], *messages[-100:]]


def test_an_agent_s_steps_are_turns_when_no_user_speaks():
    tokenizer = real.load("o200k")
    messages = [says("system", "Work."), calls("a"), result("a"), calls("b", "c"), result("b"), result("c")]
    assert tokenizer.fit_chat(messages, tokenizer.count_chat(messages).total - 1) == [messages[0], *messages[3:]]


def test_a_function_s_result_stays_with_its_call():
    tokenizer = real.load("cl100k")
    call = says("assistant", None, function_call={"name": "clock", "arguments": "{}"})
    messages = [says("user", "Time?"), call, says("user", "Well?"), says("function", "noon", name="clock")]
    with pytest.raises(BudgetTooSmallError):
        tokenizer.fit_chat(messages, tokenizer.count_chat(messages).total - 1)


def test_when_nothing_fits_the_error_gives_the_least_budget():
    tokenizer = real.load("o200k")
    messages = dialogue(5)
    least = tokenizer.count_chat([messages[0], *messages[-2:]]).total
    with pytest.raises(BudgetTooSmallError, match=f"Nothing fits in 9 tokens: .* take {least}\\."):
        tokenizer.fit_chat(messages, 9)
    with pytest.raises(InvalidArgumentError, match="max_tokens"):
        tokenizer.fit_chat(messages, -1)
