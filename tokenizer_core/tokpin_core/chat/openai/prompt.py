"""A request as OpenAI's API would count it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from tokpin_core.chat.openai import images, typescript
from tokpin_core.chat.openai.models import rules_for
from tokpin_core.chat.request import SYSTEM_ROLES, Json, Message, Request, Settings, convert, json_text, uncountable
from tokpin_core.errors import InvalidChatError

if TYPE_CHECKING:
    from tokpin_core.tokenizer import Tokenizer


class Named(Struct):
    name: str


class OpenAiPrompt:
    exact = False

    def __init__(self, tokenizer: "Tokenizer", request: Request) -> None:
        self.tokenizer = tokenizer
        self.settings = settings = request.settings
        self.rules = rules_for(settings.model, tokenizer.digest)
        if settings.template_name or settings.template_args or settings.continue_final_message:
            raise InvalidChatError(
                "template_name, template_args and continue_final_message need a chat template, and OpenAI's models "
                "have none. Leave them out."
            )
        self.per_message = self._count_messages(request.messages)
        self.fixed = self.rules.reply if settings.add_generation_prompt else 0
        if definitions := _definitions(settings):
            self.fixed += self._count_tools(definitions, request.messages)
            self.fixed += self._count_choice(settings.tool_choice, "tool_choice", self.rules.named_tool)
            self.fixed += self._count_choice(settings.function_call, "function_call", self.rules.named_function)

    def total(self, kept: Sequence[int]) -> int:
        return self.fixed + sum(map(self.per_message.__getitem__, kept))

    def _count_messages(self, messages: list[Message]) -> list[int]:
        """All the strings of all the messages go through the tokenizer in one call."""
        costs = [self.rules.message] * len(messages)
        texts, owners = [], []
        for index, message in enumerate(messages):
            if type(message.content) is str:
                texts.append(message.content)
                owners.append(index)
            if type(message.content) is not str or _has_extras(message):
                for item in self._extras(message, f"messages[{index}]"):
                    if isinstance(item, int):
                        costs[index] += item
                    else:
                        texts.append(item)
                        owners.append(index)
        roles = list({message.role for message in messages})
        counts = self.tokenizer.count_batch(texts + roles, add_special_tokens=False, parse_special=False)
        for index, count in zip(owners, counts, strict=False):
            costs[index] += count
        role_costs = dict(zip(roles, counts[len(texts) :], strict=True))
        return [cost + role_costs[message.role] for cost, message in zip(costs, messages, strict=True)]

    def _extras(self, message: Message, where: str) -> list[str | int]:
        """All that a message costs but for its role and plain content: strings to count, and numbers of tokens."""
        items: list[str | int] = [value for value in (message.refusal, message.tool_call_id) if value]
        if message.name:
            items += message.name, self.rules.name + self.rules.function_result * (message.role == "function")
        if isinstance(message.content, list | tuple):
            items += (self._part(part, f"{where}.content[{index}]") for index, part in enumerate(message.content))
        elif not isinstance(message.content, str | None):
            raise InvalidChatError(f"{where}.content must be a string, a list of parts or null.")
        functions = [call.function for call in message.tool_calls or ()]
        for function in functions + [message.function_call] * bool(message.function_call):
            if function is None:
                raise uncountable(f"A call in {where}.tool_calls", "it is not a function call")
            given = function.arguments
            arguments = given if isinstance(given, str | None) else json_text(given)
            items += function.name, arguments or "", self.rules.call
        return items

    def _part(self, value: Any, where: str) -> str | int:
        part = convert(value, Json, where)
        kind = convert(part.get("type"), str, f"{where}.type")
        if kind in ("text", "refusal"):
            return convert(part.get(kind), str, f"{where}.{kind}")
        if kind != "image_url":
            raise uncountable(where, f"no rule gives the tokens of a part of type {kind[:40]!r}")
        if not self.settings.model:
            raise InvalidChatError(f"{where} is an image, whose cost depends on the model. Pass `model`.")
        if self.rules.images is None:
            raise uncountable(where, f"no rule gives the tokens of an image for {self.settings.model[:100]!r}")
        given = part.get("image_url")
        where += ".image_url"
        image = images.Image(given) if isinstance(given, str) else convert(given, images.Image, where)
        return self.rules.images.cost(images.size_of(image, where), image.detail or "auto")

    def _count_tools(self, definitions: list[tuple[str, typescript.Definition]], messages: list[Message]) -> int:
        text = typescript.namespace(definitions, terse=self.rules.terse_functions and not self.settings.tools)
        cost = self.rules.tools + self._count(text)
        system = next((message for message in messages if message.role in SYSTEM_ROLES), None)
        if system is None:
            return cost
        content = system.content
        # The line break often merges with the end of the text.
        line_break = self._count(content + "\n") - self._count(content) if isinstance(content, str) else 1
        return cost + self.rules.tools_in_system + line_break

    def _count_choice(self, choice: str | Json | None, where: str, named: int) -> int:
        if choice is None or choice == "auto":
            return 0
        if choice == "none":
            return self.rules.choice_none
        if choice == "required" or (isinstance(choice, dict) and choice.get("type") == "allowed_tools"):
            return named
        if isinstance(choice, str):
            raise InvalidChatError(f'{where} must be "auto", "none", "required" or a function by name.')
        return named + self._count(convert(choice.get("function", choice), Named, where).name)

    def _count(self, text: str) -> int:
        return self.tokenizer.count(text, add_special_tokens=False)


def _has_extras(message: Message) -> bool:
    return bool(message.name or message.tool_calls or message.tool_call_id or message.function_call or message.refusal)


def _definitions(settings: Settings) -> list[tuple[str, typescript.Definition]]:
    found = [(f"functions[{index}]", function) for index, function in enumerate(settings.functions or ())]
    for index, tool in enumerate(settings.tools or ()):
        if tool.get("type", "function") != "function":
            raise uncountable(f"tools[{index}]", "it is not a function")
        found.append((f"tools[{index}].function", tool.get("function", tool)))
    return [(where, convert(value, typescript.Definition, where)) for where, value in found]
