"""The examples in docs/http.md and docs/playground.md. In what they print, "…" stands for any text."""

import os
import re
import sys
from pathlib import Path

import pytest

from tests import manual, programs, real
from tokpin_core.store import Store
from tokpin_server import connect


def check(page, folder, http=""):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"TOKPIN_STORE": str(folder / "store"), "PATH": path, "NO_COLOR": "1", "no_proxy": "*"}
    steps = "".join(manual.examples(page, "console")).replace("http://127.0.0.1:8051", http).split("$ ")[1:]
    assert steps
    for step in steps:
        command, _, expected = step.partition("\n")
        printed = programs.run("bash", "-o", "pipefail", "-c", command, cwd=folder, env=env)
        assert re.fullmatch(re.escape(expected.rstrip()).replace("…", ".+"), printed.rstrip()), printed


def test_http(server, tmp_path):
    programs.require("curl")
    check("http.md", tmp_path, server.http)
    page = manual.page("http.md")
    assert [method for method in connect.METHODS if f"`{method}`" not in page] == []


@pytest.mark.slow
def test_comparisons(tmp_path):
    Store(tmp_path / "store").add(real.spec("gpt2"), "gpt2")
    check("playground.md", tmp_path)
