"""The guarantees of streams, spans, truncation and chunking, for every family."""

import io
import itertools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tokpin_core
from tests import manual, real, texts
from tokpin_core import limits
from tokpin_core.errors import BudgetTooSmallError, InvalidArgumentError, InvalidTextError, LimitExceededError
from tokpin_core.runtime import parallel

pytestmark = pytest.mark.kernels

FAMILIES = ["o200k", "deepseek", "roberta", "smollm2", "modernbert", "bert", "t5", "xlmr", "mistral", "t5_model"]
TEXTS = texts.generated(["<|endoftext|>", "<mask>", "[MASK]", "</s>", "<|im_end|>", "<｜User｜>", "   ", ".\n/", "水"])
every_family = pytest.mark.parametrize("name", FAMILIES)
few = settings(max_examples=40)


def cut(text, chance, most):
    start = 0
    while start < len(text):
        yield text[start : (start := start + chance.randint(0, most))]


def joined(blocks):
    return [id for block in blocks for id in block.tolist()]


@every_family
@few
@given(TEXTS, st.booleans(), st.integers())
def test_a_stream_cut_anywhere_gives_the_one_shot_ids(name, text, parse_special, seed):
    tokenizer, chance = real.load(name), random.Random(seed)
    ids = tokenizer.encode(text, parse_special=parse_special)
    for source, most in ((text.encode(), 1), (text.encode(), 9), (text, 3)):
        assert joined(tokenizer.encode_stream(cut(source, chance, most), parse_special=parse_special)) == ids
        assert tokenizer.count_stream(cut(source, chance, most), parse_special=parse_special) == len(ids)
    assert "".join(tokenizer.decode_stream([id] for id in ids)) == tokenizer.decode(ids)


@every_family
def test_every_way_to_read_a_long_document_agrees(name, tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "usable_cpus", lambda: 3)
    tokenizer, document = real.load(name), texts.document()
    # Slices of the text start inside these runs, where a guess at the stream's state is wrong.
    text = document[:250_000] + "7" * 30_001 + document[250_000:480_000] + " " * 40_000 + "q" * 20_000 + texts.MIXED
    (tmp_path / "text").write_bytes((text * 2).encode())
    ids = joined(tokenizer.encode_stream(cut(text.encode(), random.Random(1), 3000)))
    assert tokenizer.encode(text) == tokenizer.encode(text.encode()) == tokenizer.spans(text).ids.tolist() == ids
    assert tokenizer.count(text) == tokenizer.count_stream(io.StringIO(text, newline="")) == len(ids)
    assert tokenizer.count_file(tmp_path / "text") == tokenizer.count_stream([text, text])
    batch = ["", text, *texts.SAMPLES.values(), "", *cut(text, random.Random(2), 9000), text]
    assert tokenizer.encode_batch(batch) == [tokenizer.encode(item) for item in batch]
    assert tokenizer.count_batch(["a"] * 70_000) == [tokenizer.count("a")] * 70_000


def test_ids_come_as_soon_as_they_are_final():
    tokenizer = real.load("o200k")
    encoder = tokenizer.encoder()
    parts = ["Hello", " wor", "ld", " ", "it", "'", "s", ".", "\n", "/", "x"]
    given_out = [tokenizer.decode(encoder.feed(part)) for part in parts] + [tokenizer.decode(encoder.finish())]
    assert given_out == ["", "Hello", "", " world", "", "", " it's", "", "", "", ".\n/", "x"]


def test_a_surrogate_pair_may_be_cut_between_parts():
    tokenizer = real.load("o200k")
    assert joined(tokenizer.encode_stream(["a\ud83e", "", "\udda6", "\ud83e"])) == tokenizer.encode("a🦦\ufffd")
    assert [(span.start, span.end) for span in tokenizer.spans("\ud83e\udda6 b")][-1] == (2, 4)


@pytest.mark.parametrize("parts", [[b"abc", b"d\xe6", b"z"], [b"abcd\xe6\xb0"], [b"abcd\xe6", "z"], [b"abcd\xff"]])
def test_bytes_that_are_not_utf8_fail_with_their_offset_and_leave_no_total(parts):
    counter = real.load("o200k").counter()
    with pytest.raises(InvalidTextError, match="at byte 4 "):
        for part in parts:
            counter.feed(part)
        counter.finish()
    with pytest.raises(InvalidArgumentError, match="finished or failed"):
        counter.finish()


def test_a_batch_names_its_bad_text_and_cannot_be_given_a_forged_end():
    with pytest.raises(InvalidTextError, match=r"text 1: .* at byte 1 "):
        real.load("o200k").count_batch([b"a", b"b\xff\xbf\xbf\xbfc"])
    with pytest.raises(TypeError, match="not one text"):
        real.load("o200k").count_batch("a")


@pytest.mark.parametrize("name", ["o200k", "bert", "mistral", "t5"])
@pytest.mark.parametrize("unit", ["q", " ", "7", "\u0301", "水"])
def test_a_long_run_in_small_parts_gives_the_one_shot_ids(name, unit):
    tokenizer, text = real.load(name), f"a {unit * 100_000} b"
    assert joined(tokenizer.encode_stream(cut(text.encode(), random.Random(3), 200))) == tokenizer.encode(text)


def test_a_run_past_the_limit_is_refused():
    with pytest.raises(LimitExceededError, match="32 MiB"):
        real.load("o200k").count("q" * (limits.MAX_RUN_BYTES + (1 << 20)))
    assert real.load("o200k").count("still fine") == 2


@every_family
def test_a_count_with_a_limit_is_exact_up_to_it_and_stops_after_it(name):
    tokenizer, text = real.load(name), texts.document()
    count = tokenizer.count(text)
    assert tokenizer.count(text, limit=count) == count
    assert count - 1 < tokenizer.count(text, limit=count - 1) <= count
    assert 8000 < tokenizer.count(text, limit=8000) < 24_000


def test_a_count_with_a_limit_stops_inside_a_long_run():
    assert 100 < real.load("modernbert").count("q" * (limits.MAX_RUN_BYTES * 2), limit=100) < 1000
    assert 100 < real.load("o200k").count("q" * (limits.MAX_RUN_BYTES * 2), limit=100) < 1000


@every_family
@few
@given(TEXTS, st.booleans())
def test_spans_are_in_order_and_agree_across_units(name, text, parse_special):
    tokenizer = real.load(name)
    spans = list(tokenizer.spans(text, parse_special=parse_special))
    assert [span.id for span in spans] == tokenizer.encode(text, parse_special=parse_special)
    assert all(0 <= span.start <= span.end <= len(text) for span in spans)
    assert all(a.start <= b.start and a.end <= b.end for a, b in itertools.pairwise(spans))
    in_bytes, in_utf16 = (tokenizer.spans(text, unit=unit, parse_special=parse_special) for unit in ("bytes", "utf16"))
    for span, narrow, wide in zip(spans, in_bytes, in_utf16, strict=True):
        assert (
            text.encode("utf-16-le")[2 * wide.start : 2 * wide.end].decode("utf-16-le") == text[span.start : span.end]
        )
        assert len(text[: span.start].encode()) <= narrow.start <= narrow.end <= len(text[: span.end].encode())


@given(TEXTS)
def test_byte_spans_of_a_byte_level_tokenizer_are_its_tokens(text):
    tokenizer = real.load("o200k")
    spans = tokenizer.spans(text, unit="bytes", parse_special=True)
    assert [text.encode()[span.start : span.end] for span in spans] == [tokenizer.decode_bytes([s.id]) for s in spans]


def test_spans_equal_the_offsets_of_tokenizers_for_bert():
    text = texts.MIXED.replace("한", "")
    theirs = real.oracle("bert").library.encode(text, add_special_tokens=False)
    spans = real.load("bert").spans(text, add_special_tokens=False)
    shown = [
        (text[start:end], text[span.start : span.end]) for (start, end), span in zip(theirs.offsets, spans, strict=True)
    ]
    # A mark that is stripped from the end of a token may be counted with it.
    assert all(ours.startswith(other) and len(ours) - len(other) <= 2 for other, ours in shown)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("bert", "Çafé  UNBELIEVABLY 🦦x", ["", "Çafé", "UN", "BEL", "IE", "VA", "BLY", "🦦x", ""]),
        ("t5", "ﬁne  猫猫a", ["ﬁne", "", "猫猫", "a", ""]),
        ("mistral", "Hi 🦦", ["Hi", " ", "🦦", "🦦", "🦦", "🦦"]),
        ("smollm2", "!\x04! a", ["!\x04!", " a"]),
    ],
)
def test_spans_point_into_the_original_text(name, text, expected):
    assert [text[span.start : span.end] for span in real.load(name).spans(text)] == expected


@every_family
@few
@given(TEXTS, st.integers(2, 20), st.sampled_from(["head", "tail", "ends"]))
def test_truncation_keeps_original_characters_and_as_many_as_fit(name, text, budget, keep):
    tokenizer = real.load(name)
    result = tokenizer.truncate(text, budget, keep)
    assert result.count == tokenizer.count(result.text) <= budget
    assert result.truncated == (result.text != text) == (tokenizer.count(text) > budget)
    size = len(result.text)
    heads = {"head": [size], "tail": [0], "ends": range(size + 1)}[keep]
    cuts = [(head, len(text) - size + head) for head in heads]
    cuts = [(head, tail) for head, tail in cuts if text[:head] + text[tail:] == result.text]
    assert cuts
    if result.truncated and keep == "ends":
        longer = [(text[: head + 1] + text[tail:], text[:head] + text[tail - 1 :]) for head, tail in cuts]
        assert any(min(tokenizer.count_batch(pair)) > budget for pair in longer)
    elif result.truncated:
        longer = [text[:more] if keep == "head" else text[-more:] for more in range(size + 1, len(text) + 1)]
        assert min(tokenizer.count_batch(longer)) > budget


@every_family
@few
@given(st.lists(TEXTS, max_size=4).map("\n\n".join), st.integers(14, 40), st.sampled_from([0, 0, 3, 10]))
def test_chunks_are_slices_that_fit_and_lose_nothing(name, text, budget, overlap):
    tokenizer = real.load(name)
    chunks = tokenizer.chunk(text, budget, overlap)
    done = 0
    for chunk in chunks:
        assert chunk.text == text[chunk.start : chunk.end]
        assert chunk.count == tokenizer.count(chunk.text) <= budget
        assert chunk.start <= done < chunk.end
        assert tokenizer.count(text[chunk.start : done], add_special_tokens=False) <= overlap
        assert overlap or chunk.start == done
        done = chunk.end
    assert done == len(text)


@every_family
def test_a_long_document_makes_full_chunks(name):
    tokenizer, text = real.load(name), texts.document(300_000)
    chunks = tokenizer.chunk(text, 200)
    assert "".join(chunk.text for chunk in chunks) == text
    assert max(tokenizer.count_batch([chunk.text for chunk in chunks])) <= 200
    assert len(chunks) < 2 * tokenizer.count(text) / 200


@pytest.mark.parametrize(
    ("budget", "expected"),
    [
        (12, ["One two. Three four.\n\n", "Five six. Seven eight nine ten."]),
        (12, ["One two. Three four.\r\n\r\n", "Five six. Seven eight nine ten."]),
        (6, ["One two.", " Three four five six seven eight", " nine."]),
        (9, ["今天下雨了。", "我们坐公交车去图书馆。"]),
    ],
)
def test_chunks_end_at_the_best_boundary(budget, expected):
    chunks = [chunk.text for chunk in real.load("o200k").chunk("".join(expected), budget)]
    assert chunks == expected


def test_an_overlap_is_whole_words():
    chunks = real.load("o200k").chunk("one two three four five six seven eight nine ten", 5, overlap=2)
    assert [chunk.text for chunk in chunks] == [
        "one two three four five",
        " four five six seven eight",
        " seven eight nine ten",
    ]


def test_a_budget_that_nothing_fits_is_a_clear_error():
    with pytest.raises(BudgetTooSmallError, match="character at 1 alone takes 3"):
        real.load("o200k").chunk("a🦦", 2)
    with pytest.raises(BudgetTooSmallError, match="empty text takes 2"):
        real.load("bert").truncate("a", 1)
    with pytest.raises(InvalidArgumentError, match="overlap must be from 0 to 9 "):
        real.load("o200k").chunk("a", 10, overlap=10)


def test_the_example_in_the_docs_holds(monkeypatch):
    monkeypatch.setattr(tokpin_core, "load", real.load)
    example = manual.examples("documents.md", "python")[0]
    assert example.count("assert ") == 5
    exec(example, {})
