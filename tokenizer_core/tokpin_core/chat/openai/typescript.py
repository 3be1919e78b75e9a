"""Tool definitions as the TypeScript that OpenAI's models are shown:

namespace functions {

// Looks up the weather
type weather = (_: {
// A city
place: string,
unit?: "celsius" | "fahrenheit",
}) => any;

} // namespace functions
"""

from collections.abc import Sequence
from typing import Annotated, Any
from urllib.parse import unquote

from msgspec import Meta, Struct, field

from tokpin_core.chat.limits import MAX_SCHEMA_CHARACTERS, MAX_SCHEMA_NESTING, MAX_SCHEMA_NODES
from tokpin_core.chat.request import Json, convert, json_text
from tokpin_core.errors import InvalidChatError, LimitExceededError

SCALARS = {"string": "string", "number": "number", "integer": "number", "boolean": "boolean", "null": "null"}


class Definition(Struct):
    name: str
    description: str | None = None
    parameters: Json | None = None


class Schema(Struct, rename="camel"):
    """One level of a JSON Schema: the keywords that are shown to the model."""

    type: str | Annotated[list[str], Meta(max_length=8)] | None = None
    description: str | None = None
    enum: list[Any] | None = None
    const: Any = None
    default: Any = None
    properties: Json | None = None
    required: frozenset[str] | bool | None = None
    items: Any = None
    prefix_items: list[Any] | None = None
    any_of: list[Any] | None = None
    one_of: list[Any] | None = None
    all_of: list[Any] | None = None
    ref: Annotated[str, Meta(max_length=1000)] | None = field(default=None, name="$ref")


def namespace(definitions: Sequence[tuple[str, Definition]], *, terse: bool) -> str:
    """`definitions` pairs each function with its place in the request, for errors.

    The older, `terse` form indents nested objects, and leaves out their descriptions, constants and defaults.
    """
    writer = _Writer(terse)
    functions = "".join(writer.function(definition, where) for where, definition in definitions)
    return f"namespace functions {{\n\n{functions}}} // namespace functions"


class _Writer:
    def __init__(self, terse: bool) -> None:
        self.terse = terse
        self.nodes = self.characters = self.nesting = 0
        self.root: Json = {}
        self.where = ""
        self.open_refs: set[str] = set()
        self.read: dict[int, tuple[Any, Schema]] = {}

    def function(self, definition: Definition, where: str) -> str:
        self.root, self.where = definition.parameters or {}, f"{where}.parameters"
        parameters = self.type(self.root, -1)
        signature = f"(_: {parameters})" if "{" in parameters else "()"
        return f"{_comment(definition.description)}type {definition.name} = {signature} => any;\n\n"

    def type(self, value: Any, level: int) -> str:
        """`level` is how many objects stand between this schema and the function's parameters."""
        self.nodes += 1
        self.nesting += 1
        if self.nodes > MAX_SCHEMA_NODES or self.characters > MAX_SCHEMA_CHARACTERS:
            raise LimitExceededError(
                f"With each $ref written out, the tools pass {MAX_SCHEMA_NODES:,} schemas or "
                f"{MAX_SCHEMA_CHARACTERS:,} characters at {self.where}. Use fewer or smaller tools."
            )
        if self.nesting > MAX_SCHEMA_NESTING:
            raise LimitExceededError(f"{self.where} is nested more than {MAX_SCHEMA_NESTING} deep. Flatten it.")
        before = self.characters
        text = self._type(self._schema(value), level)
        self.characters = before + len(text)
        self.nesting -= 1
        return text

    def _type(self, schema: Schema, level: int) -> str:
        if schema.ref is not None:
            return self._reference(schema.ref, level)
        if schema.enum:
            return " | ".join(map(json_text, schema.enum))
        if schema.const is not None and not (self.terse and schema.type):
            return json_text(schema.const)
        names = [schema.type] if isinstance(schema.type, str) else schema.type or []
        own = " | ".join(self._named(name, schema, level) for name in dict.fromkeys(names or _implied(schema)))
        union = " | ".join(self.type(each, level) for each in (*(schema.any_of or ()), *(schema.one_of or ())))
        parts = [union, *(self.type(each, level) for each in schema.all_of or ())]
        if schema.properties or schema.items or not any(parts):
            parts.insert(0, own)
        return " & ".join(filter(None, parts)) or "any"

    def _named(self, name: str, schema: Schema, level: int) -> str:
        if name == "object":
            return self._object(schema, level + 1) if schema.properties else "object"
        if name != "array":
            return SCALARS.get(name, "any")
        if isinstance(members := schema.prefix_items or schema.items, list):
            return f"[{', '.join(self.type(each, level) for each in members)}]"
        return f"{self.type(schema.items, level)}[]"

    def _object(self, schema: Schema, level: int) -> str:
        indent = "  " * level if self.terse else ""
        required = schema.required if isinstance(schema.required, frozenset) else ()
        lines = []
        for name, value in (schema.properties or {}).items():
            member = self._schema(value)
            comment = "" if self.terse and level else _comment(self._description(member))
            default = "" if self.terse or member.default is None else f" // default: {json_text(member.default)}"
            start = f"{comment}{indent}{name}{'' if name in required else '?'}"
            self.characters += len(start) + len(default)
            lines.append(f"{start}: {self.type(value, level)},{default}\n")
        return f"{{\n{''.join(lines)}}}"

    def _description(self, schema: Schema) -> str | None:
        if schema.description or schema.ref is None:
            return schema.description
        return self._schema(self._target(schema.ref)).description

    def _reference(self, ref: str, level: int) -> str:
        if ref in self.open_refs:  # A recursive type is written out once.
            return "any"
        self.open_refs.add(ref)
        text = self.type(self._target(ref), level)
        self.open_refs.remove(ref)
        return text

    def _target(self, ref: str) -> Any:
        start, *steps = unquote(ref).split("/")
        target: Any = {"#": self.root}
        try:
            for step in (start, *steps):
                key = step.replace("~1", "/").replace("~0", "~")
                target = target[int(key) if isinstance(target, list) else key]
        except (LookupError, TypeError, ValueError):
            raise InvalidChatError(
                f'{self.where} has a $ref to nothing in that schema. Define it there, as "#/$defs/NAME".'
            ) from None
        return target

    def _schema(self, value: Any) -> Schema:
        if value is None or isinstance(value, bool):
            return Schema()
        if id(value) not in self.read:  # References may lead to one large schema many times.
            self.read[id(value)] = value, convert(value, Schema, f"A schema in {self.where}")
        return self.read[id(value)][1]


def _implied(schema: Schema) -> list[str]:
    return ["object"] if schema.properties else ["array"] if schema.items else []


def _comment(description: str | None) -> str:
    return "".join(f"// {line}\n" for line in description.split("\n")) if description else ""
