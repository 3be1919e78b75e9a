"""The plans and streams that open, list and add tokenizers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypedDict

from tokpin import lockfile
from tokpin._channels import Pool
from tokpin._inputs import as_utf8, checked_batch
from tokpin._steps import Call, Pin, Plan
from tokpin._streams import ImportStream, TrainStream
from tokpin.errors import InvalidArgumentError
from tokpin.results import TokenizerInfo, TrainProgress, Version
from tokpin.v1 import tokenizer_pb2 as pb


class TrainOptions(TypedDict, total=False):
    """The further keywords of `train`. Each has the default of `tokpin train`."""

    algorithm: str
    base: str | None
    pattern: str | None
    normalizers: Sequence[str]
    special_tokens: Sequence[str]
    min_frequency: int
    max_token_bytes: int
    end_of_word: str


def describe(reference: str, pins: Mapping[str, str] | None, pool: Pool) -> Plan[TokenizerInfo]:
    """What a reference resolves to. The answer also says how many connections are worth having."""
    reference = as_utf8(reference).decode()
    if pins is not None:
        reference = lockfile.apply(pins, reference)
    found = yield Call("GetTokenizer", pb.GetTokenizerRequest(tokenizer=reference))
    if digest := lockfile.split(reference)[1]:
        Pin(reference, digest).check(found)
    pool.widen(found.workers)
    return TokenizerInfo(
        name=found.name,
        version=found.version,
        digest=found.digest,
        vocab_size=found.vocab_size,
        model=found.model,
        bos=tuple(found.bos),
        eos=tuple(found.eos),
        control_tokens=dict(sorted(found.control_tokens.items(), key=lambda token: token[::-1])),
        chat_templates=tuple(found.chat_templates),
    )


def versions() -> Plan[list[Version]]:
    response = yield Call("ListTokenizers", pb.ListTokenizersRequest())
    return [Version(entry.name, entry.version, entry.digest) for entry in response.versions]


def importing(data: Any, name: str, pattern: str | None, special_tokens: Mapping[str, int] | None) -> ImportStream:
    if not (isinstance(data, bytes | bytearray | memoryview) or hasattr(data, "read")):
        raise TypeError(f'pass the file\'s bytes or open(path, "rb"), not a {type(data).__name__}')
    return ImportStream(_message(pb.ImportTokenizerRequest, name=name, pattern=pattern, special_tokens=special_tokens))


def training(
    documents: Any,
    name: str,
    vocab_size: int,
    progress: Callable[[TrainProgress], object] | None,
    options: TrainOptions,
) -> TrainStream:
    if unknown := options.keys() - TrainOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    lists: list[Iterable[Any]] = [documents, options.get("normalizers", ()), options.get("special_tokens", ())]
    for items in lists:
        checked_batch(items)
    return TrainStream(_message(pb.TrainStart, name=name, vocab_size=vocab_size, **options), progress)


def _message(kind: Any, **fields: Any) -> Any:
    message = kind()
    for name, value in fields.items():
        try:
            message.MergeFrom(kind(**{name: value}))
        except ValueError as error:
            raise InvalidArgumentError(f"{name}: {error}") from None
    return message
