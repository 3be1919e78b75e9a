"""The service over gRPC, with health and reflection."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from typing import Any, NoReturn, TypeVar

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2_grpc

from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire
from tokpin_core.errors import EngineError, InvalidArgumentError
from tokpin_server.access import Tls
from tokpin_server.arrivals import Arrivals
from tokpin_server.errors import CallError, ShuttingDownError, Status, StreamIdleError, UnauthenticatedError, status_of
from tokpin_server.limits import MAX_CALLS_A_CONNECTION, WINDOW_BYTES
from tokpin_server.service import BATCHES, Service
from tokpin_server.settings import Settings
from tokpin_server.tasks import uncancelled

T = TypeVar("T")
Context = grpc.aio.ServicerContext[Any, Any]

_HUSH_SECONDS = 0.1
_NO_REQUEST = status_of(InvalidArgumentError("The call ended without a request."))
_HEALTH = health_pb2.DESCRIPTOR.services_by_name["Health"].full_name
_Health = health_pb2.HealthCheckResponse


class GrpcServer:
    def __init__(self, service: Service, settings: Settings, tls: Tls | None, draining: asyncio.Event) -> None:
        self._service, self._idle_seconds = service, settings.stream_idle_seconds
        self._arrivals = Arrivals(lambda: service.registry.nbytes + 2 * (settings.max_inflight_mb << 20))
        self._stopping = False
        self._told_to_leave = asyncio.Event()
        self._between_batches: set[asyncio.Timeout] = set()
        self._server = grpc.aio.server(options=_options(settings))
        methods = pb.DESCRIPTOR.services_by_name["TokenizerService"].methods
        handlers = {each.name: (self._stream if each.client_streaming else self._unary)(each.name) for each in methods}
        self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(wire.SERVICE, handlers)])
        health_pb2_grpc.add_HealthServicer_to_server(_HealthServicer(draining), self._server)
        reflection_pb2_grpc.add_ServerReflectionServicer_to_server(_Reflection(service), self._server)  # type: ignore[no-untyped-call]
        if tls:
            self._server.add_secure_port(str(settings.listen), tls.credentials())
        else:
            self._server.add_insecure_port(str(settings.listen))

    async def start(self) -> None:
        await self._server.start()

    async def stop(self, grace: float) -> None:
        """Lets calls finish. A stream of batches never would, so it ends as soon as it is between two."""
        self._stopping = True
        for timeout in self._between_batches:
            if not timeout.expired():
                timeout.reschedule(0)
        # gRPC cancels the calls that it has received and not yet handed over. So for a moment all are taken and none
        # is answered: the queue empties, and a caller hears that it must leave before it can send its next call.
        await asyncio.sleep(_HUSH_SECONDS)
        asyncio.get_running_loop().call_later(_HUSH_SECONDS, self._told_to_leave.set)
        await self._server.stop(grace)

    def _unary(self, method: str) -> "grpc.RpcMethodHandler[bytes, bytes]":
        service, receive = self._service, self._arrivals.receive

        async def answer(context: Context) -> bytes:
            authorization = ""
            if service.access.guards_reading:
                service.access.check_reader(authorization := _authorization(context))
            if (payload := await receive(context.read)) is grpc.aio.EOF:
                await _abort(context, _NO_REQUEST)  # uncounted: as a rule, gRPC or the caller has ended it already
            if self._stopping:
                await self._told_to_leave.wait()
            return await service.unary(method, payload, authorization)

        async def handle(_: object, context: Context) -> bytes:
            # gRPC keeps this frame, through its exception, until a garbage collection. So the request is not in it.
            try:
                return await answer(context)
            except CallError as error:
                status = error.status
            except EngineError as error:
                status = service.refused(method, error)
            return await _abort(context, status)

        # As a stream of one, so that a call can be refused before its request is in memory.
        return grpc.stream_unary_rpc_method_handler(handle)

    def _stream(self, method: str) -> "grpc.RpcMethodHandler[bytes, bytes]":
        async def handle(_: object, context: Context) -> None:
            async def send(payload: bytes) -> None:
                await self._in_time(context.write(payload), "read")

            if self._stopping:
                await self._told_to_leave.wait()
            try:
                await self._service.stream(method, self._read(context, method), send, _authorization(context))
                return
            except CallError as error:
                status = error.status
            await _abort(context, status)

        # On the wire, a single answer to a stream is a stream of one.
        return grpc.stream_stream_rpc_method_handler(handle)

    async def _read(self, context: Context, method: str) -> AsyncIterator[bytes]:
        step = self._arrivals.receive(context.read)
        while (payload := await self._in_time(step, "sent", method in BATCHES)) is not grpc.aio.EOF:
            yield payload
            step = context.read()

    async def _in_time(self, step: Awaitable[T], verb: str, ends_at_stop: bool = False) -> T:
        timeout = asyncio.timeout(0 if ends_at_stop and self._stopping else self._idle_seconds)
        try:
            async with timeout:
                if ends_at_stop:
                    self._between_batches.add(timeout)
                return await uncancelled(step)
        except TimeoutError:
            if ends_at_stop and self._stopping:
                raise ShuttingDownError("The server is stopping. Send the unanswered batches again.") from None
            raise StreamIdleError(f"The caller {verb} nothing for {self._idle_seconds:g} s. Start again.") from None
        except grpc.aio.InternalError:
            raise asyncio.CancelledError from None  # how a write learns that the caller has gone
        finally:
            self._between_batches.discard(timeout)


def _options(settings: Settings) -> list[tuple[str, int]]:
    options = {
        "grpc.so_reuseport": 1,
        "grpc.max_receive_message_length": wire.MAX_MESSAGE_BYTES,
        "grpc.max_concurrent_streams": MAX_CALLS_A_CONNECTION,
        # Left to grow, the window lets each call that waits for the event loop hold megabytes.
        "grpc.http2.bdp_probe": 0,
        "grpc.http2.lookahead_bytes": WINDOW_BYTES,
        "grpc.http2.max_frame_size": WINDOW_BYTES,
        # It counts calls that are answered and not yet freed, and so refuses a client that keeps to that limit.
        "grpc.http.overload_protection": 0,
        # By default, calls are dropped at random once a thousand wait for the event loop, as after a burst.
        "grpc.server.max_pending_requests": 16_384,
        "grpc.server.max_pending_requests_hard_limit": 32_768,
        "grpc.keepalive_permit_without_calls": 1,
        "grpc.http2.min_ping_interval_without_data_ms": 5000,
    }
    if settings.max_connection_age_seconds:
        # Clients look for new replicas only when a connection closes. Calls in progress have unlimited grace.
        options["grpc.max_connection_age_ms"] = int(1000 * settings.max_connection_age_seconds)
    return list(options.items())


def _authorization(context: Context) -> str:
    return next((str(value) for key, value in context.invocation_metadata() or () if key == "authorization"), "")


async def _abort(context: Context, status: Status) -> NoReturn:
    await context.abort(status.code, status.message, status.metadata)


class _HealthServicer(health_pb2_grpc.HealthServicer):
    """The port opens only once the server is warm, so it is healthy until it drains."""

    def __init__(self, draining: asyncio.Event) -> None:
        self._draining = draining

    async def Check(self, request: health_pb2.HealthCheckRequest, context: Context) -> _Health:
        if request.service not in ("", wire.SERVICE):
            await context.abort(grpc.StatusCode.NOT_FOUND, f"Ask about {wire.SERVICE}, or name no service.")
        return _Health(status=_Health.NOT_SERVING if self._draining.is_set() else _Health.SERVING)

    async def Watch(self, request: health_pb2.HealthCheckRequest, context: Context) -> AsyncIterator[_Health]:
        """Ends when the server drains. The stock one stays open, and holds up a graceful stop."""
        if not self._draining.is_set():
            yield _Health(status=_Health.SERVING if request.service in ("", wire.SERVICE) else _Health.SERVICE_UNKNOWN)
            await self._draining.wait()
        yield _Health(status=_Health.NOT_SERVING)


class _Reflection(reflection.aio.ReflectionServicer):
    def __init__(self, service: Service) -> None:
        super().__init__((wire.SERVICE, _HEALTH, reflection.SERVICE_NAME))
        self._access = service.access

    async def ServerReflectionInfo(self, request_iterator: Any, context: Context) -> AsyncIterator[Any]:  # type: ignore[override]
        try:
            self._access.check_reader(_authorization(context))
        except UnauthenticatedError as error:
            await _abort(context, status_of(error))
        async for response in super().ServerReflectionInfo(request_iterator, context):  # type: ignore[attr-defined]
            yield response
