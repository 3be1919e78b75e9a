"""A tokenizer on a server, for asyncio. Its methods are those of `Tokenizer`, awaited."""

# The batcher carries results of every type.
# mypy: no-warn-return-any

from __future__ import annotations

from array import array
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Iterable, Sequence
from typing import Any, TypeVar, Unpack

from tokpin import _chat, _documents, _texts
from tokpin._async import AsyncTransport
from tokpin._batching import SHARED_LENGTH, Batcher
from tokpin._chat import ChatOptions
from tokpin._documents import Keep, Unit
from tokpin._handle import BaseTokenizer
from tokpin._inputs import Ids, Text, as_ids, checked_text
from tokpin._sources import AsyncParts
from tokpin._steps import Plan
from tokpin._streams import CountStream, DecodeStream, EncodeStream
from tokpin.results import ChatCount, Chunk, Spans, TokenizerInfo, Truncated

T = TypeVar("T")


class AsyncTokenizer(BaseTokenizer):
    """Opened by `AsyncClient.tokenizer`. Small calls that wait at the same time travel as one request."""

    def __init__(self, info: TokenizerInfo, timeout: float | None, transport: AsyncTransport, batcher: Batcher) -> None:
        super().__init__(info, timeout)
        self._transport = transport
        self._batcher = batcher

    async def encode(self, text: Text, *, add_special_tokens: bool = True, parse_special: bool = False) -> list[int]:
        """The IDs of a str or of UTF-8. Text that spells a control token is plain text unless `parse_special`."""
        job = self._timeout, _texts.encode_lists, self._pin, add_special_tokens, parse_special
        return await self._batcher.submit(job, checked_text(text))

    async def encode_array(
        self, text: Text, *, add_special_tokens: bool = True, parse_special: bool = False
    ) -> array[int]:
        """As `encode`, but as a uint32 buffer, which is much faster to make than a list."""
        job = self._timeout, _texts.encode_arrays, self._pin, add_special_tokens, parse_special
        return await self._batcher.submit(job, checked_text(text))

    async def count(
        self, text: Text, *, limit: int | None = None, add_special_tokens: bool = True, parse_special: bool = False
    ) -> int:
        """The number of IDs. With a `limit`, it may stop at any number above that."""
        whole = checked_text(text)
        if _texts.checked_limit(limit) is not None and len(whole) <= SHARED_LENGTH:
            limit = None  # An exact count meets any limit, and lets calls with different limits share a request.
        job = self._timeout, _texts.count, self._pin, add_special_tokens, parse_special, limit
        return await self._batcher.submit(job, whole)

    async def decode(self, ids: Ids, *, skip_special_tokens: bool = False) -> str:
        """The text of `ids`. Bytes that form no character become U+FFFD."""
        job = self._timeout, _texts.decode, self._pin, skip_special_tokens, False
        return await self._batcher.submit(job, as_ids(ids))

    async def decode_bytes(self, ids: Ids, *, skip_special_tokens: bool = False) -> bytes:
        """The exact bytes of `ids`."""
        job = self._timeout, _texts.decode, self._pin, skip_special_tokens, True
        return await self._batcher.submit(job, as_ids(ids))

    async def sample(
        self, text: Text, *, alpha: float, seed: int, add_special_tokens: bool = True, parse_special: bool = False
    ) -> list[int]:
        """A Unigram tokenizer's split drawn at random, the same for the same seed."""
        return await self._run(_texts.sample(self._pin, add_special_tokens, parse_special, text, alpha, seed))

    async def encode_batch(
        self, texts: Iterable[Text], /, *, add_special_tokens: bool = True, parse_special: bool = False
    ) -> list[list[int]]:
        """`encode` for each text, in order."""
        return await self._run(_texts.encode_lists(self._pin, add_special_tokens, parse_special, texts))

    async def count_batch(
        self,
        texts: Iterable[Text],
        /,
        *,
        limit: int | None = None,
        add_special_tokens: bool = True,
        parse_special: bool = False,
    ) -> list[int]:
        """`count` for each text, in order."""
        return await self._run(_texts.count(self._pin, add_special_tokens, parse_special, limit, texts))

    async def decode_batch(self, sequences: Iterable[Ids], /, *, skip_special_tokens: bool = False) -> list[str]:
        """`decode` for each sequence, in order."""
        return await self._run(_texts.decode(self._pin, skip_special_tokens, False, sequences))

    def encode_stream(
        self, parts: AsyncParts, *, add_special_tokens: bool = True, parse_special: bool = False
    ) -> AsyncGenerator[array[int], None]:
        """The IDs of one document, from parts cut anywhere or an open file, as soon as they are final."""
        return self._transport.iterate(EncodeStream(self._pin, add_special_tokens, parse_special), parts, self._timeout)

    async def count_stream(
        self, parts: AsyncParts, *, add_special_tokens: bool = True, parse_special: bool = False
    ) -> int:
        """The number of IDs in one document, from parts cut anywhere or an open file."""
        return await self._transport.finish(
            CountStream(self._pin, add_special_tokens, parse_special), parts, self._timeout
        )

    def decode_stream(
        self, id_blocks: Iterable[Ids] | AsyncIterable[Ids], *, skip_special_tokens: bool = False
    ) -> AsyncGenerator[str, None]:
        """The text of one sequence of IDs that comes in blocks, as soon as it is final."""
        return self._transport.iterate(DecodeStream(self._pin, skip_special_tokens), id_blocks, self._timeout)

    async def spans(
        self, text: Text, *, unit: Unit = "code_points", add_special_tokens: bool = True, parse_special: bool = False
    ) -> Spans:
        """Each token's ID and place. By default the places index the str."""
        return await self._run(_documents.spans(self._pin, add_special_tokens, parse_special, text, unit))

    async def truncate(
        self,
        text: Text,
        max_tokens: int,
        keep: Keep = "head",
        *,
        add_special_tokens: bool = True,
        parse_special: bool = False,
    ) -> Truncated:
        """As much of the text as fits in `max_tokens`, in whole characters."""
        return await self._run(
            _documents.truncate(self._pin, add_special_tokens, parse_special, text, max_tokens, keep)
        )

    async def chunk(
        self,
        text: Text,
        max_tokens: int,
        overlap: int = 0,
        *,
        add_special_tokens: bool = True,
        parse_special: bool = False,
    ) -> list[Chunk]:
        """Slices of the text that each fit in `max_tokens`, cut at paragraphs, sentences or words."""
        return await self._run(
            _documents.chunk(self._pin, add_special_tokens, parse_special, text, max_tokens, overlap)
        )

    async def count_chat(self, messages: Sequence[Any], **options: Unpack[ChatOptions]) -> ChatCount:
        """The prompt tokens of a request in OpenAI's chat shape."""
        return await self._run(_chat.count(self._pin, messages, options))

    async def encode_chat(self, messages: Sequence[Any], **options: Unpack[ChatOptions]) -> list[int]:
        """The IDs of a request, rendered by the tokenizer's chat template."""
        return await self._run(_chat.encode(self._pin, messages, options))

    async def fit_chat(self, messages: Sequence[T], max_tokens: int, **options: Unpack[ChatOptions]) -> list[T]:
        """The messages that are left once the oldest turns have been dropped to fit `max_tokens`."""
        return await self._run(_chat.fit(self._pin, messages, max_tokens, options))

    def _run(self, plan: Plan[T]) -> Awaitable[T]:
        return self._transport.run(plan, self._timeout)
