"""Installs tokpin and its SDK outside the checkout, as users do."""

import os
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from tests import programs, real
from tests.servers import serve

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent

USE_THE_SDK = """
import asyncio, sys
from tokpin import AsyncClient, Client

with Client(sys.argv[1], timeout=600) as client:
    gpt2 = client.tokenizer("gpt2")
    print(gpt2.count("Hello, world!"), gpt2.encode("Hello, world!"), gpt2.decode([15496]))
    print(client.train(["low lower newest widest"], name="small", vocab_size=260).vocab_size)

async def count():
    async with AsyncClient(sys.argv[1]) as client:
        print(await (await client.tokenizer("gpt2")).count_stream(["Hel", "lo, world!"]))

asyncio.run(count())
"""
EXPECTED = "4 [15496, 11, 995, 0] Hello\n260\n4\n"


def uv(*arguments):
    return programs.run(sys.executable, "-m", "uv", *arguments, env=os.environ | {"UV_SYSTEM_CERTS": "1"})


def install(folder, *arguments):
    """A new environment's folder of programs."""
    uv("venv", "--python", sys.executable, folder / "venv")
    uv("pip", "install", "--python", folder / "venv", *arguments)
    return folder / "venv/bin"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A Git repository of the checkout as it is now, committed or not."""
    git, folder = programs.require("git"), tmp_path_factory.mktemp("repository")
    for name in programs.run(git, "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "--message=Test"]):
        programs.run(git, *arguments, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--python", sys.executable, "--out-dir", folder, repository)  # by way of the source distribution
    return next(folder.glob("*.whl"))


def assert_serves_and_counts(installed, folder):
    port, http_port = programs.free_ports(2)
    address = f"127.0.0.1:{port}"
    command = [installed / "tokpin", "serve", "gpt2", "--listen", address, "--http", f"127.0.0.1:{http_port}"]
    with programs.running(*command, "--store=store", "--workers=1", log=folder / "log", cwd=folder) as server:
        programs.eventually(lambda: server.poll() is not None or '"ready"' in (folder / "log").read_text(), seconds=600)
        assert programs.run(installed / "python", "-I", "-c", USE_THE_SDK, address, cwd=folder) == EXPECTED
    count = [installed / "tokpin", "count", "--store=store", "-t", "gpt2"]
    assert programs.run(*count, input="Hello, world!", cwd=folder).split()[0] == "4"


def test_a_git_url_serves_and_counts(repository, tmp_path):
    assert_serves_and_counts(install(tmp_path, f"git+{repository.as_uri()}"), tmp_path)


def test_the_wheel_serves_and_counts(wheel, tmp_path):
    assert_serves_and_counts(install(tmp_path, wheel), tmp_path)


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="the oldest releases have no wheels for this Python")
def test_the_oldest_dependencies_that_we_allow_will_do(wheel, tmp_path):
    oldest = ["--resolution=lowest-direct", "--only-binary=:all:", "--requirements", ROOT / "pyproject.toml"]
    assert_serves_and_counts(install(tmp_path, wheel, *oldest), tmp_path)


@pytest.fixture(scope="module")
def server():
    with serve(real.source("gpt2")) as running:
        yield running


@pytest.mark.parametrize("versions", [["protobuf==4.25.*", "grpcio==1.66.*"], []], ids=["oldest", "newest"])
def test_the_sdk_installs_alone(repository, server, versions, tmp_path):
    installed = install(tmp_path, f"git+{repository.as_uri()}#subdirectory=client", *versions)
    frozen = uv("pip", "list", "--python", installed / "python", "--format=freeze")
    names = {line.partition("==")[0] for line in frozen.splitlines()}
    assert names - {"typing-extensions"} == {"grpcio", "protobuf", "tokpin-client"}
    assert programs.run(installed / "python", "-I", "-c", USE_THE_SDK, server.address, cwd=tmp_path) == EXPECTED


def test_both_distributions_have_one_version():
    whole, sdk = (tomllib.loads((each / "pyproject.toml").read_text())["project"] for each in (ROOT, ROOT / "client"))
    assert whole["version"] == sdk["version"]
