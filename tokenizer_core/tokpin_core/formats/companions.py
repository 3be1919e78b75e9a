"""The files beside a tokenizer file: tokenizer_config.json, chat templates and the like, as transformers reads them."""

import dataclasses
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from tokpin_core.errors import InvalidSourceError
from tokpin_core.formats import hf_import, reading, vocabulary
from tokpin_core.formats.reading import Json, field
from tokpin_core.spec import Chat, Spec
from tokpin_core.validation import check_templates_size

PATTERNS = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.json",
    "chat_template.jinja",
    "additional_chat_templates/*.jinja",
)
MERGES = "merges.txt"
_ROLES = ("system", "developer", "user", "assistant", "model", "tool", "ipython", "function", "observation")


@dataclasses.dataclass(frozen=True)
class Config:
    settings: Json
    added: dict[int, Json]
    templates: dict[str, str]
    merges: list[str] | None

    def token(self, name: str) -> str | None:
        value = self.settings.get(name)
        content = value.get("content") if isinstance(value, dict) else value
        return content if isinstance(content, str) else None

    def tokens(self) -> dict[str, str]:
        """`bos_token`, `eos_token` and the like."""
        return {name: token for name in self.settings if name.endswith("_token") and (token := self.token(name))}


def read(files: Mapping[str, bytes]) -> Config:
    def parsed(name: str, parse: Callable[[bytes], Any], default: Any = None) -> Any:
        if name not in files:
            return default
        try:
            reading.refuse_stand_ins(files[name])
            return parse(files[name])
        except InvalidSourceError as error:
            raise InvalidSourceError(f"In {name}, beside it: {error}") from None

    settings = parsed("tokenizer_config.json", reading.json_of, {})
    if "added_tokens_decoder" not in settings:  # it replaced these two files
        settings |= parsed("special_tokens_map.json", reading.json_of, {})
        legacy = field(
            {"added_tokens": parsed("added_tokens.json", reading.json_of)}, "added_tokens", dict[str, int], {}
        )
        special = _special_contents(settings)
        added = {id: {"content": content, "special": content in special} for content, id in legacy.items()}
    else:
        added = _numbered(field(settings, "added_tokens_decoder", dict[str, Json], {}))
    template_files = {_template_name(name): parsed(name, reading.text_of) for name in files if name.endswith(".jinja")}
    templates = template_files or _templates(settings) or _templates(parsed("chat_template.json", reading.json_of, {}))
    return Config(settings, added, templates, parsed(MERGES, reading.lines_of))


def _special_contents(settings: Json) -> set[str]:
    listed = field(settings, "additional_special_tokens", list[str | Json], [])
    named = Config(settings, {}, {}, None).tokens().values()
    return {*named, *(each if isinstance(each, str) else field(each, "content", str) for each in listed)}


def _numbered(entries: dict[str, Json]) -> dict[int, Json]:
    if not all(re.fullmatch("[0-9]{1,9}", key) for key in entries):
        raise reading.malformed("a key of added_tokens_decoder, in tokenizer_config.json, is not an ID")
    return {int(key): {**entry, "content": field(entry, "content", str)} for key, entry in entries.items()}


def _template_name(file: str) -> str:
    return "default" if file == "chat_template.jinja" else PurePosixPath(file).stem


def _templates(settings: Json) -> dict[str, str]:
    found = field(settings, "chat_template", str | list[Json] | dict[str, str], None) or {}
    if isinstance(found, list):
        return {field(entry, "name", str): field(entry, "template", str) for entry in found}
    return {"default": found} if isinstance(found, str) else found


def add_tokens(spec: Spec, config: Config) -> Spec:
    """Adds the tokens that only the configuration lists. Where the two disagree about an ID, the file is right."""
    contents, ids = {token.content for token in spec.added_tokens}, {token.id for token in spec.added_tokens}
    tokens = [hf_import.added_token(entry, id) for id, entry in config.added.items() if id not in ids]
    fresh = [
        token
        for token in tokens
        if token.content not in contents
        and (
            token.id >= len(spec.vocabulary) or (token.id >= 0 and spec.vocabulary[token.id] == token.content.encode())
        )
    ]
    return vocabulary.with_added(spec, fresh)


def add_ends(spec: Spec, config: Config) -> Spec:
    ids = {token.content: token.id for token in spec.added_tokens}
    ends = {"bos": spec.bos, "eos": spec.eos}
    for end in ends:
        if field(config.settings, f"add_{end}_token", bool, False):
            token = config.token(f"{end}_token") or {"bos": "<s>", "eos": "</s>"}[end]
            if token not in ids:
                raise reading.malformed(f"tokenizer_config.json adds {token!r:.80}, which is not a special token here")
            ends[end] = (ids[token],)
    return dataclasses.replace(spec, bos=ends["bos"], eos=ends["eos"])


def chat(config: Config) -> Chat | None:
    if not config.templates:
        return None
    check_templates_size(config.templates.items())
    # Jinja reads every line end as LF and drops one final LF, so neither may move the digest.
    templates = {
        name: re.sub(r"(?<!\n)\n\Z", "", re.sub(r"\r\n?", "\n", text)) for name, text in config.templates.items()
    }
    words = set(re.findall(r"\w+", " ".join(templates.values())))
    variables = [(name, token) for name, token in config.tokens().items() if name in words]
    return Chat(tuple(sorted(templates.items())), tuple(sorted(variables)))


def flag_controls(spec: Spec) -> Spec:
    """Marks the added tokens that a chat template emits, so that no user's text can forge them."""
    if spec.chat is None:
        return spec
    literals = [text for name, source in spec.chat.templates for text in _literals(name, source)]
    emitted = "\0".join(["", *dict.fromkeys(literals), *(value for _, value in spec.chat.variables), ""])
    tokens = [
        dataclasses.replace(token, control=token.control or _is_emitted(token.content, emitted))
        for token in spec.added_tokens
    ]
    return dataclasses.replace(spec, added_tokens=tuple(tokens))


def _is_emitted(content: str, emitted: str) -> bool:
    # White space and plain words, such as Gemma's "\n", are part of everyone's text and mark no turn.
    if re.fullmatch(r"[\s▁]*[^\W_]*[\s▁]*", content):
        return False
    # A template may also put a token together: '<|' + message.role + '|>'.
    halves = [content.split(role, 1) for role in _ROLES if role in content]
    return content in emitted or any(f"{head}\0" in emitted and f"\0{tail}" in emitted for head, tail in halves)


def _literals(name: str, source: str) -> Iterator[str]:
    """The text outside a template's tags, and its strings with their escapes resolved."""
    import jinja2

    try:
        yield from (
            each.value for each in jinja2.Environment().lexer.tokenize(source) if each.type in ("data", "string")
        )
    except jinja2.TemplateSyntaxError as error:
        raise reading.malformed(f"line {error.lineno} of the chat template {name!r:.80} is not Jinja") from None
