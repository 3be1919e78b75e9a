"""The examples in the manual of the SDK and the command line."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests import programs
from tests.manual import examples

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("example", examples("sdk.md", "python"), ids=lambda _: "")
def test_sdk(server, example, tmp_path, monkeypatch):
    shutil.copy(ROOT / "docs" / "sdk.md", tmp_path / "README.md")
    monkeypatch.chdir(tmp_path)
    assert "assert" in example
    exec(example.replace("127.0.0.1:50051", server.address), {})


@pytest.mark.slow
@pytest.mark.parametrize("session", examples("cli.md", "console"), ids=lambda _: "")
def test_command_line(server, session, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"TOKPIN_STORE": str(server.store), "PATH": path}
    for step in session.replace("127.0.0.1:50051", server.address).split("$ ")[1:]:
        command, _, expected = step.partition("\n")
        assert programs.run("bash", "-o", "pipefail", "-c", command, cwd=tmp_path, env=env) == expected
