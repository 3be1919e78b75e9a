"""Starting, workers, and stopping."""

import asyncio
import os
import signal
import socket
import subprocess
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import click
import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2

from tests.programs import eventually
from tests.server.calls import NOT_SERVING, SERVING, Outbox, Raw, refusal
from tests.servers import command, serve
from tokpin import Client
from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1.tokenizer_pb2_grpc import TokenizerServiceStub
from tokpin_core.cpus import usable_cpus
from tokpin_server.cli.serve import serve as serve_command

COUNTED = 'tokpin_requests_total{code="OK",method="Count"}'


def failure_to_start(*sources, env=None, **flags):
    done = subprocess.run(
        command(*sources, **flags), env=os.environ | (env or {}), capture_output=True, text=True, timeout=60
    )
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    return done.stderr


def kill_when_busy(server, pid):
    before = server.metrics()[COUNTED]
    eventually(lambda: server.metrics()[COUNTED] > before + 100)
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: pid in [event["worker_pid"] for event in server.events("worker died")])
    eventually(lambda: pid not in server.worker_pids() and server.metrics()["tokpin_workers"] == 2)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("flag", ["listen", "http"])
def test_a_port_in_use_is_an_error_even_if_its_owner_would_share(flag):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as other:
        address = f"127.0.0.1:{other.getsockname()[1]}"
        assert f"Cannot listen on {address}" in failure_to_start(**{flag: address})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"listen": "50051"}, "HOST:PORT"),
        ({"tls_cert": __file__}, "--tls-key"),
        ({"tls_cert": __file__, "tls_key": __file__}, "PEM"),
        ({"env": {"TOKPIN_TOKEN": ""}}, "not empty"),
    ],
)
def test_a_bad_setting_is_one_clear_line(arguments, message):
    assert message in failure_to_start(**arguments)


def test_a_source_that_does_not_exist(store):
    assert "no-such-tokenizer" in failure_to_start("no-such-tokenizer", store=store)


def test_every_flag_has_a_variable():
    options = [each for each in serve_command.params if isinstance(each, click.Option)]
    assert [each.envvar for each in options] == [f"TOKPIN_{each.name.upper()}" for each in options]


def test_killing_a_worker_under_load_fails_no_call(store):
    with serve(store=store, workers=2) as server, Client(server.address) as client, ThreadPoolExecutor(4) as threads:
        tokenizer, enough = client.tokenizer("tiny"), threading.Event()

        def keep_counting():
            calls = 0
            while not enough.is_set():
                assert tokenizer.count("ab" * 50) == 50
                calls += 1
            return calls

        callers = [threads.submit(keep_counting) for _ in range(4)]
        try:
            for pid in server.worker_pids():
                kill_when_busy(server, pid)
        finally:
            enough.set()
        calls = sum(caller.result() for caller in callers)

        metrics = server.metrics()
        assert (metrics["tokpin_worker_restarts_total"], metrics["tokpin_calls_in_flight"]) == (2, 0)
        # A call that was counted just before its worker died is made again.
        assert calls <= metrics[COUNTED] <= calls + 2 * len(callers)

        workers = server.worker_pids()
        server.process.kill()
        eventually(lambda: all(map(has_ended, workers)))


@pytest.mark.parametrize(("workers", "number"), [(1, signal.SIGINT), (2, signal.SIGTERM)])
def test_a_graceful_stop(store, workers, number):
    flags = {"workers": workers, "drain_seconds": 1, "grace_seconds": 300}
    with serve(store=store, **flags) as server, Outbox() as document, Outbox() as batches:
        raw, pids = Raw(server), server.worker_pids()
        watch = raw.health.Watch(health_pb2.HealthCheckRequest())
        counting, answers = raw.CountStream.future(iter(document)), raw.CountBatches(iter(batches))
        document.put(pb.CountStreamRequest(tokenizer="tiny", data=b"aba"))
        batches.put(pb.CountBatchesRequest(request={"tokenizer": "tiny", "texts": ["ab"]}))
        assert (next(watch).status, next(answers).response.counts) == (SERVING, [1])

        server.process.send_signal(number)
        assert [answer.status for answer in watch] == [NOT_SERVING]
        assert (raw.check(), raw.count("tiny")) == (NOT_SERVING, 1)
        if workers == 1:
            with pytest.raises(urllib.error.HTTPError, match="503"):
                urllib.request.urlopen(f"{server.http}/healthz")

        assert refusal(list, answers)[:2] == ("UNAVAILABLE", "SHUTTING_DOWN")
        document.put(pb.CountStreamRequest(data=b"b", last=True))
        assert counting.result().count == 2
        assert server.process.wait(30) == 0
        assert all(map(has_ended, pids))

    with serve(store=store, listen=server.address, http=server.http.removeprefix("http://")) as again:
        assert Raw(again).count("tiny") == 1


def test_a_stop_under_load_answers_every_call_that_was_sent(store):
    async def call_until_refused(count):
        while (code := await count(pb.CountRequest(tokenizer="tiny", texts=["ab"])).code()) is grpc.StatusCode.OK:
            pass
        return code

    async def stop_under_load(server):
        async with grpc.aio.insecure_channel(server.address) as channel:
            asyncio.get_running_loop().call_later(0.3, server.process.terminate)
            return await asyncio.gather(*(call_until_refused(TokenizerServiceStub(channel).Count) for _ in range(32)))

    with serve(store=store) as server:
        assert set(asyncio.run(stop_under_load(server))) == {grpc.StatusCode.UNAVAILABLE}


@pytest.mark.slow
def test_the_first_start_says_why_it_is_slow_and_compiles_once(store, tmp_path):
    with serve(store=store, workers=2, env={"TOKPIN_CACHE": str(tmp_path / "cache")}) as server:
        assert [Raw(server).count("tiny") for _ in range(8)] == [1] * 8
        compiling = [line for line in server.logs().splitlines() if "Compiling" in line]
    assert compiling
    assert all(f'"pid": {server.process.pid},' in line for line in compiling)


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/", {"cpu.max": "max 100000\n"}, 64),
        ("0::/pod/app", {"pod/cpu.max": "50000 100000\n", "pod/app/cpu.max": "max 100000\n"}, 1),
        ("3:cpu,cpuacct:/hidden", {"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_workers_follow_the_containers_quota(tmp_path, monkeypatch, groups, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    for name, text in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{n}": t for n, t in files.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cpus(tmp_path) == expected
