"""Jinja as transformers sets it up for chat templates."""

import json
from datetime import datetime
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

DICT_ATTRIBUTES = frozenset(dir(dict))


class Rejection(Exception):
    """The template called `raise_exception`."""


class Environment(ImmutableSandboxedEnvironment):
    def __init__(self) -> None:
        super().__init__(trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, "jinja2.ext.loopcontrols"])
        self.filters["tojson"] = _tojson
        self.globals.update(raise_exception=_reject, strftime_now=lambda format: datetime.now().strftime(format))

    def load(self, source: str) -> jinja2.Template:
        return self.from_string(source)

    def getattr(self, obj: Any, attribute: str) -> Any:
        # Templates spend most of their time on `message.role` and `message.get`, which need none of the checks.
        if type(obj) is dict:
            if attribute not in DICT_ATTRIBUTES:
                return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
            if attribute == "get":
                return obj.get
        return super().getattr(obj, attribute)


class _Generation(Extension):
    """`{% generation %}` marks the assistant's text for training, and renders what it holds."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        lineno = next(parser.stream).lineno
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True), lineno=lineno)


def _tojson(
    x: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: Any = False
) -> str:
    return json.dumps(x, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def _reject(message: object) -> NoReturn:
    raise Rejection(message)
