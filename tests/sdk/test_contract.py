"""One suite for the in-process tokenizer, the sync client and the async client."""

import functools
import inspect
import io
import itertools
import types
from array import array

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tokpin
import tokpin_core.errors
from tests import real, texts
from tests.remote import NAMES, Blocking

HELLO, HELLO_IDS = "Hello, world!", [15496, 11, 995, 0]
MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": 'Say "hi" <|im_end|>\n'},
    {"role": "assistant", "content": "hi"},
    {"role": "user", "content": "Noch einmal, 请。"},
]


@pytest.fixture(scope="module", params=["engine", "sync", "async"])
def way(request, server):
    """`open(name)` gives a tokenizer, and `errors` is the module of the errors that it raises."""
    if request.param == "engine":
        yield types.SimpleNamespace(open=real.load, errors=tokpin_core.errors)
        return
    client = tokpin.Client(server.address) if request.param == "sync" else Blocking(tokpin.AsyncClient(server.address))
    yield types.SimpleNamespace(open=functools.cache(client.tokenizer), errors=tokpin.errors)
    client.close()


@pytest.fixture
def gpt2(way):
    return way.open("gpt2")


def joined(blocks):
    return [token for block in blocks for token in block.tolist()]


@pytest.mark.parametrize("remote", [tokpin.Tokenizer, tokpin.AsyncTokenizer])
def test_signatures_are_the_engines(remote):
    def shape(method):
        parameters = inspect.signature(method).parameters.values()
        return [(each.kind, each.default, each.kind == each.POSITIONAL_ONLY or each.name) for each in parameters][1:]

    methods = [name for name in vars(remote) if not name.startswith("_")]
    assert len(methods) == 18
    engine = type(real.load("gpt2"))
    assert {name: shape(getattr(remote, name)) for name in methods} == {
        name: shape(getattr(engine, name)) for name in methods
    }


def test_every_engine_error_has_its_like_in_the_sdk():
    for name, error in inspect.getmembers(tokpin_core.errors, inspect.isclass):
        if issubclass(error, Exception) and error is not tokpin_core.errors.EngineError:
            assert getattr(tokpin, name).reason == error.reason


def test_the_three_verbs(gpt2):
    assert (gpt2.digest, gpt2.vocab_size) == (real.load("gpt2").digest, 50257)
    assert gpt2.encode(HELLO) == gpt2.encode(HELLO.encode()) == HELLO_IDS
    assert bytes(gpt2.encode_array(HELLO)) == bytes(array("I", HELLO_IDS))
    assert gpt2.count(HELLO) == 4
    assert gpt2.decode(HELLO_IDS) == HELLO
    assert (gpt2.encode(""), gpt2.count(""), gpt2.decode([])) == ([], 0, "")
    assert (gpt2.encode_batch([]), gpt2.count_batch([]), gpt2.decode_batch([])) == ([], [], [])


@pytest.mark.parametrize("name", ["gpt2", "smollm2", "bert"])
def test_batches_of_hard_inputs_equal_the_library(way, name):
    tokenizer, oracle = way.open(name), real.oracle(name)
    batch = [*texts.HARD.values(), *texts.SAMPLES.values()]
    expected = [oracle.encode(text) for text in batch]
    assert tokenizer.encode_batch(batch) == expected
    assert tokenizer.count_batch(batch) == list(map(len, expected))
    assert tokenizer.decode_batch(expected) == real.load(name).decode_batch(expected)


def test_special_tokens(way, gpt2):
    assert 50256 not in gpt2.encode("<|endoftext|>")
    assert gpt2.encode("<|endoftext|>", parse_special=True) == [50256]
    assert gpt2.count_stream(["<|endof", "text|>"], parse_special=True) == 1
    bert = way.open("bert")
    assert bert.encode("hello") == joined(bert.encode_stream(["hel", "lo"])) == [101, 7592, 102]
    assert bert.encode("hello", add_special_tokens=False) == [7592]
    assert bert.count("hello", add_special_tokens=False) == bert.count_stream(["hello"], add_special_tokens=False) == 1
    assert bert.decode([101, 7592, 102], skip_special_tokens=True) == "hello"
    assert "".join(bert.decode_stream([[101], [7592, 102]], skip_special_tokens=True)) == "hello"
    assert joined(bert.encode_stream([])) == [101, 102]


@pytest.mark.parametrize(
    "form",
    [tuple, functools.partial(array, "I"), np.array, np.uint32, lambda ids: np.repeat(np.uint32(ids), 2)[::2]],
)
def test_ids_in_any_sequence(gpt2, form):
    assert gpt2.decode(form(HELLO_IDS)) == HELLO


def test_part_of_a_character(gpt2):
    ids = gpt2.encode("😀")
    assert gpt2.decode(ids[:1]) == "\ufffd"
    assert gpt2.decode_bytes(ids[:1]) + gpt2.decode_bytes(ids[1:]) == "😀".encode()
    assert list(gpt2.decode_stream([token] for token in ids)) == ["😀"]


def test_surrogates(gpt2):
    assert gpt2.encode("a\ud800b") == gpt2.encode("a\ufffdb")
    assert gpt2.count_batch(["ok", "a\udc00b"]) == gpt2.count_batch(["ok", "a\ufffdb"])
    assert joined(gpt2.encode_stream(["a\ud83d", "", "\ude00b\ud83d"])) == gpt2.encode("a😀b\ufffd")
    text = "one \ud83d\ude00 two \ud800 three four five six"
    assert [text[start:end] for _, start, end in gpt2.spans(text)][-3:] == [" four", " five", " six"]
    assert "".join(chunk.text for chunk in gpt2.chunk(text, 4)) == text
    assert gpt2.truncate(text, 6).text == "one \ud83d\ude00 two \ud800 three"
    assert gpt2.truncate(text, 5, "tail").text == " \ud800 three four five six"


def test_bad_input_is_named(way, gpt2):
    with pytest.raises(way.errors.InvalidTextError, match="byte 2"):
        gpt2.count(b"ok\xff")
    with pytest.raises(way.errors.InvalidTextError, match=r"1: .*byte 2"):
        gpt2.encode_batch(["fine", b"ok\xff", "é", b"\xfe"])
    with pytest.raises(way.errors.InvalidTextError, match="byte 4"):
        gpt2.count_stream([b"ok", b"ok\xe4"])
    for unknown in (50257, -1, 1 << 40):
        with pytest.raises(way.errors.UnknownIdError, match=str(unknown)):
            gpt2.decode([0, unknown])
    with pytest.raises(way.errors.UnknownIdError, match="50257"):
        list(gpt2.decode_stream([[0], [50257]]))
    with pytest.raises(way.errors.BudgetTooSmallError):
        gpt2.chunk("😀", 1)
    for call in (
        lambda: gpt2.count(HELLO, limit=-1),
        lambda: gpt2.truncate(HELLO, -1),
        lambda: gpt2.truncate(HELLO, 1, "middle"),
        lambda: gpt2.spans(HELLO, unit="words"),
    ):
        with pytest.raises(way.errors.InvalidArgumentError):
            call()
    for call in (lambda: gpt2.count(None), lambda: gpt2.count_batch(HELLO), lambda: gpt2.count_stream([1])):
        with pytest.raises(TypeError):
            call()


def test_count_with_a_limit(gpt2):
    assert gpt2.count(HELLO, limit=4) == 4
    assert gpt2.count(HELLO, limit=0) > 0
    assert 100 < gpt2.count("word " * 2_000_000, limit=100) < 1_000_000
    short, long = gpt2.count_batch([HELLO, "word " * 50_000], limit=100)
    assert short == 4
    assert 100 < long < 50_000


def test_input_larger_than_a_message_would_be(gpt2):
    text = texts.document(200_000) * 11
    expected = real.load("gpt2").encode_array(text)
    assert bytes(gpt2.encode_array(text)) == bytes(expected)
    assert gpt2.count_batch([HELLO, text.encode(), HELLO]) == [4, len(expected), 4]
    assert gpt2.encode(text) == expected.tolist()
    assert gpt2.decode(np.tile(expected, 4)) == text * 4


def test_a_batch_of_more_items_than_a_request_takes(gpt2):
    batch = [" a" * (index % 7) for index in range(70_000)]
    assert gpt2.count_batch(batch) == [index % 7 for index in range(70_000)]


@settings(max_examples=15)
@given(name=st.sampled_from(NAMES), text=texts.generated(), as_bytes=st.booleans(), data=st.data())
def test_streams_cut_anywhere(way, name, text, as_bytes, data):
    tokenizer, whole = way.open(name), text.encode() if as_bytes else text
    cuts = sorted(data.draw(st.lists(st.integers(0, len(whole)))))
    parts = [whole[start:end] for start, end in itertools.pairwise([0, *cuts, len(whole)])]
    ids = tokenizer.encode(text)
    assert joined(tokenizer.encode_stream(parts)) == ids
    assert tokenizer.count_stream(iter(parts)) == len(ids)
    assert "".join(tokenizer.decode_stream([token] for token in ids)) == tokenizer.decode(ids)


@pytest.mark.parametrize("opened", [str, io.StringIO, lambda text: io.BytesIO(text.encode())])
def test_streams_take_a_whole_text_or_an_open_file(gpt2, opened):
    text = texts.document(200_000)
    assert joined(gpt2.encode_stream(opened(text))) == gpt2.encode(text)


def test_an_error_in_the_callers_parts_is_raised_as_itself(gpt2):
    def parts(part):
        yield part
        raise KeyError("mine")

    for call in (
        lambda: gpt2.count_stream(parts(HELLO)),
        lambda: list(gpt2.encode_stream(parts(HELLO))),
        lambda: list(gpt2.decode_stream(parts(HELLO_IDS))),
    ):
        with pytest.raises(KeyError, match="mine"):
            call()


def test_spans(gpt2):
    text = "é 😀 ok"
    assert list(gpt2.spans(text))[-1] == gpt2.spans(text)[-1] == (12876, 3, 6)
    assert gpt2.spans(text).ids.tolist() == gpt2.encode(text)
    assert gpt2.spans(text, unit="utf16")[-1].start == 4
    assert gpt2.spans(text, unit="bytes").ends.tolist()[-1] == 10


@pytest.mark.parametrize(
    ("keep", "budget", "kept"),
    [("head", 2, "Hello,"), ("tail", 2, " world!"), ("ends", 2, "Hello!"), ("head", 4, HELLO)],
)
def test_truncate(gpt2, keep, budget, kept):
    cut = gpt2.truncate(HELLO, budget, keep)
    assert (cut.text, cut.count, cut.truncated) == (kept, budget, kept != HELLO)


@pytest.mark.parametrize("overlap", [0, 8])
def test_chunks_are_slices_that_fit(way, overlap):
    bert, text = way.open("bert"), texts.MIXED
    chunks = bert.chunk(text.encode(), 40, overlap)
    assert [chunk.text for chunk in chunks] == [text[chunk.start : chunk.end] for chunk in chunks]
    assert [chunk.count for chunk in chunks] == bert.count_batch([chunk.text for chunk in chunks])
    assert max(chunk.count for chunk in chunks) <= 40
    assert ("".join(chunk.text for chunk in chunks) == text) == (overlap == 0)


def test_sampling_follows_its_seed(way):
    t5, text = way.open("t5"), texts.SAMPLES["english"]
    assert t5.sample(text, alpha=0.1, seed=7) == real.load("t5").sample(text, alpha=0.1, seed=7) != t5.encode(text)


def test_chat(way):
    smol, engine = way.open("smollm2"), real.load("smollm2")
    ids = smol.encode_chat(MESSAGES)
    assert ids == engine.encode_chat(MESSAGES)
    assert ids.count(2) == len(MESSAGES) == smol.encode_chat(MESSAGES, parse_special=True).count(2) - 1
    assert len(smol.encode_chat(MESSAGES, add_generation_prompt=False)) < len(ids)
    count = smol.count_chat(MESSAGES)
    assert (count.total, count.per_message, count.exact) == (len(ids), engine.count_chat(MESSAGES).per_message, True)
    kept = smol.fit_chat(MESSAGES, len(ids) - 1)
    assert list(map(id, kept)) == [id(MESSAGES[0]), id(MESSAGES[3])]


def test_a_long_chat_with_content_of_every_shape(way):
    class Reply:
        def model_dump(self, **_):
            return {"role": "assistant", "content": "as an object", "tool_calls": None}

    turns = [{"role": "user", "content": "a\ud800b"}, Reply(), {"role": "user", "content": ""}, MESSAGES[2]] * 100
    assert way.open("smollm2").encode_chat(turns) == real.load("smollm2").encode_chat(turns)


def test_a_chat_with_one_huge_part(way):
    text = texts.document(200_000)
    turns = [*MESSAGES[:3], {"role": "user", "content": [{"type": "text", "text": text}]}]
    assert way.open("smollm2").encode_chat(turns) == real.load("smollm2").encode_chat(turns)


def test_bad_chats(way):
    smol = way.open("smollm2")
    for messages in ("hello", ["hello"], [{"content": "no role"}], [{"role": "user", "content": {1, 2}}]):
        with pytest.raises(way.errors.InvalidChatError):
            smol.count_chat(messages)
    with pytest.raises(way.errors.BudgetTooSmallError):
        smol.fit_chat(MESSAGES, 3)
    with pytest.raises(way.errors.UnsupportedModelError):
        way.open("gpt2").count_chat(MESSAGES, model="gpt-4o")
    with pytest.raises(way.errors.InvalidChatError, match="tool"):
        smol.count_chat(MESSAGES, tool=[])
