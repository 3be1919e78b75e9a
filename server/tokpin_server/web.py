"""The HTTP port: health, metrics, the JSON interface and the playground."""

import asyncio

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from tokpin_server import connect, playground
from tokpin_server.errors import PermissionDeniedError, UnauthenticatedError
from tokpin_server.metrics import Metrics
from tokpin_server.service import Service
from tokpin_server.settings import Settings

HEALTH_PATHS = ("/healthz", "/livez")


def application(service: Service, settings: Settings, metrics: Metrics, draining: asyncio.Event) -> web.Application:
    collectors = CollectorRegistry()
    collectors.register(metrics)
    gate = connect.Gate(service, settings)

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(status=503, text="draining\n") if draining.is_set() else web.Response(text="ok\n")

    async def livez(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def scrape(request: web.Request) -> web.Response:
        try:
            gate.origins.check_get(request)
            service.access.check_reader(request.headers.get("Authorization", ""))
        except PermissionDeniedError as error:
            raise web.HTTPForbidden(text=f"{error}\n") from None
        except UnauthenticatedError as error:
            raise web.HTTPUnauthorized(text=f"{error}\n", headers={"WWW-Authenticate": "Bearer"}) from None
        body = await asyncio.to_thread(generate_latest, collectors)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application(middlewares=[_mutual_tls] if settings.tls_client_ca else [])
    app.add_routes([web.get("/healthz", healthz), web.get("/livez", livez), web.get("/metrics", scrape)])
    app.add_routes([*connect.routes(service, gate), *playground.routes(service, gate)])
    return app


@web.middleware
async def _mutual_tls(request: web.Request, handler: Handler) -> web.StreamResponse:
    """The handshake has verified any certificate that was sent. Only probes may come without one."""
    if request.path not in HEALTH_PATHS and not request.get_extra_info("peercert"):
        raise web.HTTPForbidden(text="This server needs a client certificate.\n")
    return await handler(request)
