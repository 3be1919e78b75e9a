"""No template can hang its caller, exhaust its memory or reach Python."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.chat.models import folder, pair, says, with_template
from tokpin_core.errors import InvalidChatError, LimitExceededError

HELLO = [says("user", "Hello")]
DOUBLE = "{% set ns = namespace(x=START) %}{% for _ in range(99) %}{% set ns.x = STEP %}{% endfor %}{{ ns.x }}"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux bounds a process's memory")


@pytest.mark.parametrize(
    ("template", "problem"),
    [
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "ran for over"),
        ("{{ 9 ** (9 ** 9) > 0 }}", "ran for over"),
        ("{{ 'x' * 5000000 }}", "writes over"),
        ("x" * 200_001, "the limit is 200,000"),
        pytest.param("{{ 'x' * 10 ** 10 }}", "memory", marks=linux_only),
        pytest.param("{{ '%9999999999s' % 'x' }}", "memory", marks=linux_only),
        pytest.param(DOUBLE.replace("START", "'x'").replace("STEP", "ns.x ~ ns.x"), "memory|ran", marks=linux_only),
        (DOUBLE.replace("START", "[]").replace("STEP", "[ns.x, ns.x]"), "memory|ran for over"),
    ],
    ids=lambda value: value[:30],
)
def test_a_runaway_template_is_stopped_and_the_next_call_works(template, problem):
    expected = pair()[0].encode_chat(HELLO)
    with pytest.raises(LimitExceededError, match=problem):
        with_template(template).count_chat(HELLO)
    assert pair()[0].encode_chat(HELLO) == expected


@pytest.mark.parametrize("parse_special", [False, True])
@pytest.mark.parametrize(
    ("template", "problem"),
    [
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
        ("{{ bos_token._shadow.upper() }}", "unsafe"),
        ("{{ raise_exception.__globals__.keys() }}", "unsafe"),
        ("{{ '{0.__class__.__name__}'.format(1) }}", "unsafe"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{% include 'other' %}", "no loader"),
        ("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", "RecursionError"),
    ],
)
def test_the_sandbox_holds(template, problem, parse_special):
    with pytest.raises(InvalidChatError, match=problem):
        with_template(template).count_chat(HELLO, parse_special=parse_special)


def test_a_long_error_is_cut():
    with pytest.raises(InvalidChatError) as raised:
        with_template("{{ raise_exception('no' * 99999) }}").count_chat(HELLO)
    assert len(str(raised.value)) < 600


def test_oversized_requests_are_refused():
    tokenizer, _ = pair()
    with pytest.raises(LimitExceededError, match="100,001 messages"):
        tokenizer.count_chat(HELLO * 100_001)
    circle = says("user", "Hello")
    circle["itself"] = circle
    with pytest.raises(LimitExceededError, match="nested too deeply"):
        tokenizer.count_chat([circle])


def test_threads_get_their_own_answers():
    tokenizer, _ = pair()
    conversations = [[says("user", "word " * size)] for size in range(40)]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(tokenizer.encode_chat, conversations)) == list(map(tokenizer.encode_chat, conversations))


FORKING = """
import os, sys, tokpin_core
tokenizer = tokpin_core.load(sys.argv[1])
count = lambda text: tokenizer.count_chat([{"role": "user", "content": text}]).total
texts = "short", "a longer text " * 9
expected = list(map(count, texts))
is_parent = bool(os.fork())
assert all(count(texts[is_parent]) == expected[is_parent] for _ in range(200))
sys.exit(os.wait()[1] != 0 if is_parent else 0)
"""


def test_a_fork_gets_its_own_renderers_and_all_end_with_their_callers():
    # Renderers inherit standard error, so this returns only once they have all ended.
    done = subprocess.run([sys.executable, "-c", FORKING, folder().name], stderr=subprocess.PIPE, timeout=300)
    assert (done.returncode, done.stderr) == (0, b"")
