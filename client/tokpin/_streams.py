"""The messages of each streaming call, apart from how they are sent.

A transport `put`s pieces of the caller's input until the stream is `full`, and `take`s all that is waiting whenever
the connection can carry a message. So a lone part leaves at once, a flood of small parts shares messages, and
no more than one message's worth is ever held.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Generic, TypeVar

from google.protobuf.message import Message

from tokpin._inputs import Ids, as_ids, as_utf8, checked_text, id_array
from tokpin._steps import Call, Pin
from tokpin.errors import StreamError
from tokpin.results import TrainProgress, TrainResult, Version
from tokpin.v1 import tokenizer_pb2 as pb
from tokpin.v1 import wire

T = TypeVar("T")

PIECE_BYTES = 128 << 10
"""Large parts are cut to this. Messages start at one piece, so that an early answer wastes little."""
MESSAGE_BYTES = 1 << 20
_PIECE_WEIGHT = 512
"""What a piece counts for beyond its bytes, which bounds the time that gathering tiny ones holds an event loop."""


class Stream(ABC, Generic[T]):
    method: ClassVar[str]
    nested: ClassVar[bool] = False
    """Whether the input is many documents, each of them in parts. `cut(END)` follows each."""

    def __init__(self, first: Any, pin: Pin | None = None) -> None:
        self._first = first
        self._pin = pin
        self._pieces: list[bytes | None] = []
        self._size = 0
        self._room = PIECE_BYTES
        self._held = ""
        self.ended = False
        """The caller's input has ended, and the next `take` gives the last message."""
        self.answered = False
        """The server's last message has come."""
        if pin:
            first.tokenizer = pin.reference

    @property
    def probe(self) -> Call:
        """A call that finds a live server first, since input that the stream has consumed cannot be sent again."""
        if self._pin:
            return Call("GetTokenizer", pb.GetTokenizerRequest(tokenizer=self._pin.reference))
        return Call("ListTokenizers", pb.ListTokenizersRequest())

    @property
    def full(self) -> bool:
        return self._size >= self._room

    @property
    def ready(self) -> bool:
        return self.ended or bool(self._pieces)

    def cut(self, part: Any) -> Iterator[bytes | None]:
        """The bounded pieces of one part. By default a part is text."""
        if part is END:
            yield from self._release()
            yield None
            return
        text = checked_text(part)
        for start in range(0, len(text), PIECE_BYTES):
            piece = text[start : start + PIECE_BYTES]
            if isinstance(piece, bytes):
                yield from self._release()
                yield piece
            else:
                # A high surrogate at the end may be half of a pair.
                piece = self._held + piece
                piece, self._held = (piece[:-1], piece[-1]) if "\ud800" <= piece[-1] <= "\udbff" else (piece, "")
                yield as_utf8(piece)

    def _release(self) -> list[bytes]:
        held, self._held = self._held, ""
        return [as_utf8(held)] if held else []

    def put(self, piece: bytes | None) -> None:
        self._pieces.append(piece)
        self._size += len(piece or b"") + _PIECE_WEIGHT

    def end(self) -> None:
        self._pieces += self._release()
        self.ended = True

    def take(self) -> list[Message]:
        pieces, self._pieces, self._size = self._pieces, [], 0
        self._room = min(2 * self._room, MESSAGE_BYTES)
        return self._messages(pieces)

    def _messages(self, pieces: list[Any]) -> list[Message]:
        request, self._first = self._first, type(self._first)()
        self._fill(request, b"".join(pieces))
        request.last = self.ended
        return [request]

    def _fill(self, request: Any, data: bytes) -> None:
        request.data = data

    def read(self, response: Any) -> T | None:
        """What a response holds for the caller, if anything."""
        if self._pin:
            self._pin.check(response)
        self.answered = getattr(response, "last", True)
        return self._value(response)

    @abstractmethod
    def _value(self, response: Any) -> T | None: ...

    def check_answered(self) -> None:
        if not self.answered:
            raise StreamError("the stream ended before the server's last message; send the input again")


END = object()


class EncodeStream(Stream["array[int]"]):
    method = "EncodeStream"

    def __init__(self, pin: Pin, add_special_tokens: bool, parse_special: bool) -> None:
        first = pb.EncodeStreamRequest(add_special_tokens=add_special_tokens, parse_special=parse_special)
        super().__init__(first, pin)

    def _value(self, response: pb.EncodeStreamResponse) -> array[int] | None:
        return id_array(wire.unpack(response.result)) or None


class CountStream(Stream[int]):
    method = "CountStream"

    def __init__(self, pin: Pin, add_special_tokens: bool, parse_special: bool, limit: int | None = None) -> None:
        first = pb.CountStreamRequest(add_special_tokens=add_special_tokens, parse_special=parse_special, limit=limit)
        super().__init__(first, pin)

    def _value(self, response: pb.CountStreamResponse) -> int:
        return response.count


class DecodeStream(Stream[str]):
    method = "DecodeStream"

    def __init__(self, pin: Pin, skip_special_tokens: bool) -> None:
        super().__init__(pb.DecodeStreamRequest(skip_special_tokens=skip_special_tokens), pin)

    def cut(self, part: Ids) -> Iterator[bytes]:
        data = memoryview(as_ids(part)).cast("B")
        return (bytes(data[start : start + PIECE_BYTES]) for start in range(0, len(data), PIECE_BYTES))

    def _fill(self, request: pb.DecodeStreamRequest, data: bytes) -> None:
        wire.pack(request.sequence, data)

    def _value(self, response: pb.DecodeStreamResponse) -> str | None:
        return response.text or None


class ImportStream(Stream[Version]):
    method = "ImportTokenizer"

    def _value(self, response: pb.ImportTokenizerResponse) -> Version:
        return Version(response.name, response.version, response.digest)


class TrainStream(Stream[TrainResult]):
    method = "Train"
    nested = True

    def __init__(self, start: pb.TrainStart, progress: Callable[[TrainProgress], object] | None) -> None:
        super().__init__(pb.TrainRequest(start=start))
        self._progress = progress

    def _messages(self, pieces: list[bytes | None]) -> list[Message]:
        messages, self._first = [self._first] if self._first else [], None
        if pieces:
            messages.append(pb.TrainRequest(corpus=_corpus(pieces)))
        if self.ended:
            messages.append(pb.TrainRequest(finish=pb.TrainFinish()))
        return messages

    def read(self, response: pb.TrainResponse) -> TrainResult | None:
        self.answered = response.HasField("result")
        if self._progress and response.HasField("progress"):
            self._progress(TrainProgress(response.progress.phase, response.progress.done, response.progress.total))
        return self._value(response.result) if self.answered else None

    def _value(self, done: pb.TrainResult) -> TrainResult:
        figures = done.vocab_size, done.documents, done.corpus_bytes, done.distinct_words
        return TrainResult(done.name, done.version, done.digest, *figures)


def _corpus(pieces: list[bytes | None]) -> pb.TrainCorpus:
    """None ends a document."""
    corpus = pb.TrainCorpus()
    document: list[bytes] = []
    for piece in pieces:
        if piece is None:
            corpus.parts.append(b"".join(document))
            document.clear()
        else:
            document.append(piece)
    if document:
        corpus.parts.append(b"".join(document))
        corpus.unfinished = True
    return corpus
