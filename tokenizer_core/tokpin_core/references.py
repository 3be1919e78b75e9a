"""References to stored tokenizers: NAME, NAME:VERSION, NAME@sha256:… and sha256:…."""

import re
from dataclasses import dataclass

from tokpin_core import catalog
from tokpin_core.errors import InvalidArgumentError

MAX_NAME_CHARACTERS = 128
DIGEST = r"sha256:[0-9a-f]{64}"
_NAME = re.compile(rf"(?!sha256$)[A-Za-z0-9][A-Za-z0-9._-]{{0,{MAX_NAME_CHARACTERS - 1}}}")
_REFERENCE = re.compile(rf"(?P<name>{_NAME.pattern})(?::(?P<version>[0-9]{{1,8}})|@(?P<digest>{DIGEST}))?")


@dataclass(frozen=True)
class Reference:
    name: str | None = None
    version: int | None = None
    digest: str | None = None


def parse(text: str) -> Reference:
    if re.fullmatch(DIGEST, text):
        return Reference(digest=text)
    # A fine-tuned model's name, "ft:gpt-4o:org::id", has colons of its own.
    model, at, pin = text.partition("@")
    if model.startswith("ft:") and (encoding := catalog.encoding_for_model(model)):
        return parse(encoding + at + pin)
    match = _REFERENCE.fullmatch(text)
    if match is None or match["name"] == "sha256":
        raise InvalidArgumentError(
            f"{text!r:.220} is not a tokenizer reference. Write NAME, NAME:VERSION, NAME@sha256:DIGEST or "
            "sha256:DIGEST, with all 64 digits of the digest in lower case."
        )
    return Reference(match["name"], int(match["version"]) if match["version"] else None, match["digest"])


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def check_name(name: str) -> None:
    if not is_name(name):
        raise InvalidArgumentError(
            f"{name!r:.160} cannot name a tokenizer. Use up to {MAX_NAME_CHARACTERS} letters, digits, dots, "
            "hyphens and underscores, starting with a letter or a digit."
        )


def name_from(text: str) -> str:
    """The valid name that is nearest to a file's or a repository's."""
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", text).strip("._-")[:MAX_NAME_CHARACTERS]
    return name if is_name(name) else "tokenizer"
