import functools

import pytest
from click.testing import CliRunner

import tokpin_core
from tests.remote import shared_server
from tokpin_server.cli import main

_load_once = functools.cache(tokpin_core.load)  # Loading would be most of each test's time.


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command():
    """Runs `tokpin` with a store of the test's own, and checks its exit code."""

    def run(*arguments, stdin=None, code=0, env=None):
        env = {"TOKPIN_STORE": "store"} | (env or {})
        result = CliRunner().invoke(main, list(map(str, arguments)), input=stdin, env=env, catch_exceptions=False)
        assert result.exit_code == code, result.output
        if code not in (0, 2):
            assert result.stderr.startswith("Error: ")
            assert result.stderr.count("\n") == 1
        return result

    return run


@pytest.fixture
def server():
    return shared_server()


@pytest.fixture(params=["in process", "server"])
def tokpin(request, command, server, monkeypatch):
    """`command`, on the shared server's tokenizers: through its store, and through the server."""
    where = ("--store", server.store) if request.param == "in process" else ("--server", server.address)
    monkeypatch.setattr(tokpin_core, "load", _load_once)
    return lambda *arguments, **options: command(*arguments, *where, **options)
