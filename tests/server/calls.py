"""Raw gRPC calls, as a client with nothing but the stubs makes them."""

import contextlib
import os
import queue
from pathlib import Path
from typing import NamedTuple

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import tokenizer_pb2_grpc, wire
from tokpin_core.spec import Bpe, Spec

OPTIONS = [("grpc.max_receive_message_length", -1), ("grpc.use_local_subchannel_pool", 1), ("grpc.enable_retries", 0)]
SERVING, NOT_SERVING = health_pb2.HealthCheckResponse.SERVING, health_pb2.HealthCheckResponse.NOT_SERVING


def tiny(*merged):
    """A tokenizer of the 256 bytes and these pairs of them."""
    return Spec(vocabulary=(*(bytes([byte]) for byte in range(256)), *map(str.encode, merged)), model=Bpe())


class Raw(tokenizer_pb2_grpc.TokenizerServiceStub):
    def __init__(self, server, credentials=None):
        address = server.address
        self.channel = (
            grpc.secure_channel(address, credentials, OPTIONS)
            if credentials
            else grpc.insecure_channel(address, OPTIONS)
        )
        super().__init__(self.channel)
        self.health = health_pb2_grpc.HealthStub(self.channel)

    def count(self, tokenizer, text="ab", **options):
        return self.Count(pb.CountRequest(tokenizer=tokenizer, texts=[text]), **options).counts[0]

    def get(self, tokenizer):
        return self.GetTokenizer(pb.GetTokenizerRequest(tokenizer=tokenizer))

    def check(self, service=""):
        return self.health.Check(health_pb2.HealthCheckRequest(service=service), timeout=30).status

    def send_bytes(self, method, payload):
        return self.channel.unary_unary(f"/{wire.SERVICE}/{method}")(payload)


class Refusal(NamedTuple):
    code: str
    reason: str
    message: str
    trailers: dict


def refusal(call, *args, **options):
    with pytest.raises(grpc.RpcError) as caught:
        answer = call(*args, **options)
        if isinstance(answer, grpc.Call):
            list(answer)
    trailers = dict(caught.value.trailing_metadata() or ())
    return Refusal(caught.value.code().name, trailers.get(wire.REASON_KEY), caught.value.details(), trailers)


class Outbox(queue.Queue):
    """The requests of a stream that stays open until the block ends."""

    def __iter__(self):
        return iter(self.get, None)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.put(None)


def artifact_path(store, version):
    return Path(store, "artifacts", version.digest.removeprefix("sha256:") + ".tokpin")


@contextlib.contextmanager
def stalled(path):
    """Reading this file blocks until the block ends, as on a store that hangs."""
    data, pipe = path.read_bytes(), path.with_suffix(".pipe")
    os.mkfifo(pipe)
    path.unlink()
    os.link(pipe, path)
    try:
        yield
    finally:
        path.unlink()
        path.write_bytes(data)
        os.close(os.open(pipe, os.O_RDWR))
        pipe.unlink()
