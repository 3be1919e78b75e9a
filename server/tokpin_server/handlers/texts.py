"""Encode, Count and Decode."""

import functools
import itertools
from typing import Any

import numpy as np

from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire
from tokpin_core.errors import LimitExceededError, UnknownIdError
from tokpin_core.kernels.memory import U32
from tokpin_core.tokenizer import Tokenizer
from tokpin_server.admission import Steps, finish_here
from tokpin_server.errors import ItemError
from tokpin_server.handlers.common import (
    ITEM_ERRORS,
    Answer,
    Specials,
    count_in_slices,
    id_slices,
    ids_of,
    in_groups,
    limit_of,
    one_by_one,
    specials,
    text_slices,
)
from tokpin_server.limits import MAX_DECODED_BYTES, MAX_SAMPLED_BYTES, SLICE_BYTES


def count(tokenizer: Tokenizer, request: Any) -> Steps[Answer]:
    options, limit = specials(request), limit_of(request)
    counts = yield from in_groups(
        request.texts[:],
        lambda group: tokenizer.count_batch(group, limit=limit, **options),
        lambda text: count_in_slices(tokenizer, options, limit, text),
    )
    return pb.CountResponse(digest=tokenizer.digest, counts=counts), sum(counts)


def count_at_once(tokenizer: Tokenizer, request: Any) -> Answer:
    """The commonest call of all is one short text. Between calls the caches go cold, so each step spared shows."""
    texts = request.texts
    if len(texts) != 1:
        return finish_here(count(tokenizer, request))
    try:
        total = tokenizer.count(texts[0], limit=limit_of(request), **specials(request))
    except ITEM_ERRORS as error:
        raise ItemError(0, error) from None
    response = pb.CountResponse()
    response.digest = tokenizer.digest
    response.counts.append(total)
    return response, total


def encode(tokenizer: Tokenizer, request: Any) -> Steps[Answer]:
    options = specials(request)
    if request.HasField("sampling"):
        sample = functools.partial(_sample, tokenizer, options, request.sampling)
        results = yield from one_by_one(request.texts[:], sample)
    else:
        results = yield from in_groups(
            request.texts[:],
            lambda group: _encode_short(tokenizer, options, group),
            lambda text: _encode_long(tokenizer, options, text),
        )
    response = pb.EncodeResponse(digest=tokenizer.digest)
    for ids in results:
        wire.pack(response.results.add(), ids)
    return response, sum(map(len, results))


def encode_at_once(tokenizer: Tokenizer, request: Any) -> Answer | None:
    return None if request.HasField("sampling") else finish_here(encode(tokenizer, request))


def _sample(tokenizer: Tokenizer, options: Specials, sampling: pb.Sampling, text: bytes) -> Steps[U32]:
    if len(text) > MAX_SAMPLED_BYTES:
        raise LimitExceededError(f"A text to sample may be up to {MAX_SAMPLED_BYTES >> 20} MiB. Send it in sections.")
    if len(text) > SLICE_BYTES:
        yield
    return np.array(tokenizer.sample(text, alpha=sampling.alpha, seed=sampling.seed, **options), np.uint32)


def _encode_short(tokenizer: Tokenizer, options: Specials, group: list[bytes]) -> list[U32]:
    if len(group) == 1:
        return [tokenizer.encode_array(group[0], **options)]
    ids, counts = tokenizer.encode_packed(group, **options)
    return [ids[start:end] for start, end in itertools.pairwise(itertools.accumulate(counts, initial=0))]


def _encode_long(tokenizer: Tokenizer, options: Specials, text: bytes) -> Steps[U32]:
    encoder, blocks = tokenizer.encoder(**options), []
    for part in text_slices(text):
        blocks.append(encoder.feed(part))
        yield
    return np.concatenate([*blocks, encoder.finish()])


def decode(tokenizer: Tokenizer, request: pb.DecodeRequest) -> Steps[Answer]:
    results: list[Any] = []
    tokens = size = paused_at = 0
    for index, sequence in enumerate(request.sequences):
        ids = ids_of(sequence)
        try:
            results.append((yield from _decode_one(tokenizer, request, ids, MAX_DECODED_BYTES - size)))
        except ITEM_ERRORS as error:
            raise ItemError(index, error) from None
        tokens, size = tokens + len(ids), size + len(results[-1])
        if size - paused_at > SLICE_BYTES:
            paused_at = size
            yield
    response = pb.DecodeResponse(digest=tokenizer.digest)
    (response.data if request.as_bytes else response.texts).extend(results)
    return response, tokens


def decode_at_once(tokenizer: Tokenizer, request: pb.DecodeRequest) -> Answer:
    return finish_here(decode(tokenizer, request))


def _decode_one(tokenizer: Tokenizer, request: pb.DecodeRequest, ids: U32, room: int) -> Steps[str | bytes]:
    skip = request.skip_special_tokens
    if len(blocks := list(id_slices(ids))) <= 1:
        whole = (tokenizer.decode_bytes if request.as_bytes else tokenizer.decode)(ids, skip_special_tokens=skip)
        _check_room(room - len(whole))
        return whole
    decoder, parts = tokenizer.decoder(skip_special_tokens=skip), list[Any]()
    for block in blocks:
        try:
            parts.append(decoder.feed_bytes(block) if request.as_bytes else decoder.feed(block))
        except UnknownIdError:
            tokenizer.decode_bytes(ids)  # fails too, with the ID's place in the sequence rather than in the block
            raise
        room -= len(parts[-1])
        _check_room(room)
        yield
    return b"".join([*parts, decoder.finish_bytes()]) if request.as_bytes else "".join([*parts, decoder.finish()])


def _check_room(room: int) -> None:
    if room < 0:
        raise LimitExceededError(
            f"These IDs decode to more than {MAX_DECODED_BYTES >> 20} MiB, the limit for one answer. "
            "Send fewer at once, or use DecodeStream."
        )
