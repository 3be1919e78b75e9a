"""Real servers on loopback, for tests and benchmarks."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

START_SECONDS = 600
"""Enough to compile every kernel on a busy machine."""


class Server:
    """A `tokpin serve` process. `address` is its gRPC address, and `http` the URL of its HTTP port."""

    def __init__(self, process, store, log):
        self.process, self.store, self._log = process, store, log
        self.address = self.http = None

    def logs(self):
        return self._log.read_text()

    def events(self, message):
        """The log's records that have this message."""
        lines = [line for line in self.logs().splitlines(keepends=True) if line.startswith("{") and line.endswith("\n")]
        return [record for record in map(json.loads, lines) if record["message"] == message]

    def wait_until_ready(self):
        deadline = time.monotonic() + START_SECONDS
        while not (ready := self.events("ready")):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the server did not start:\n{self.logs()}")
            time.sleep(0.01)
        self.address, self.http = ready[0]["grpc"], ready[0]["http"]
        self._workers = ready[0]["workers"]

    def metrics(self):
        """Samples by their name in the exposition, such as `tokpin_requests_total{code="OK",method="Count"}`."""
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{self.http}/metrics") as response:
            families = list(text_string_to_metric_families(response.read().decode()))
        return {_sample_name(sample): sample.value for family in families for sample in family.samples}

    def worker_pids(self):
        if self._workers == 1:
            return [self.process.pid]
        children = psutil.Process(self.process.pid).children()
        return sorted(child.pid for child in children if child.status() != psutil.STATUS_ZOMBIE)

    def memory(self):
        """Bytes over all its processes, with each shared page counted once."""
        process = psutil.Process(self.process.pid)
        return sum(each.memory_full_info().pss for each in [process, *process.children(recursive=True)])

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()


def _sample_name(sample):
    labels = ",".join(f'{key}="{value}"' for key, value in sorted(sample.labels.items()))
    return f"{sample.name}{{{labels}}}" if labels else sample.name


def command(*sources, **flags):
    flags = {"listen": "127.0.0.1:0", "http": "127.0.0.1:0"} | flags
    options = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items() if value is not None]
    return [sys.executable, "-m", "tokpin_server.cli", "serve", *map(str, sources), *options]


@contextlib.contextmanager
def serve(*sources, store=None, env=None, workers=1, **flags):
    """Runs a server on free ports. `flags` are those of `tokpin serve`, with underscores."""
    with tempfile.TemporaryDirectory(prefix="tokpin-server-") as folder:
        store, log = store or Path(folder, "store"), Path(folder, "log")
        with log.open("w") as output:
            arguments = command(*sources, store=store, workers=workers, **flags)
            process = subprocess.Popen(arguments, env=os.environ | (env or {}), stdout=output, stderr=output)
        server = Server(process, store, log)
        try:
            server.wait_until_ready()
            yield server
        finally:
            server.stop()
