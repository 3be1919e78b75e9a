"""Starts the server, and keeps its workers running.

Tokenizers are loaded here and the workers are forked afterwards, so they share the tables and the compiled kernels,
and a dead one is replaced in milliseconds. To keep forking safe, this process runs no thread and never starts gRPC.
"""

import contextlib
import dataclasses
import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import time
from multiprocessing.connection import wait
from pathlib import Path
from typing import TYPE_CHECKING

from tokpin_core.errors import EngineError
from tokpin_server import heap, metrics, ports
from tokpin_server.access import Tls
from tokpin_server.preload import preload
from tokpin_server.settings import STOP_SIGNALS, Settings

if TYPE_CHECKING:
    from tokpin_server.worker import Inheritance

_SHORTEST_LIFE_SECONDS = 1.0
"""A worker that keeps dying is started no more often than this."""
_KILL_SECONDS = 5.0
"""How long past its grace a worker may take to end."""

_log = logging.getLogger("tokpin.server")


def run(settings: Settings) -> None:
    """Serves until SIGTERM or SIGINT. A single worker is this process itself."""
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: sys.exit(0))
    heap.use_one_arena()
    tls = Tls.read(settings)
    with contextlib.ExitStack() as stack:
        held, listen = ports.reserve(settings.listen, "--listen")
        stack.enter_context(held)
        http_socket, http = ports.reserve(settings.http, "--http") if settings.http else (None, None)
        settings = dataclasses.replace(settings, listen=listen, http=http)
        if not (settings.is_local or settings.token or settings.tls_client_ca):
            _log.warning("Anyone who can reach this server can use it. To prevent that, set TOKPIN_TOKEN.")

        gc.disable()  # loading makes millions of objects and next to no cycles
        preloaded = preload(settings)
        from tokpin_server import worker

        gc.freeze()  # a collection would copy every shared page into its worker, and stall calls
        gc.enable()
        run_dir = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tokpin-")))
        shared = worker.Inheritance(settings, tls, http_socket, preloaded, metrics.Metrics(settings.workers), run_dir)
        if http_socket:
            ports.listen(http_socket)
        if settings.workers == 1:
            worker.run(shared, 0)
        else:
            _Supervisor(shared).run()
    _log.info("stopped")


class _Supervisor:
    def __init__(self, shared: "Inheritance") -> None:
        self._shared = shared
        self._workers: dict[int, multiprocessing.process.BaseProcess] = {}
        self._started: dict[int, float] = {}
        # Only this process holds `_ours`, so however it ends, the workers see `_theirs` close.
        self._ours, self._theirs = socket.socketpair()
        self._stopping = False

    def run(self) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, self._ask_to_stop)
        try:
            for index in range(self._shared.settings.workers):
                self._start(index)
            self._watch()
        finally:
            self._stop()

    def _ask_to_stop(self, *_: object) -> None:
        self._stopping = True
        self._theirs.send(b"0")  # wakes `_watch`

    def _watch(self) -> None:
        starting = len(self._workers)
        while not self._stopping:
            ready = wait([self._ours, *(process.sentinel for process in self._workers.values())])
            if self._ours in ready and (serving := self._ours.recv(4096).count(b"1")) and starting > 0:
                starting -= serving
                if starting <= 0:
                    self._shared.announce()
            for index, process in list(self._workers.items()):
                if process.sentinel in ready and not self._stopping:
                    if starting > 0:
                        raise EngineError("A worker failed to start. The log says why.")
                    self._replace(index)

    def _replace(self, index: int) -> None:
        dead, row = self._workers[index], self._shared.metrics.rows[index]
        dead.join()
        _log.error("worker died", extra={"worker_pid": dead.pid, "exit_code": dead.exitcode})
        row.clear_gauges()
        row.values[metrics.RESTARTS] += 1
        time.sleep(max(0.0, self._started[index] + _SHORTEST_LIFE_SECONDS - time.monotonic()))
        self._start(index)

    def _start(self, index: int) -> None:
        process = multiprocessing.get_context("fork").Process(target=self._work, args=(index,))
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # until the worker has handlers of its own
        process.start()
        self._workers[index], self._started[index] = process, time.monotonic()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def _work(self, index: int) -> None:
        from tokpin_server import worker

        self._ours.close()
        try:
            worker.run(self._shared, index, self._theirs)
        except Exception:
            _log.exception("worker failed")
            os._exit(1)
        os._exit(0)  # without waiting for a thread whose call was given up

    def _stop(self) -> None:
        settings = self._shared.settings
        deadline = time.monotonic() + settings.drain_seconds + settings.grace_seconds + _KILL_SECONDS
        if self._shared.http_socket:
            self._shared.http_socket.close()
        for process in self._workers.values():
            process.terminate()
        for process in self._workers.values():
            process.join(max(0.0, deadline - time.monotonic()))
            process.kill()
            process.join()
