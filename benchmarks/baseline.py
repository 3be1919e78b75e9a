"""The service that a team would write in an afternoon: grpc.aio around a peer, with no pins, limits or metrics.

It speaks tokpin's messages, so that both services carry the same bytes.
"""

import asyncio
import contextlib
import multiprocessing
import os
from collections.abc import AsyncIterator, Iterator
from multiprocessing.connection import Connection
from typing import Any

import grpc
import numpy as np

from benchmarks import contenders
from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import tokenizer_pb2_grpc, wire

LARGE_MESSAGES = [("grpc.max_receive_message_length", -1)]


class Plain(tokenizer_pb2_grpc.TokenizerServiceServicer):
    def __init__(self, peer: contenders.Contender) -> None:
        self._encode, self._ids = peer.encode, peer.ids

    async def Count(self, request: pb.CountRequest, context: Any) -> pb.CountResponse:
        return pb.CountResponse(counts=[len(self._encode(text)) for text in request.texts])

    async def CountBatches(self, requests: AsyncIterator[Any], context: Any) -> AsyncIterator[Any]:
        async for batch in requests:
            yield pb.CountBatchesResponse(response=await self.Count(batch.request, context))

    async def EncodeBatches(self, requests: AsyncIterator[Any], context: Any) -> AsyncIterator[Any]:
        async for batch in requests:
            answer = pb.EncodeBatchesResponse()
            for text in batch.request.texts:
                wire.pack(answer.response.results.add(), np.asarray(self._ids(self._encode(text)), np.uint32))
            yield answer


@contextlib.contextmanager
def serve(tokenizer: str, peer: str) -> Iterator[str]:
    """Runs it in a process of its own, and gives its address."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_run, args=(tokenizer, peer, theirs), daemon=True)
    process.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        process.kill()
        process.join()


def _run(tokenizer: str, peer: str, parent: Connection) -> None:
    async def run() -> None:
        server = grpc.aio.server(options=LARGE_MESSAGES)
        service = Plain(contenders.PEERS[peer](contenders.subject(tokenizer)))
        tokenizer_pb2_grpc.add_TokenizerServiceServicer_to_server(service, server)
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        parent.send(f"127.0.0.1:{port}")
        await server.wait_for_termination()

    os.environ.update(RAYON_NUM_THREADS="1", FASTOKENS_BPE_THREADS="1")
    asyncio.run(run())
