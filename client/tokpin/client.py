"""The two clients."""

from collections.abc import AsyncIterable, Callable, Iterable, Mapping
from typing import Self, Unpack

import grpc

from tokpin import _store
from tokpin._async import AsyncTransport
from tokpin._batching import Batcher
from tokpin._handle import BaseClient
from tokpin._sources import AsyncParts, Parts, Readable
from tokpin._store import TrainOptions
from tokpin._sync import Transport
from tokpin.async_tokenizer import AsyncTokenizer
from tokpin.results import TrainProgress, TrainResult, Version
from tokpin.tokenizer import Tokenizer


class Client(BaseClient):
    """A connection to a tokpin server or its replicas. Make one and share it between threads."""

    _api = grpc

    def _set_up(self) -> None:
        self._transport = Transport(self._pool)

    def tokenizer(self, reference: str) -> Tokenizer:
        """Opens NAME, NAME:VERSION, NAME@sha256:… or sha256:…, and pins what that resolves to now."""
        info = self._transport.run(_store.describe(reference, self._pins, self._pool), self._timeout)
        return Tokenizer(info, self._timeout, self._transport)

    def list_tokenizers(self) -> list[Version]:
        """Every version in the server's store."""
        return self._transport.run(_store.versions(), self._timeout)

    def import_tokenizer(
        self,
        data: bytes | Readable,
        *,
        name: str,
        pattern: str | None = None,
        special_tokens: Mapping[str, int] | None = None,
    ) -> Version:
        """Uploads an artifact or another tokenizer file. A rank file needs `pattern` and `special_tokens`."""
        return self._transport.finish(_store.importing(data, name, pattern, special_tokens), data, self._timeout)

    def train(
        self,
        documents: Iterable[Parts],
        *,
        name: str,
        vocab_size: int,
        progress: Callable[[TrainProgress], object] | None = None,
        **options: Unpack[TrainOptions],
    ) -> TrainResult:
        """Trains a new version of `name`. A document is a text, its parts or an open file."""
        stream = _store.training(documents, name, vocab_size, progress, options)
        return self._transport.finish(stream, documents, self._timeout)

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(BaseClient):
    """`Client` for asyncio. Make one for each event loop and share it between tasks."""

    _api = grpc.aio

    def _set_up(self) -> None:
        self._transport = AsyncTransport(self._pool)
        self._batcher = Batcher(self._transport)

    async def tokenizer(self, reference: str) -> AsyncTokenizer:
        """Opens NAME, NAME:VERSION, NAME@sha256:… or sha256:…, and pins what that resolves to now."""
        info = await self._transport.run(_store.describe(reference, self._pins, self._pool), self._timeout)
        return AsyncTokenizer(info, self._timeout, self._transport, self._batcher)

    async def list_tokenizers(self) -> list[Version]:
        """Every version in the server's store."""
        return await self._transport.run(_store.versions(), self._timeout)

    async def import_tokenizer(
        self,
        data: bytes | Readable,
        *,
        name: str,
        pattern: str | None = None,
        special_tokens: Mapping[str, int] | None = None,
    ) -> Version:
        """Uploads an artifact or another tokenizer file. A rank file needs `pattern` and `special_tokens`."""
        return await self._transport.finish(_store.importing(data, name, pattern, special_tokens), data, self._timeout)

    async def train(
        self,
        documents: Iterable[AsyncParts] | AsyncIterable[AsyncParts],
        *,
        name: str,
        vocab_size: int,
        progress: Callable[[TrainProgress], object] | None = None,
        **options: Unpack[TrainOptions],
    ) -> TrainResult:
        """Trains a new version of `name`. A document is a text, its parts or an open file."""
        stream = _store.training(documents, name, vocab_size, progress, options)
        return await self._transport.finish(stream, documents, self._timeout)

    async def close(self) -> None:
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
