"""The service as every transport sees it: a serialized request in, a serialized response or a `CallError` out.

Tokens, limits, admission and metrics are applied here, once.
"""

import asyncio
import contextlib
import functools
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

from google.protobuf.message import Message
from grpc import StatusCode

from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1.wire import MAX_BATCH_ITEMS
from tokpin_core.errors import PinMismatchError
from tokpin_core.store import Store
from tokpin_core.tokenizer import Tokenizer
from tokpin_server import metrics
from tokpin_server.access import Access
from tokpin_server.admission import Admission, Steps, Ticket
from tokpin_server.errors import CallError, OverloadedError, Status, status_of
from tokpin_server.handlers import chat, documents, store, streams, texts
from tokpin_server.handlers.common import Answer
from tokpin_server.handlers.streams import Stream
from tokpin_server.limits import INLINE_BYTES, MAX_OPEN_STREAMS
from tokpin_server.messages import RAW, parse, too_many_items
from tokpin_server.overlap import Overlap
from tokpin_server.registry import Preloaded, Registry
from tokpin_server.settings import Settings

_OK, _CANCELLED = StatusCode.OK.value[0], StatusCode.CANCELLED.value[0]
_log = logging.getLogger("tokpin.server")


@dataclass(frozen=True)
class Work:
    """A unary method that works with one tokenizer."""

    handler: Callable[[Tokenizer, Any], Steps[Answer]]
    batch: str = ""
    """The field that holds its items, if it has one."""
    at_once: Callable[[Tokenizer, Any], Answer | None] | None = None
    """Answers a small request on the event loop, or gives None to leave it to `handler`.

    Work that may compile a kernel or render a template has none.
    """
    waits: bool = False
    """Whether it may wait for the process that renders a template."""


WORK = {
    "Encode": Work(texts.encode, "texts", texts.encode_at_once),
    "Decode": Work(texts.decode, "sequences", texts.decode_at_once),
    "Count": Work(texts.count, "texts", texts.count_at_once),
    "Spans": Work(documents.spans, "texts"),
    "Truncate": Work(documents.truncate, "texts"),
    "Chunk": Work(documents.chunk, "texts"),
    "CountChat": Work(chat.count_chat, waits=True),
    "EncodeChat": Work(chat.encode_chat, waits=True),
    "FitChat": Work(chat.fit_chat, waits=True),
}
BATCHES = {"EncodeBatches": "Encode", "DecodeBatches": "Decode", "CountBatches": "Count"}
"""Streams of batches, and the unary method that answers each batch."""
WRITING = frozenset({"ImportTokenizer", "Train"})

_REQUESTS = {method: RAW[f"{method}Request"] for method in metrics.METHODS}


class Service:
    def __init__(self, settings: Settings, preloaded: Iterable[Preloaded], row: metrics.Row, run_dir: Path) -> None:
        self.access = Access(settings)
        self.registry = Registry(Store(settings.store), preloaded, settings.max_loaded_mb << 20, row)
        self.admission = Admission(settings.max_inflight_mb << 20, row)
        self._settings, self._run_dir, self._values, self._meters = settings, run_dir, row.values, row.meters
        self._open_streams = 0
        self._lookups: dict[str, Callable[[Registry, Any], Awaitable[Message]]] = {
            "GetTokenizer": functools.partial(store.get_tokenizer, workers=settings.workers),
            "ListTokenizers": store.list_tokenizers,
        }
        self._streams: dict[str, Callable[[Stream], AsyncGenerator[Message, None]]] = {
            "EncodeStream": streams.encode_stream,
            "DecodeStream": streams.decode_stream,
            "CountStream": streams.count_stream,
            "ImportTokenizer": store.import_tokenizer,
            "Train": self._train,
        }

    async def unary(self, method: str, payload: bytes, authorization: str) -> bytes:
        started = perf_counter()
        self._values[metrics.CALLS_IN_FLIGHT] += 1
        try:
            if self.access.guards_reading:
                self.access.check_reader(authorization)
            response = self._at_once(method, method, payload) or await self._answer(method, method, payload)
        except BaseException as error:
            raise self._failed(method, error, started) from None
        finally:
            self._values[metrics.CALLS_IN_FLIGHT] -= 1
        self._meters[method].finished(_OK, perf_counter() - started)
        return response

    async def stream(
        self, method: str, payloads: AsyncIterator[bytes], send: Callable[[bytes], Awaitable[None]], authorization: str
    ) -> None:
        started = perf_counter()
        self._values[metrics.CALLS_IN_FLIGHT] += 1
        self._open_streams += 1
        try:
            (self.access.check_admin if method in WRITING else self.access.check_reader)(authorization)
            if self._open_streams > MAX_OPEN_STREAMS:
                raise OverloadedError(f"A worker keeps up to {MAX_OPEN_STREAMS:,} streams open. Try again shortly.")
            if method in BATCHES:
                async for payload in payloads:
                    await send(await self._batch(method, parse(_REQUESTS[method], payload).request))
                return
            async with Overlap(payloads, send) as overlap:
                await self._converse(method, overlap)
        except BaseException as error:
            raise self._failed(method, error, started) from None
        finally:
            self._values[metrics.CALLS_IN_FLIGHT] -= 1
            self._open_streams -= 1
        self._meters[method].finished(_OK, perf_counter() - started)

    def refused(self, method: str, error: Exception) -> Status:
        """Counts a call that its transport turned away before it had a payload."""
        return self._report(method, error, perf_counter())

    def _at_once(self, method: str, counted_as: str, payload: bytes) -> bytes | None:
        """Holds nothing beyond this turn of the loop, so there is nothing to admit or to queue."""
        work = WORK.get(method)
        if work is None or work.at_once is None or len(payload) > INLINE_BYTES:
            return None
        request = parse(_REQUESTS[method], payload)
        tokenizer = self.registry.at_hand(request.tokenizer)
        if tokenizer is None or (answer := work.at_once(tokenizer, request)) is None:
            return None
        self._meters[counted_as].worked(len(payload), answer[1], len(getattr(request, work.batch)))
        return answer[0].SerializeToString()

    async def _answer(self, method: str, counted_as: str, payload: bytes) -> bytes:
        work = WORK.get(method)
        with Ticket(self.admission, waits=bool(work and work.waits)) as ticket:
            ticket.hold(len(payload))
            request = parse(_REQUESTS[method], payload)
            if work is None:
                return (await self._lookups[method](self.registry, request)).SerializeToString()
            if (items := len(getattr(request, work.batch, ()))) > MAX_BATCH_ITEMS:
                raise too_many_items()
            response, tokens = await ticket.finish(work.handler(await self.registry.get(request.tokenizer), request))
        self._meters[counted_as].worked(len(payload), tokens, items)
        return response.SerializeToString()

    async def _batch(self, method: str, payload: bytes) -> bytes:
        started = perf_counter()
        try:
            call = (BATCHES[method], method, payload)
            response = self._at_once(*call) or await self._answer(*call)
        except Exception as error:
            code, reason, message, index, retry = self._report(method, error, started)
            failure = pb.Error(code=code.value[0], reason=reason, message=message, index=index, retry_after_ms=retry)
            return getattr(pb, f"{method}Response")(error=failure).SerializeToString()  # type: ignore[no-any-return]
        self._meters[method].finished(_OK, perf_counter() - started)
        return RAW[f"{method}Response"](response=response).SerializeToString()  # type: ignore[no-any-return]

    async def _converse(self, method: str, overlap: Overlap) -> None:
        requests = (parse(_REQUESTS[method], payload) async for payload in overlap.payloads())
        with Ticket(self.admission) as ticket:
            stream = Stream(requests, self.registry, ticket, self._meters[method])
            async with contextlib.aclosing(self._streams[method](stream)) as responses:
                async for response in responses:
                    await overlap.send(response.SerializeToString())

    async def _train(self, stream: Stream) -> AsyncGenerator[Message, None]:
        from tokpin_server.training import Trainer  # most servers never train

        trainer = Trainer(self._settings.store, self._settings.max_training_jobs, self._run_dir)
        async with contextlib.aclosing(trainer.train(stream.requests)) as events:
            async for event in events:
                if event.HasField("result"):
                    store.announce(stream, "trained", event.result, event.result.corpus_bytes)
                yield event

    def _failed(self, method: str, error: BaseException, started: float) -> BaseException:
        if isinstance(error, Exception):
            return CallError(self._report(method, error, started))
        if isinstance(error, asyncio.CancelledError):  # by the caller, or by its deadline
            self._meters[method].finished(_CANCELLED, perf_counter() - started)
        return error

    def _report(self, method: str, error: Exception, started: float) -> Status:
        status = status_of(error)
        self._meters[method].finished(status.code.value[0], perf_counter() - started)
        self._values[metrics.PIN_FAILURES] += isinstance(error, PinMismatchError)
        level = logging.ERROR if status.code is StatusCode.INTERNAL else logging.DEBUG
        _log.log(level, "call failed", extra={"method": method, "code": status.code.name, "reason": status.reason})
        return status
