"""Whole chat requests: by the tokenizer's own template, or by OpenAI's rules for OpenAI's encodings."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from tokpin_core.chat.fit import fit
from tokpin_core.chat.prompt import Prompt
from tokpin_core.chat.request import Options, Request, read
from tokpin_core.chat.results import ChatCount, ChatFit
from tokpin_core.chat.templates.prompt import TemplatePrompt
from tokpin_core.errors import InvalidArgumentError, UnsupportedError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from tokpin_core.tokenizer import Tokenizer

__all__ = ["ChatCount", "ChatFit", "Options", "count_chat", "encode_chat", "encode_chat_array", "fit_chat", "plan_fit"]

M = TypeVar("M")


def count_chat(tokenizer: "Tokenizer", messages: Sequence[Any], **options: Unpack[Options]) -> ChatCount:
    """How many tokens the model is given for this request."""
    request = read(messages, options)
    prompt = _prompt(tokenizer, request)
    return ChatCount(prompt.total(range(len(request.messages))), prompt.per_message, prompt.exact)


def encode_chat(tokenizer: "Tokenizer", messages: Sequence[Any], **options: Unpack[Options]) -> list[int]:
    """The IDs of the prompt that the tokenizer's chat template makes of this request."""
    ids: list[int] = encode_chat_array(tokenizer, messages, **options).tolist()
    return ids


def encode_chat_array(
    tokenizer: "Tokenizer", messages: Sequence[Any], **options: Unpack[Options]
) -> "NDArray[np.uint32]":
    request = read(messages, options)
    prompt = _prompt(tokenizer, request)
    if not isinstance(prompt, TemplatePrompt):
        raise UnsupportedError("OpenAI does not publish the IDs of its chat format. Use count_chat for an estimate.")
    return prompt.encode(range(len(request.messages)))


def fit_chat(tokenizer: "Tokenizer", messages: Sequence[M], max_tokens: int, **options: Unpack[Options]) -> list[M]:
    """The system messages and as many of the latest turns as fit in `max_tokens`."""
    return [messages[index] for index in plan_fit(tokenizer, messages, max_tokens, **options).kept]


def plan_fit(tokenizer: "Tokenizer", messages: Sequence[Any], max_tokens: int, **options: Unpack[Options]) -> ChatFit:
    """Which messages `fit_chat` keeps, and what the request then counts."""
    if not isinstance(max_tokens, int) or max_tokens < 0:
        raise InvalidArgumentError("max_tokens must be a whole number, and not negative.")
    request = read(messages, options)
    return fit(_prompt(tokenizer, request), request.messages, max_tokens)


def _prompt(tokenizer: "Tokenizer", request: Request) -> Prompt:
    if tokenizer.spec.chat and not request.settings.model:
        return TemplatePrompt(tokenizer, tokenizer.spec.chat, request)
    # Imported late because renderer processes load this package, and have no use for the catalog.
    from tokpin_core.chat.openai.prompt import OpenAiPrompt

    return OpenAiPrompt(tokenizer, request)
