"""Turns documents, however they are cut, into one stream of checked UTF-8 in slices of an even size."""

from collections.abc import Iterable, Iterator

from tokpin_core.errors import InvalidTextError
from tokpin_core.kernels.text import END_MARKER
from tokpin_core.training.options import Document
from tokpin_core.utf8 import SLICE, Joiner, each_part, slices, to_utf8

SLICE_BYTES = 2 << 20
"""What one thread counts at a time. Its distinct words are then added to the total, so more is less work."""


class Corpus:
    """Reads the documents once, and notes how much they held."""

    def __init__(self, documents: Iterable[Document]) -> None:
        if isinstance(documents, str | bytes):
            raise TypeError("documents must be an iterable of texts; put a single text in a list")
        self._documents = documents
        self.documents = self.size = 0

    def slices(self) -> Iterator[bytes]:
        """Whole characters, with END_MARKER after each document."""
        parts: list[bytes] = []
        start = 0
        for document in self._documents:
            for data in self._checked(document):
                parts.append(data)
                self.size += len(data)
                if self.size + self.documents - start >= SLICE_BYTES:
                    yield b"".join(parts)
                    parts, start = [], self.size + self.documents
            parts.append(END_MARKER)
            self.documents += 1
        yield b"".join(parts)

    def _checked(self, document: Document) -> Iterator[bytes]:
        try:
            if isinstance(document, str | bytes) and len(document) <= SLICE:
                yield to_utf8(document)
                return
            joiner = Joiner()
            for part in each_part([document] if isinstance(document, str | bytes) else document):
                yield from map(joiner.convert, slices(part))
            yield joiner.convert(b"", last=True)
        except InvalidTextError as error:
            raise InvalidTextError(f"In document {self.documents + 1}, {error}.") from None
