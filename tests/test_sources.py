"""The catalog, downloads, Hugging Face sources, files and folders."""

import base64
import hashlib
import http.server
import os
import shutil
import socket
import subprocess
import sys
import threading

import msgspec
import pytest
import tiktoken.model
from tiktoken_ext import openai_public

import tokpin_core
from tests import real, shapes, texts
from tokpin_core import artifact, catalog, formats
from tokpin_core.errors import (
    InvalidArgumentError,
    InvalidSourceError,
    NotFoundError,
    PinMismatchError,
    UnavailableError,
)
from tokpin_core.sources import ensure, import_source, read_source
from tokpin_core.store import Store

SMOLLM2 = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def rank_files():
    """OpenAI's older files, rebuilt from GPT-2. The catalog's hashes show that they are the same bytes."""
    r50k = formats.export(real.spec("gpt2"), "tiktoken")
    spaces = b"".join(b"%s %d\n" % (base64.b64encode(b" " * length), 50255 + length) for length in range(2, 26))
    return {"/r50k_base.tiktoken": r50k, "/p50k_base.tiktoken": r50k + spaces}


@pytest.fixture
def publisher(rank_files, monkeypatch, tmp_path):
    """A loopback server in the place of OpenAI's host, and an empty download cache."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            self.send_response(200 if self.path in server.files else 404)
            self.end_headers()
            self.wfile.write(server.files.get(self.path, b""))

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests = dict(rank_files), []
        for name, entry in catalog.entries().items():
            if entry.url:
                url = f"http://127.0.0.1:{server.server_port}/{entry.url.rpartition('/')[2]}"
                monkeypatch.setitem(catalog.entries(), name, msgspec.structs.replace(entry, url=url))
        monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def cut_the_network(monkeypatch):
    def refuse(*_):
        pytest.fail("the network was touched")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)


@pytest.mark.parametrize("name", ["r50k_base", "p50k_base", "p50k_edit"])
def test_downloaded_encodings_equal_tiktokens(publisher, rank_files, monkeypatch, name):
    def local_ranks(url, expected_hash):
        data = rank_files["/" + url.rpartition("/")[2]]
        assert hashlib.sha256(data).hexdigest() == expected_hash
        return {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, data.splitlines())}

    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", local_ranks)
    theirs, ours = tiktoken.Encoding(**getattr(openai_public, name)()), tokpin_core.load(name)
    text = texts.document(50_000) + "<|endoftext|><|fim_middle|>  \n  "
    assert ours.encode(text, parse_special=True) == theirs.encode(text, allowed_special="all")
    assert catalog.name_of(ours.digest) == name


def test_a_download_is_cached_as_tiktoken_caches_it(publisher, tmp_path):
    progress = []
    assert read_source("davinci", progress=progress.append) == read_source("r50k_base")
    assert publisher.requests == ["/r50k_base.tiktoken"]
    assert progress[-1] == len(publisher.files["/r50k_base.tiktoken"])
    assert os.listdir(tmp_path / "cache") == [hashlib.sha1(catalog.entries()["r50k_base"].url.encode()).hexdigest()]


def test_a_damaged_cache_is_replaced(publisher, tmp_path):
    first = read_source("r50k_base")
    (cached,) = (tmp_path / "cache").iterdir()
    cached.write_bytes(cached.read_bytes()[:-9])
    assert read_source("r50k_base") == first
    assert len(publisher.requests) == 2


def test_a_cache_that_cannot_be_written_is_no_error(publisher, tmp_path):
    (tmp_path / "cache").touch()
    assert read_source("r50k_base").name == "r50k_base"


def test_bad_downloads_keep_nothing(publisher, tmp_path):
    publisher.files["/r50k_base.tiktoken"] = publisher.files["/r50k_base.tiktoken"][:-9]
    with pytest.raises(UnavailableError, match="published SHA-256"):
        import_source("r50k_base", Store(tmp_path / "store"))
    with pytest.raises(UnavailableError, match=r"Cannot download .* 404"):
        import_source("cl100k_base", Store(tmp_path / "store"))
    assert not list(tmp_path.iterdir())


def test_a_filled_store_needs_no_network(publisher, tmp_path, monkeypatch):
    store = Store(tmp_path / "store")
    hub_source = f"{SMOLLM2}@{real.COMMITS[SMOLLM2[3:]]}"
    versions = {source: ensure(source, store) for source in ("r50k_base", "gpt2", hub_source)}
    shutil.rmtree(tmp_path / "cache")
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    cut_the_network(monkeypatch)
    for source, version in versions.items():
        assert ensure(source, store) == version
        assert tokpin_core.load(source, store=store).digest == version.digest
    assert import_source("davinci", store, name="old").digest == versions["r50k_base"].digest


def test_an_exported_artifact_imports_with_no_network(tmp_path, monkeypatch):
    version = import_source(real.source("smollm2"), Store(tmp_path / "here"))
    (tmp_path / "smol.tokpin").write_bytes(formats.export(Store(tmp_path / "here").read(version.pin), "tokpin"))
    (tmp_path / "chat_template.jinja").write_text("another model's")
    cut_the_network(monkeypatch)
    assert import_source(tmp_path / "smol.tokpin", Store(tmp_path / "there")).pin == f"smol@{version.digest}"


@pytest.mark.parametrize("name", ["cl100k", "harmony", "llama3", "llama4"])
def test_the_catalogs_special_tokens_are_the_publishers(name):
    library = real.oracle(name).library
    expected = {content: library.encode_single_token(content) for content in library.special_tokens_set}
    assert {token.content: token.id for token in real.spec(name).added_tokens} == expected


def test_model_names_agree_with_tiktoken():
    retired = ("text-similarity-", "text-search-", "code-search-")
    models = {name: each for name, each in tiktoken.model.MODEL_TO_ENCODING.items() if not name.startswith(retired)}
    for prefix, encoding in tiktoken.model.MODEL_PREFIX_TO_ENCODING.items():
        models[prefix + ("2025" if prefix.endswith("-") else ":acme::1" if prefix.startswith("ft:") else "")] = encoding
    assert {model: catalog.find(model) for model in models} == models


def test_model_names_that_tiktoken_gets_wrong_or_that_nobody_knows():
    assert catalog.encoding_for_model("ft:gpt-4.1-2025-04-14:acme::1") == "o200k_base"
    assert [catalog.find(model) for model in ("gpt-4.7", "gpt-50", "claude-opus", "ft:", "")] == [None] * 5


def test_a_pinned_catalog_name_loads_without_a_store(tmp_path):
    real.path("cl100k")
    digest = catalog.entries()["cl100k_base"].digest
    assert tokpin_core.load(f"gpt-4@{digest}", store=tmp_path).digest == digest
    with pytest.raises(PinMismatchError):
        tokpin_core.load(f"gpt2@{digest}", store=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_branch_on_hugging_face_is_read_with_its_chat_template():
    source = read_source(SMOLLM2)
    assert source.name == "SmolLM2-135M-Instruct"
    assert source.spec.vocabulary == real.spec("smollm2").vocabulary
    assert "<|im_start|>" in dict(source.spec.chat.templates)["default"]


@pytest.mark.parametrize("revision", ["", "@v2", "@" + "0" * 40])
def test_a_repository_that_the_hub_lacks(publisher, tmp_path, revision):
    settings = {"HF_ENDPOINT": f"http://127.0.0.1:{publisher.server_port}", "HF_HOME": str(tmp_path), "HF_TOKEN": ""}
    script = f"from tokpin_core.sources import read_source; read_source('hf:acme/absent{revision}')"
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | settings, capture_output=True, text=True)
    assert "errors.NotFoundError: Hugging Face has no hf:acme/absent" in done.stderr
    assert any("acme/absent" in request for request in publisher.requests)


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("no-such-thing", NotFoundError, "A source is a path"),
        ("no/such/file.json", NotFoundError, "A source is a path"),
        ("llama3", NotFoundError, "Get its tokenizer.model"),
        ("gpt2:7", NotFoundError, "tokpin import gpt2"),
        ("gpt2@sha256:12", InvalidArgumentError, "64 digits"),
        ("hf:a/b/c/d", InvalidArgumentError, "hf:ORG/REPO"),
    ],
)
def test_sources_that_cannot_be_read(source, error, message, tmp_path):
    with pytest.raises(error, match=message):
        tokpin_core.load(source, store=tmp_path)


def test_default_names(tmp_path):
    (folder := tmp_path / "My Model").mkdir()
    for name in ("tokenizer.json", "qwen-v2.json"):
        (folder / name).write_text(shapes.tokenizer_json("qwen"), encoding="utf-8")
    sources = (folder, folder / "tokenizer.json", folder / "qwen-v2.json", real.path("llama3"), real.path("bert"))
    names = ["My-Model", "My-Model", "qwen-v2", "llama3", "bert-base-uncased"]
    assert [read_source(source).name for source in sources] == names


def test_folders_with_no_tokenizer_or_with_two(tmp_path):
    with pytest.raises(InvalidSourceError, match="holds no tokenizer file"):
        read_source(tmp_path)
    for name in ("a.tokpin", "b.tokpin"):
        (tmp_path / name).write_bytes(artifact.dump(real.spec("bert")))
    with pytest.raises(InvalidSourceError, match=r"both a\.tokpin and b\.tokpin"):
        read_source(tmp_path)


def test_listing_a_store_imports_nothing_heavy():
    script = "import sys, tokpin_core.sources; print({'numba', 'huggingface_hub', 'jinja2'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
