"""The playground in a real browser."""

import json

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import programs, real, texts
from tests.servers import serve
from tokpin import Client
from tokpin_core.spec import AddedToken, Bpe, Spec
from tokpin_core.store import Store

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=document.title=1><script>document.title=2</script>"
VIEWS = ("tokens", "compare", "vocabulary", "merges", "train", "versions")
PATIENCE_MS = 120_000  # the first use of a view may compile a kernel
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("store"))
    for name in ("gpt2", "cl100k", "bert"):
        store.add(real.spec(name), name)
    plain = tuple(bytes([value]) for value in range(256))
    store.add(Spec(plain, Bpe(merges=())), "odd")
    added = (AddedToken(MARKUP, 256), AddedToken("\u202eright", 257))
    store.add(Spec((*plain, b"", b""), Bpe(merges=()), added), "odd")
    with serve("gpt2", store=store.location) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    path = programs.require("chromium")
    with sync_playwright() as playwright:
        # Every name but the test's own fails to resolve, so the browser reaches nothing else.
        rules = "--host-resolver-rules=MAP rebound.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic", rules])


@pytest.fixture
def blank(browser):
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        context.set_default_timeout(PATIENCE_MS)
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda note: "Content Security Policy" in note.text and faults.append(note.text))
        yield page
    assert not faults


@pytest.fixture
def page(blank, server):
    requests = []
    blank.on("request", lambda request: requests.append(request.url))
    blank.goto(server.http)
    choose(blank, "gpt2:1", "cl100k:1")
    yield blank
    assert all(url.startswith(f"{server.http}/") for url in requests)


def settle(page):
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def choose(page, first, second):
    page.select_option("#first", first)
    page.select_option("#second", second)
    settle(page)


def visit(page, view):
    page.click(f"nav a[href='#{view}']")
    expect(page.locator(f"section[data-view={view}]")).to_be_visible()
    settle(page)


def fill(page, selector, text):
    page.fill(selector, text)
    settle(page)


def shown(page, selector, column=0):
    return page.locator("section:visible .card").nth(column).locator(selector).all_text_contents()


def clipboard(page):
    expect(page.get_by_text("Copied")).to_be_visible()
    return page.evaluate("navigator.clipboard.readText()")


def test_two_tokenizers_side_by_side(page):
    fill(page, "#text", "I'LL 12345\t🍣\n")
    assert shown(page, ".encoded .chip") == ["I", "'", "LL", "·123", "45", "→", "F09F", "8D", "A3", "↵"]
    assert shown(page, ".split .chip") == ["I", "'", "LL", "·12345", "→", "🍣", "↵"]
    assert shown(page, ".split .chip", 1) == ["I", "'LL", "·", "123", "45", "→", "🍣↵"]
    assert shown(page, "dd", 1) == ["11", "7", "1.45", "1.10×", "1.21×"]
    assert shown(page, ".verdict") == ["Decodes to the same text"]
    page.check("#show-ids")
    settle(page)
    ids = real.oracle("gpt2").encode("I'LL 12345\t🍣\n")
    assert shown(page, ".id") == list(map(str, ids))
    page.get_by_text("Copy IDs").first.click()
    assert json.loads(clipboard(page)) == ids


def test_a_lossy_round_trip_and_special_tokens(page):
    choose(page, "bert:1", "")
    fill(page, "#text", "Café [SEP]")
    assert shown(page, ".encoded .chip") == ["[CLS]", "cafe", "[", "sep", "]", "[SEP]"]
    assert shown(page, "footer pre") == ["cafe [ sep ]"]
    page.check("#parse-special")
    settle(page)
    assert shown(page, ".encoded .chip") == ["[CLS]", "cafe", "[SEP]", "[SEP]"]


def test_markup_in_a_text_or_a_token_stays_text(page):
    choose(page, "odd:2", "odd:1")
    fill(page, "#text", f"{MARKUP}\u202eright")
    assert shown(page, ".encoded .chip") == [MARKUP.replace(" ", "·"), "U+202Eright"]
    inputs = {"compare": "#samples textarea >> nth=0", "vocabulary": "#singles", "merges": "#word", "train": "#corpus"}
    for view, selector in inputs.items():
        visit(page, view)
        fill(page, selector, MARKUP)
        assert "<img" in page.locator("section:visible").inner_text().replace("\n", ""), view
    visit(page, "vocabulary")
    fill(page, "#search", "<script>")
    assert shown(page, ".chip") == [MARKUP.replace(" ", "·") + "256"]
    assert page.locator("main img, main script").count() == 0
    assert page.title() == "tokpin playground"
    attempt = "() => { try { document.body.innerHTML = '<b>'; } catch (error) { return error.name; } }"
    assert page.evaluate(attempt) == "TypeError"  # the policy would stop a later slip too


def test_costs_and_changed_ids(page):
    choose(page, "odd:1", "odd:2")
    visit(page, "compare")
    for index, text in enumerate(["ab", "", MARKUP]):
        fill(page, f"#samples textarea >> nth={index}", text)
    assert shown(page, "td.number")[-8:] == ["69", "1.00", "34.50", "1190.25", "1", "69.00", "0.50", "0.25"]
    assert shown(page, ".drift")[0].startswith("97.2% of the 71 tokens")
    assert shown(page, "dd", 1) == ["256", "0", "0", "2"]


def test_the_vocabulary(page):
    fill(page, "#text", "Hello, world!")
    visit(page, "vocabulary")
    fill(page, "#singles", "!=")
    assert shown(page, ".verdict", 2) == ["no", "yes"]
    page.click("#find-unreachable")
    expect(page.locator("#entries-result h3").first).to_have_text("13 entries: no UTF-8 text has these bytes")
    page.click("#find-unused")
    expect(page.locator("#entries-result h3").first).to_have_text("50,252 of 50,256 entries are never used")


def test_stepping_through_merges_by_keyboard(page):
    choose(page, "gpt2:1", "bert:1")
    page.focus("nav a >> nth=0")
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    fill(page, "#word", " the")
    assert shown(page, ".result") == ["IDs: 262"]
    assert "has no merges" in shown(page, ".hint", 1)[0]
    for key in ("Tab", "Tab", "Home", "ArrowRight"):
        page.keyboard.press(key)
    assert shown(page, "output") == ["Merge 1 of 3"]
    assert shown(page, "li:visible .chip") == ["·", "t", "h", "e", "·t", "h", "e"]


def test_training_one_merge_at_a_time_stores_nothing(page, server):
    before = Store(server.store).versions()
    visit(page, "train")
    fill(page, "#corpus", "aaab aaab")
    fill(page, "#dial input", "0")
    assert shown(page, ".chip") == [*"aaab·aaab"]
    page.get_by_role("button", name="Next").click()
    settle(page)
    assert shown(page, ".chip") == ["aa", "a", "b", "·", "aa", "a", "b"]
    assert shown(page, "td", 1) == ["256", "a a", "aa", "2"]
    page.press("#dial input", "End")
    settle(page)
    assert shown(page, ".chip") == ["aaab", "·aaab"]
    assert Store(server.store).versions() == before


def test_the_pinned_snippet_runs(page, server, capsys):
    choose(page, "odd:1", "")
    visit(page, "versions")
    with Client(server.address) as client:
        digests = [client.tokenizer(f"odd:{version}").digest for version in (2, 1)]
    assert shown(page, ".digest") == digests
    page.get_by_text("Copy code").click()
    code = clipboard(page)
    assert f"odd@{digests[1]}" in code
    exec(code.replace("127.0.0.1:50051", server.address), {})
    assert capsys.readouterr().out == "13\n"


@pytest.mark.parametrize("text", [texts.document(100_000), "\u200b " * 50_000, "a" * 100_000], ids=range(3))
def test_100_kb_is_counted_whole_and_drawn_a_page_at_a_time(page, text):
    text = text.replace("\r", "")  # a text box has no CR
    page.locator("#text").evaluate("(box, text) => { box.value = text; box.dispatchEvent(new Event('input')); }", text)
    settle(page)
    assert shown(page, "dd")[0] == f"{len(real.oracle('gpt2').encode(text)):,}"
    assert page.locator("main *").count() < 20_000
    drawn = len(shown(page, ".encoded .chip"))
    page.locator(".encoded button").first.click()
    assert len(shown(page, ".encoded .chip")) > drawn


def test_a_phone_needs_no_sideways_scrolling_in_either_theme(page):
    page.set_viewport_size({"width": 340, "height": 700})
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        for view in VIEWS:
            visit(page, view)
            assert page.locator("section:visible .card").count() > 0
            assert page.evaluate("document.documentElement.scrollWidth") <= 340, view
    assert len(backgrounds) == 2


def test_signing_in_with_the_read_token_under_any_name(blank, server):
    with serve("gpt2", store=server.store, token="open sesame") as guarded:
        blank.goto(guarded.http.replace("127.0.0.1", "rebound.example"))
        for token in ("wrong", "open sesame"):
            blank.fill("#token", token)
            blank.keyboard.press("Enter")
            expect(blank.get_by_text("does not know that token")).to_have_count(int(token == "wrong"))
        blank.reload()
        blank.get_by_text("Copy IDs").first.click()  # with no clipboard API, on plain HTTP
        expect(blank.get_by_text("Copied")).to_be_visible()
    blank.fill("#text", "The server has gone.")
    expect(blank.get_by_role("alert")).to_contain_text("cannot be reached")


def test_an_empty_store_says_what_to_do(blank):
    with serve() as empty:
        blank.goto(empty.http)
        expect(blank.locator("#notice")).to_contain_text("tokpin import")


def test_a_rebound_name_and_another_origin_get_nothing(blank, server):
    rebound = server.http.replace("127.0.0.1", "rebound.example")
    blank.goto(rebound)
    expect(blank.get_by_role("alert")).to_contain_text("--http-hosts")
    blank.goto(f"{rebound}/livez")  # a page of another origin, with no policy of its own
    call = """(url) => Promise.allSettled([{headers: {"Content-Type": "application/json"}}, {mode: "no-cors"}].map(
        (options) => fetch(url, {method: "POST", body: '{"tokenizer": "gpt2", "texts": ["a"]}', ...options})))"""
    answered = 'tokpin_requests_total{code="OK",method="Count"}'
    before = server.metrics()[answered]
    blank.evaluate(call, f"{server.http}/tokpin.v1.TokenizerService/Count")
    assert server.metrics()[answered] == before
    blank.evaluate(call, f"{rebound}/tokpin.v1.TokenizerService/Count")
    assert server.metrics()[answered] == before
    blank.goto(f"{server.http}/livez")  # the same calls from its own origin: the one with JSON is answered
    blank.evaluate(call, f"{server.http}/tokpin.v1.TokenizerService/Count")
    assert server.metrics()[answered] == before + 1
