"""One serving process: both ports on one event loop, until it is told to stop."""

import asyncio
import logging
import signal
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

import uvloop
from aiohttp import web

from tokpin_server import heap, metrics
from tokpin_server.access import Tls
from tokpin_server.registry import Preloaded
from tokpin_server.rpc import GrpcServer
from tokpin_server.service import Service
from tokpin_server.settings import STOP_SIGNALS, Settings
from tokpin_server.web import application

_SWITCH_SECONDS = 0.0002
"""The event loop needs the GIL several times for each call, and by default waits 5 ms for it behind a busy thread."""

_log = logging.getLogger("tokpin.server")


@dataclass(frozen=True)
class Inheritance:
    """What is prepared once, for all workers."""

    settings: Settings
    tls: Tls | None
    http_socket: socket.socket | None
    preloaded: list[Preloaded]
    metrics: metrics.Metrics
    run_dir: Path

    def announce(self) -> None:
        settings = self.settings
        http = settings.http and f"{'https' if self.tls else 'http'}://{settings.http}"
        fields = {"grpc": str(settings.listen), "http": http, "workers": settings.workers}
        _log.info("ready", extra=fields | {"tokenizers": [each.version.pin for each in self.preloaded]})


def run(shared: Inheritance, index: int, lifeline: socket.socket | None = None) -> None:
    """A supervised worker sends a byte on its `lifeline` once it serves, and stops if the other end closes."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    uvloop.run(_serve(shared, shared.metrics.rows[index], lifeline))


async def _serve(shared: Inheritance, row: metrics.Row, lifeline: socket.socket | None) -> None:
    settings, loop, draining = shared.settings, asyncio.get_running_loop(), asyncio.Event()
    for number in STOP_SIGNALS:
        loop.add_signal_handler(number, draining.set)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    service = Service(settings, shared.preloaded, row, shared.run_dir)
    rpc = GrpcServer(service, settings, shared.tls, draining)
    http = web.AppRunner(
        application(service, settings, shared.metrics, draining),
        access_log=None,
        handler_cancellation=True,
        shutdown_timeout=settings.grace_seconds,
    )
    await rpc.start()
    await http.setup()
    if shared.http_socket:
        await web.SockSite(http, shared.http_socket, ssl_context=shared.tls.for_http if shared.tls else None).start()
    heap.keep_trimmed(loop)
    row.values[metrics.WORKERS] = 1
    if lifeline:
        loop.add_reader(lifeline, draining.set)
        lifeline.send(b"1")
    else:
        shared.announce()

    await draining.wait()
    if lifeline:
        loop.remove_reader(lifeline)
    _log.info("draining")
    await asyncio.sleep(settings.drain_seconds)  # calls still arrive while load balancers learn of it
    await asyncio.gather(rpc.stop(settings.grace_seconds), http.cleanup())
