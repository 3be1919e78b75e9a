"""Other programs that tests run, such as Prometheus or grpcurl."""

import contextlib
import os
import shutil
import socket
import subprocess
import time

import pytest


def require(name):
    """The program's path. Without it the test is skipped, except in CI, where every test must run."""
    if path := shutil.which(name):
        return path
    give_up = pytest.fail if os.environ.get("TOKPIN_TEST_REQUIRE_PROGRAMS") else pytest.skip
    return give_up(f"{name} is not installed; .ci/run shows where to get it")


def run(*command, timeout=900, **options):
    """Runs a command that must succeed, and returns its standard output."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == 0, f"{command} exited with {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done.stdout


@contextlib.contextmanager
def running(*command, log, **options):
    with log.open("w") as file:
        process = subprocess.Popen(list(map(str, command)), stdout=file, stderr=file, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        print(log.read_text(errors="replace")[-4000:])  # pytest shows it if the test fails


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def eventually(attempt, *, ignoring=(OSError,), seconds=120):
    """The first true result of `attempt`."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(*ignoring):
            if result := attempt():
                return result
        time.sleep(0.2)
    result = attempt()
    assert result, f"still {result!r} after {seconds} s"
    return result
