"""The server's pages say what the code does."""

import json
import pkgutil
import re
from pathlib import Path

import click

from tests.manual import examples, page
from tests.programs import require, run
from tokpin_core.errors import EngineError
from tokpin_server.cli.serve import serve
from tokpin_server.errors import status_of
from tokpin_server.metrics import METHODS, Metrics

ROOT = Path(__file__).parents[2]
UNITS = {"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
REFUSE_NOTHING = {"MAX_CONNECTIONS", "MAX_ERROR_BYTES", "MAX_ERROR_CHARACTERS", "MAX_PRELOADED"}


def rows(name):
    return [
        [cell.strip(" `") for cell in line.split("|")[1:-1]] for line in page(name).splitlines() if line[:2] == "| "
    ]


def test_each_limit_has_its_constants_value():
    stated, actual = {}, {}
    for _, limit, source, _ in rows("limits.md")[1:]:
        if limit:
            number, _, unit = limit.partition(" ")
            name, is_call, arguments = source.partition("(")
            stated[source] = float(number.replace(",", "")) * UNITS[unit]
            found = pkgutil.resolve_name(name)
            actual[source] = found(*json.loads(f"[{arguments[:-1]}]")) if is_call else found
    assert stated == actual


def test_no_limit_is_missing():
    files = [file for folder in ("client", "server", "tokenizer_core") for file in (ROOT / folder).rglob("*.py")]
    constants = {name for file in files for name in re.findall(r"^(MAX_\w+) =", file.read_text("utf-8"), re.MULTILINE)}
    assert constants - REFUSE_NOTHING == set(re.findall(r"\.(MAX_\w+)`", page("limits.md")))


def test_each_reason_has_its_status():
    def family(kind):
        return [kind, *(each for child in kind.__subclasses__() for each in family(child))]

    statuses = {kind.reason: status_of(kind("")).code.name for kind in family(EngineError)}
    assert {row[0]: row[1] for row in rows("api.md") if row[0].isupper()} == statuses


def test_no_method_or_metric_is_missing():
    assert [method for method in METHODS if f"`{method}`" not in page("api.md")] == []
    names = {family.name + ("_total" if family.type == "counter" else "") for family in Metrics(1).collect()}
    assert {row[0] for row in rows("server.md") if row[0].startswith("tokpin_")} == names


def test_each_flag_has_its_default():
    stated = {flag: row[1] for row in rows("server.md") if row[0][:2] == "--" for flag in row[0].split("`, `")}
    defaults = {each.opts[0]: each.default for each in serve.params if isinstance(each, click.Option)}
    assert stated == {flag: str(value) if isinstance(value, str | int) else "" for flag, value in defaults.items()}


def test_the_grpcurl_example_needs_no_proto_file(server):
    require("grpcurl")
    (example,) = examples("api.md", "sh")
    assert json.loads(run("sh", "-c", example.replace("127.0.0.1:50051", server.address)))["counts"] == [2, 0]
