"""The read-only unary RPCs as JSON over HTTP, in the Connect protocol's shape."""

import asyncio
import functools
import math
from collections.abc import Callable

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from grpc import StatusCode

from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire
from tokpin_core.errors import InvalidArgumentError, LimitExceededError
from tokpin_server import json_mapping
from tokpin_server.admission import Ticket
from tokpin_server.errors import CallError, Status, StreamIdleError
from tokpin_server.limits import INLINE_BYTES
from tokpin_server.origins import Origins
from tokpin_server.service import Service
from tokpin_server.settings import Settings

JSON = "application/json"
METHODS = tuple(
    method.name
    for method in pb.DESCRIPTOR.services_by_name["TokenizerService"].methods
    if method.GetOptions().idempotency_level == method.GetOptions().NO_SIDE_EFFECTS
)

_HTTP_STATUS = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.OUT_OF_RANGE: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.NOT_FOUND: 404,
    StatusCode.ABORTED: 409,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.UNIMPLEMENTED: 501,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.DEADLINE_EXCEEDED: 504,
}
_TOO_LATE = Status(StatusCode.DEADLINE_EXCEEDED, "DEADLINE_EXCEEDED", "The call took longer than Connect-Timeout-Ms.")
_NO_SUCH_METHOD = Status(
    StatusCode.UNIMPLEMENTED, "UNIMPLEMENTED", f"Over HTTP, POST to one of {', '.join(METHODS)}. The rest need gRPC."
)


class NotJsonError(InvalidArgumentError):
    """The request does not say that it is JSON. Any page can make a browser send such a one."""


class Gate:
    """What every JSON route asks of a request before it is worked on."""

    def __init__(self, service: Service, settings: Settings) -> None:
        self.origins = Origins(settings)
        self._access, self._idle_seconds = service.access, settings.stream_idle_seconds

    async def read(self, request: web.Request, ticket: Ticket) -> bytes:
        """Checks the caller, then reads the body. What has to be waited for is charged to the ticket as it comes."""
        headers, content = request.headers, request.content
        self.origins.check_post(request)
        self._access.check_reader(headers.get("Authorization", ""))
        if headers.get("Content-Type", "").partition(";")[0].strip().lower() != JSON:
            raise NotJsonError(f"Send `Content-Type: {JSON}`, as `curl --json` does.")
        try:
            if content.is_eof():
                return content.read_nowait()
            return await self._wait_for_body(request, ticket)
        except web.RequestPayloadError:
            raise InvalidArgumentError("The body does not match its Content-Encoding or its length.") from None

    async def _wait_for_body(self, request: web.Request, ticket: Ticket) -> bytes:
        parts, size = [], 0
        while max(size, request.content_length or 0) <= wire.MAX_MESSAGE_BYTES:
            ticket.hold(size)
            try:
                async with asyncio.timeout(self._idle_seconds):
                    parts.append(await request.content.readany())
            except TimeoutError:
                raise StreamIdleError(f"The caller sent nothing for {self._idle_seconds:g} s. Start again.") from None
            if not parts[-1]:
                return b"".join(parts)
            size += len(parts[-1])
        raise LimitExceededError(
            f"A request may be up to {wire.MAX_MESSAGE_BYTES >> 20} MiB. Send less at once, or stream it over gRPC."
        )


def routes(service: Service, gate: Gate) -> list[web.RouteDef]:
    async def unknown(_: web.Request) -> web.Response:
        return error_response(_NO_SUCH_METHOD, http_status=404)

    known = [web.post(f"/{wire.SERVICE}/{method}", _handler(service, gate, method)) for method in METHODS]
    return [*known, web.route("*", f"/{wire.SERVICE}/{{method}}", unknown)]


def _handler(service: Service, gate: Gate, method: str) -> Handler:
    read = functools.partial(json_mapping.read_request, method)
    write = functools.partial(json_mapping.write_response, method)

    async def handle(request: web.Request) -> web.Response:
        ticket = Ticket(service.admission)
        try:
            body = await gate.read(request, ticket)
            payload = read(body) if len(body) <= INLINE_BYTES else await _on_a_thread(read, body, ticket)
            del body
            ticket.release()  # the service admits the call itself
            answer = await service.unary(method, payload, request.headers.get("Authorization", ""))
            body = write(answer) if len(answer) <= INLINE_BYTES else await _on_a_thread(write, answer, ticket)
        except CallError as error:
            return error_response(error.status)
        except Exception as error:
            return failure(service.refused(method, error), error)
        finally:
            ticket.release()
        return web.Response(body=body, content_type=JSON)

    async def in_time(request: web.Request, milliseconds: str) -> web.StreamResponse:
        if not (milliseconds.isascii() and milliseconds.isdigit() and len(milliseconds) <= 10):
            error = InvalidArgumentError("Connect-Timeout-Ms must be a whole number of up to ten digits.")
            return error_response(service.refused(method, error))
        try:
            return await asyncio.wait_for(handle(request), int(milliseconds) / 1000)
        except TimeoutError:
            return error_response(_TOO_LATE)

    async def route(request: web.Request) -> web.StreamResponse:
        milliseconds = request.headers.get("Connect-Timeout-Ms")
        return await (handle(request) if milliseconds is None else in_time(request, milliseconds))

    return route


async def _on_a_thread(convert: Callable[[bytes], bytes], data: bytes, ticket: Ticket) -> bytes:
    ticket.hold(len(data))
    return await ticket.run(functools.partial(convert, data))


def failure(status: Status, error: Exception) -> web.Response:
    return error_response(status, http_status=415 if isinstance(error, NotJsonError) else None)


def error_response(status: Status, http_status: int | None = None) -> web.Response:
    """Connect's error, with the reason and the index in the body as well as in gRPC's headers."""
    body: dict[str, object] = {"code": status.code.name.lower(), "message": status.message, "reason": status.reason}
    headers = dict(status.metadata)
    if status.item is not None:
        body["index"] = status.item
    if status.retry_after_ms is not None:
        headers["Retry-After"] = str(math.ceil(status.retry_after_ms / 1000))
    if status.code is StatusCode.UNAUTHENTICATED:
        headers["WWW-Authenticate"] = "Bearer"
    http_status = http_status or _HTTP_STATUS.get(status.code, 500)
    return web.Response(status=http_status, body=msgspec.json.encode(body), content_type=JSON, headers=headers)
