"""The README's examples, run as they stand against a server that has gpt2."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests import programs, real
from tests.servers import serve

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text("utf-8")


@pytest.fixture(scope="module")
def example():
    """Gives the fenced block that starts with some words, with the test server's address in it."""
    blocks = re.findall(r"^```\w+\n(.*?)^```", README, re.MULTILINE | re.DOTALL)
    with serve(real.source("gpt2")) as server:
        yield lambda start: next(b for b in blocks if b.startswith(start)).replace("127.0.0.1:50051", server.address)


def test_the_sdk_example_prints_what_its_comments_say(example):
    code = example("from tokpin import")
    assert programs.run(sys.executable, "-c", code).splitlines() == re.findall(r"print\(.*  # (.*)", code)


def test_the_grpcurl_example_counts(example):
    programs.require("grpcurl")
    answer = json.loads(programs.run("sh", "-c", example("grpcurl")))
    assert list(map(int, answer["counts"])) == [4]
    assert answer["digest"] in README


def test_the_readme_links_to_every_page():
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"(docs/{page.name})" not in README] == []


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
