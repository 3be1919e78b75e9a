"""A gRPC server whose faults a test chooses. A text's count is its length."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import grpc

from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import tokenizer_pb2_grpc, wire

DIGEST = "sha256:" + "a" * 64
OTHER_DIGEST = "sha256:" + "b" * 64


class Scripted(tokenizer_pb2_grpc.TokenizerServiceServicer):
    def __init__(self):
        self.digest = DIGEST
        self.workers = 1
        self.faults = []
        """Each is called with the context of one Count, in turn."""
        self.batches = []
        self.peers = set()

    def GetTokenizer(self, request, context):
        return pb.GetTokenizerResponse(digest=self.digest, name="fake", version=1, workers=self.workers)

    def Count(self, request, context):
        self.batches.append(list(request.texts))
        self.peers.add(context.peer())
        if self.faults:
            self.faults.pop(0)(context)
        return pb.CountResponse(digest=self.digest, counts=map(len, request.texts))

    def CountStream(self, requests, context):
        total = sum(len(request.data) for request in requests)
        if self.faults:
            self.faults.pop(0)(context)
        return pb.CountStreamResponse(digest=self.digest, count=total)

    def EncodeStream(self, requests, context):
        """Ends cleanly, but without its last message."""
        for _ in requests:
            yield pb.EncodeStreamResponse(digest=self.digest, result=pb.TokenIds(ids=[1]))


def refuse(code, reason="", retry_after_ms=None):
    def fault(context):
        trailers = {wire.REASON_KEY: reason, wire.RETRY_AFTER_KEY: retry_after_ms}
        context.set_trailing_metadata([(key, str(value)) for key, value in trailers.items() if value])
        context.abort(getattr(grpc.StatusCode, code), "refused")

    return fault


@contextlib.contextmanager
def scripted():
    service, server = Scripted(), grpc.server(ThreadPoolExecutor(8))
    tokenizer_pb2_grpc.add_TokenizerServiceServicer_to_server(service, server)
    service.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    service.stop = lambda: server.stop(0).wait()
    server.start()
    try:
        yield service
    finally:
        service.stop()
