"""OpenAI's counting rules, as data, by model family. docs/chat.md says which have published counts behind them."""

import re
from dataclasses import dataclass, replace

from tokpin_core import catalog
from tokpin_core.chat.openai.images import Patches, Tiles
from tokpin_core.errors import UnsupportedError, UnsupportedModelError


@dataclass(frozen=True)
class Rules:
    """The tokens that a request costs beyond those of its strings."""

    message: int = 3
    name: int = 1
    reply: int = 3
    call: int = 3
    function_result: int = -2
    """A function's name stands in for the role."""
    tools: int = 9
    """The definitions are given as a system message with a heading."""
    tools_in_system: int = -4
    """Where there is a system message already, they join it on a new line."""
    terse_functions: bool = False
    """Whether definitions given as `functions`, not `tools`, take the older form of the TypeScript."""
    choice_none: int = 1
    named_function: int = 4
    named_tool: int = 7
    images: Tiles | Patches | None = None


GPT_4 = Rules(terse_functions=True)
GPT_4O = Rules()
BY_ENCODING = {"cl100k_base": GPT_4, "o200k_base": GPT_4O}

FAMILIES = {
    r"gpt-3\.?5-turbo-0301": replace(GPT_4, message=4, name=-1),
    r"gpt-3\.5|gpt-3\.?5-turbo|gpt-4": GPT_4,
    r"gpt-4-turbo|gpt-4(-1106)?-vision": replace(GPT_4, images=Tiles(85, 170)),
    r"(chat)?gpt-4o|gpt-4\.[15]": replace(GPT_4O, images=Tiles(85, 170)),
    r"gpt-4o-mini": replace(GPT_4O, images=Tiles(2833, 5667)),
    r"o[13]": replace(GPT_4O, images=Tiles(75, 150)),
    r"o[13]-mini": GPT_4O,
    r"o4-mini": replace(GPT_4O, images=Patches(172)),
    r"gpt-5(\.1)?": replace(GPT_4O, images=Tiles(70, 140)),
    r"gpt-(4\.1|5|5\.4)-mini": replace(GPT_4O, images=Patches(162)),
    r"gpt-(4\.1|5|5\.4)-nano": replace(GPT_4O, images=Patches(246)),
    r"gpt-5\.2": replace(GPT_4O, images=Patches(120)),
    r"gpt-5\.[45]": replace(GPT_4O, images=Patches(120, 2500, original=Patches(120, 10_000, 6000))),
    r"gpt-5\.\d+(-[a-z]+)*": GPT_4O,
}
"""The first pattern that matches a whole name, but for its `SUFFIXES`, gives the rules."""

SUFFIXES = r"(-\d{4}(-\d\d-\d\d)?|-16k|-32k|-audio|-chat|-codex|-latest|-preview|-pro|-search)*"
CLOSED = re.compile(r"claude|gemini|grok", re.IGNORECASE)


def rules_for(model: str | None, digest: str | None) -> Rules:
    """The rules for a model, which must use the tokenizer that has this digest."""
    encoding = catalog.name_of(digest)
    if not model:
        if encoding not in BY_ENCODING:
            raise UnsupportedError(
                "This tokenizer has no chat template, and is not that of an OpenAI chat model. Import it together "
                "with the model's tokenizer_config.json or chat_template.jinja."
            )
        return BY_ENCODING[encoding]
    rules, wanted = _family(model), catalog.encoding_for_model(model)
    if rules is None or wanted is None:
        raise UnsupportedModelError(_why_unknown(model[:100]))
    if wanted != encoding:
        raise UnsupportedModelError(
            f"The model {model[:100]!r} uses {wanted}, not {encoding or 'this tokenizer'}. Count it with {wanted}."
        )
    return rules


def _family(model: str) -> Rules | None:
    base = model.split(":")[1] if model.startswith("ft:") else model
    return next((rules for names, rules in FAMILIES.items() if re.fullmatch(f"({names}){SUFFIXES}", base[:100])), None)


def _why_unknown(model: str) -> str:
    if CLOSED.search(model):
        return f"The model {model!r} has no public tokenizer. Ask its vendor's API for the count."
    return (
        f"The model {model!r} is not an OpenAI chat model with known counting rules. For an open model, use its own "
        "tokenizer and leave `model` out. For a deployment, give the name of the model behind it."
    )
