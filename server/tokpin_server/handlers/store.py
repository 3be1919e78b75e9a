"""GetTokenizer, ListTokenizers and ImportTokenizer."""

import dataclasses
import logging
from collections.abc import AsyncGenerator

from tokpin.v1 import tokenizer_pb2 as pb
from tokpin_core import formats, references
from tokpin_core.errors import LimitExceededError
from tokpin_core.store import Version
from tokpin_server.handlers.streams import Stream
from tokpin_server.registry import Registry

_log = logging.getLogger("tokpin.server")


async def get_tokenizer(registry: Registry, request: pb.GetTokenizerRequest, workers: int) -> pb.GetTokenizerResponse:
    version = await registry.latest(request.tokenizer)
    tokenizer = await registry.load(version)
    spec = tokenizer.spec
    return pb.GetTokenizerResponse(
        **dataclasses.asdict(version),
        vocab_size=tokenizer.vocab_size,
        model=type(spec.model).__name__.lower(),
        bos=spec.bos,
        eos=spec.eos,
        control_tokens={token.content: token.id for token in spec.added_tokens if token.control},
        chat_templates=[name for name, _ in spec.chat.templates] if spec.chat else [],
        workers=workers,
    )


async def list_tokenizers(registry: Registry, _: pb.ListTokenizersRequest) -> pb.ListTokenizersResponse:
    versions = await registry.read(registry.store.versions)
    return pb.ListTokenizersResponse(versions=[pb.TokenizerVersion(**dataclasses.asdict(each)) for each in versions])


async def import_tokenizer(stream: Stream) -> AsyncGenerator[pb.ImportTokenizerResponse, None]:
    first = await stream.first()
    references.check_name(first.name)
    data = bytearray()
    async for request in stream.until_last(first):
        data += request.data
        if len(data) > formats.MAX_SOURCE_BYTES:
            raise LimitExceededError(
                f"The upload is over {formats.MAX_SOURCE_BYTES >> 20} MiB, the limit for a tokenizer file. "
                "Check that it is the tokenizer, and not the model's weights."
            )
        stream.ticket.hold(len(data))

    # Two steps, so that a call that is cancelled while its file is read stores nothing.
    pattern, tokens = first.pattern or None, dict(first.special_tokens) or None
    spec = await stream.registry.build(lambda: formats.read_bytes(bytes(data), pattern=pattern, special_tokens=tokens))
    version = await stream.registry.build(lambda: stream.registry.store.add(spec, first.name))
    announce(stream, "imported", version, len(data))
    yield pb.ImportTokenizerResponse(**dataclasses.asdict(version))


def announce(stream: Stream, event: str, added: Version | pb.TrainResult, request_bytes: int) -> None:
    stream.registry.notice_new_versions()
    stream.meter.worked(request_bytes, 0)
    _log.info(event, extra={"tokenizer": f"{added.name}@{added.digest}", "version": added.version})
