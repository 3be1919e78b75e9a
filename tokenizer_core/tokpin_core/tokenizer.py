"""The in-process tokenizer. The SDK's remote one has the same methods."""

import functools
import itertools
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Unpack

import numpy as np

from tokpin_core import artifact, chat
from tokpin_core.cutting.chunk import Chunk, chunk
from tokpin_core.cutting.measure import Measure
from tokpin_core.cutting.truncate import Keep, Truncated, truncate
from tokpin_core.decoding import Decoding, DecodingStream, Ids
from tokpin_core.kernels.memory import U32
from tokpin_core.kernels.output import FRAMED, KEEP_IDS
from tokpin_core.runtime import texts
from tokpin_core.runtime.compiler import Compiler
from tokpin_core.runtime.engine import Engine
from tokpin_core.runtime.spans import Spans, Unit, find_spans
from tokpin_core.runtime.streams import Encoder
from tokpin_core.spec import Spec
from tokpin_core.utf8 import Parts, Text, each_part, to_str, to_utf8

_FRAMED_IDS = FRAMED | KEEP_IDS


class Tokenizer:
    """Thread-safe. A text is a str or UTF-8 bytes.

    `add_special_tokens` adds the tokenizer's BOS and EOS. Text that spells a control token is plain text unless
    `parse_special` is true, so never set that for text that you do not trust.
    """

    def __init__(self, spec: Spec, digest: str | None = None) -> None:
        self.spec = spec
        self._digest = digest
        self._compiled = Compiler(spec)
        self._shortcut: Callable[[Text, int], Any] = lambda *_: None  # until the engine is built

    @property
    def digest(self) -> str:
        self._digest = self._digest or artifact.digest_of(artifact.dump(self.spec))
        return self._digest

    @functools.cached_property
    def vocab_size(self) -> int:
        """One more than the highest ID."""
        return max([len(self.spec.vocabulary), *(token.id + 1 for token in self.spec.added_tokens)])

    @property
    def nbytes(self) -> int:
        """A rough size in memory, with the word tables of a few threads."""
        return 200 * self.vocab_size + (80 << 20)

    def warm(self) -> None:
        """Builds and compiles all that encoding, decoding and spans need, so that no later call waits for it."""
        self.decode(self.encode_array("warm"))
        self.count("warm", parse_special=True)
        self.spans("tiède")  # beyond ASCII, offsets are converted

    def encode(self, text: Text, *, add_special_tokens: bool = True, parse_special: bool = False) -> list[int]:
        ids = self.encode_array(text, add_special_tokens=add_special_tokens, parse_special=parse_special)
        return ids.tolist()  # type: ignore[no-any-return]

    def encode_array(self, text: Text, *, add_special_tokens: bool = True, parse_special: bool = False) -> U32:
        options = _FRAMED_IDS if add_special_tokens else KEEP_IDS
        ids: U32 | None = None if parse_special else self._shortcut(text, options)
        return texts.encode(*self._mode(add_special_tokens, parse_special, KEEP_IDS), text) if ids is None else ids

    def count(
        self, text: Text, *, limit: int | None = None, add_special_tokens: bool = True, parse_special: bool = False
    ) -> int:
        """With a `limit`, the count may stop at any number above it."""
        if limit is not None:
            return texts.count_up_to(*self._mode(add_special_tokens, parse_special), text, limit)
        count: int | None = None if parse_special else self._shortcut(text, FRAMED if add_special_tokens else 0)
        return texts.count(*self._mode(add_special_tokens, parse_special), text) if count is None else count

    def encode_packed(
        self, batch: Iterable[Text], /, *, add_special_tokens: bool = True, parse_special: bool = False
    ) -> tuple[U32, list[int]]:
        """The IDs of all the texts end to end, and how many each has."""
        return texts.encode_batch(*self._mode(add_special_tokens, parse_special, KEEP_IDS), batch)

    def encode_batch(
        self, batch: Iterable[Text], /, *, add_special_tokens: bool = True, parse_special: bool = False
    ) -> list[list[int]]:
        ids, counts = self.encode_packed(batch, add_special_tokens=add_special_tokens, parse_special=parse_special)
        return [ids[start:end].tolist() for start, end in itertools.pairwise(itertools.accumulate(counts, initial=0))]

    def count_batch(
        self,
        batch: Iterable[Text],
        /,
        *,
        limit: int | None = None,
        add_special_tokens: bool = True,
        parse_special: bool = False,
    ) -> list[int]:
        return texts.count_batch(*self._mode(add_special_tokens, parse_special), batch, limit)

    def sample(
        self, text: Text, *, alpha: float, seed: int, add_special_tokens: bool = True, parse_special: bool = False
    ) -> list[int]:
        """A random Unigram split, for subword regularization. A smaller `alpha` strays further from the best one."""
        engine, options = self._mode(add_special_tokens, parse_special, KEEP_IDS)
        model = engine.program.model._replace(reviser=self._compiled.sampler(alpha, seed))
        ids, _ = engine.encode_joined(to_utf8(text), options, engine.program._replace(model=model))
        return ids.tolist()  # type: ignore[no-any-return]

    def decode(self, ids: Ids, *, skip_special_tokens: bool = False) -> str:
        """Bytes that are not UTF-8 become U+FFFD. An unknown ID is an error."""
        return self._decoding.decode(ids, skip_special_tokens=skip_special_tokens)

    def decode_bytes(self, ids: Ids, *, skip_special_tokens: bool = False) -> bytes:
        return self._decoding.decode_bytes(ids, skip_special_tokens=skip_special_tokens)

    def decode_batch(self, batch: Iterable[Ids], /, *, skip_special_tokens: bool = False) -> list[str]:
        return self._decoding.decode_batch(batch, skip_special_tokens=skip_special_tokens)

    def decoder(self, *, skip_special_tokens: bool = False) -> DecodingStream:
        """`decode_stream`, for a caller that is handed the IDs: `feed` each block, then `finish`."""
        return self._decoding.stream(skip_special_tokens=skip_special_tokens)

    def decode_stream(self, id_blocks: Iterable[Ids], *, skip_special_tokens: bool = False) -> Iterator[str]:
        """Text as soon as it is final. The parts join to what `decode` gives."""
        decoder = self.decoder(skip_special_tokens=skip_special_tokens)
        yield from filter(None, map(decoder.feed, id_blocks))
        yield from filter(None, [decoder.finish()])

    def encoder(self, *, add_special_tokens: bool = True, parse_special: bool = False) -> Encoder:
        """`encode_stream`, for a caller that is handed the parts: `feed` each, then `finish`."""
        return Encoder(*self._mode(add_special_tokens, parse_special, KEEP_IDS))

    def counter(self, *, add_special_tokens: bool = True, parse_special: bool = False) -> Encoder:
        """Like `encoder`, but it keeps only `total`."""
        return Encoder(*self._mode(add_special_tokens, parse_special))

    def encode_stream(
        self, parts: Parts, *, add_special_tokens: bool = True, parse_special: bool = False
    ) -> Iterator[U32]:
        """The IDs of one text that comes in parts or from an open file, each as soon as it is final."""
        encoder = self.encoder(add_special_tokens=add_special_tokens, parse_special=parse_special)
        yield from filter(len, map(encoder.feed, each_part(parts)))
        yield from filter(len, [encoder.finish()])

    def count_stream(self, parts: Parts, *, add_special_tokens: bool = True, parse_special: bool = False) -> int:
        counter = self.counter(add_special_tokens=add_special_tokens, parse_special=parse_special)
        for part in each_part(parts):
            counter.feed(part)
        counter.finish()
        return counter.total

    def count_file(
        self,
        path: str | os.PathLike[str],
        *,
        add_special_tokens: bool = True,
        parse_special: bool = False,
        progress: Callable[[int], None] | None = None,
    ) -> int:
        """Counts a UTF-8 file on every core, in bounded memory. `progress` is told the bytes read so far."""
        return texts.count_file(*self._mode(add_special_tokens, parse_special), path, progress)

    def encode_prompt(self, data: bytes, controls: Sequence[int]) -> U32:
        """Encodes a rendered chat, in which a control token counts only at one of these sorted byte offsets."""
        engine, data = self._compiled.plain, to_utf8(data)
        stages = self._compiled.prompt_stages(np.array(controls, np.int64), data)
        return engine.encode_joined(data, KEEP_IDS, engine.program._replace(stages=stages))[0]

    def spans(
        self, text: Text, *, unit: Unit = "code_points", add_special_tokens: bool = True, parse_special: bool = False
    ) -> Spans:
        """Each token's place. Tokens that share a character each get all of it, unless the unit is bytes."""
        engine, options = self._mode(add_special_tokens, parse_special)
        return find_spans(engine, self._compiled.surfaces, text, unit, framed=bool(options))

    def truncate(
        self,
        text: Text,
        max_tokens: int,
        keep: Keep = "head",
        *,
        add_special_tokens: bool = True,
        parse_special: bool = False,
    ) -> Truncated:
        """As many whole characters as fit, from the start, the end or both."""
        return truncate(
            self._measure(add_special_tokens, parse_special), to_str(text), operator.index(max_tokens), keep
        )

    def chunk(
        self,
        text: Text,
        max_tokens: int,
        overlap: int = 0,
        *,
        add_special_tokens: bool = True,
        parse_special: bool = False,
    ) -> list[Chunk]:
        """Slices that each fit, cut at paragraphs, else sentences, else words. `overlap` is in tokens."""
        options = {"add_special_tokens": add_special_tokens, "parse_special": parse_special}
        return list(self.each_chunk(text, max_tokens, overlap, **options))

    def each_chunk(
        self, text: Text, max_tokens: int, overlap: int, *, add_special_tokens: bool, parse_special: bool
    ) -> Iterator[Chunk]:
        """`chunk`, for a caller that may stop early or cannot hold them all."""
        measure = self._measure(add_special_tokens, parse_special)
        return chunk(measure, to_str(text), operator.index(max_tokens), operator.index(overlap))

    def count_chat(self, messages: Sequence[Any], **options: Unpack[chat.Options]) -> chat.ChatCount:
        """How many tokens the model is given for a request in OpenAI's shape."""
        return chat.count_chat(self, messages, **options)

    def encode_chat(self, messages: Sequence[Any], **options: Unpack[chat.Options]) -> list[int]:
        """The IDs of the prompt that this tokenizer's chat template makes."""
        return chat.encode_chat(self, messages, **options)

    def fit_chat(self, messages: Sequence[Any], max_tokens: int, **options: Unpack[chat.Options]) -> list[Any]:
        """The system messages and as many of the latest turns as fit."""
        return chat.fit_chat(self, messages, max_tokens, **options)

    @functools.cached_property
    def _decoding(self) -> Decoding:
        return Decoding(self.spec)

    def _mode(self, add_special_tokens: bool, parse_special: bool, options: int = 0) -> tuple[Engine, int]:
        if parse_special:
            engine = self._compiled.parsing
        else:
            engine = self._compiled.plain
            self._shortcut = engine.shortcut
        return engine, options | (FRAMED if add_special_tokens else 0)

    def _measure(self, add_special_tokens: bool, parse_special: bool) -> Measure:
        engine, options = self._mode(add_special_tokens, parse_special)
        return Measure(
            count=functools.partial(texts.count_up_to, engine, options),
            token_ends=lambda text: self.spans(text, add_special_tokens=False, parse_special=parse_special).ends,
            frame=len(self.spec.bos + self.spec.eos) if add_special_tokens else 0,
        )
