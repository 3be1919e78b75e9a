"""The tokpin SDK: tokenizers on a server, pinned by digest.

with Client("127.0.0.1:50051", lock="tokpin.lock") as client:
    client.tokenizer("o200k_base").count("Hello, world")
"""

from tokpin._channels import Tls
from tokpin._chat import ChatOptions
from tokpin._store import TrainOptions
from tokpin.async_tokenizer import AsyncTokenizer
from tokpin.client import AsyncClient, Client
from tokpin.errors import (
    BudgetTooSmallError,
    CorruptArtifactError,
    DeadlineExceededError,
    InvalidArgumentError,
    InvalidChatError,
    InvalidCorpusError,
    InvalidSourceError,
    InvalidTextError,
    LimitExceededError,
    LockError,
    NotFoundError,
    OverloadedError,
    PermissionDeniedError,
    PinMismatchError,
    StreamError,
    TokpinError,
    UnauthenticatedError,
    UnavailableError,
    UnknownIdError,
    UnsupportedError,
    UnsupportedModelError,
)
from tokpin.results import ChatCount, Chunk, Span, Spans, TokenizerInfo, TrainProgress, TrainResult, Truncated, Version
from tokpin.tokenizer import Tokenizer

__all__ = [
    "AsyncClient",
    "AsyncTokenizer",
    "BudgetTooSmallError",
    "ChatCount",
    "ChatOptions",
    "Chunk",
    "Client",
    "CorruptArtifactError",
    "DeadlineExceededError",
    "InvalidArgumentError",
    "InvalidChatError",
    "InvalidCorpusError",
    "InvalidSourceError",
    "InvalidTextError",
    "LimitExceededError",
    "LockError",
    "NotFoundError",
    "OverloadedError",
    "PermissionDeniedError",
    "PinMismatchError",
    "Span",
    "Spans",
    "StreamError",
    "Tls",
    "Tokenizer",
    "TokenizerInfo",
    "TokpinError",
    "TrainOptions",
    "TrainProgress",
    "TrainResult",
    "Truncated",
    "UnauthenticatedError",
    "UnavailableError",
    "UnknownIdError",
    "UnsupportedError",
    "UnsupportedModelError",
    "Version",
]
