"""The tokenizers that one worker has in memory, and what each reference stands for.

A digest or a numbered version means the same for ever. A bare name is looked up again when its answer is a second
old. Whatever is known stays in use while the store cannot be read.
"""

import asyncio
import contextlib
import logging
import math
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from tokpin_core import references
from tokpin_core.errors import CorruptArtifactError, EngineError, UnavailableError
from tokpin_core.store import Store, Stored, Version
from tokpin_core.tokenizer import Tokenizer
from tokpin_server import metrics
from tokpin_server.admission import background_threads

T = TypeVar("T")

NAME_SECONDS = 1.0
"""How long a new version may go unseen by calls that give a bare name."""
PATIENCE_SECONDS = 2.0
"""How long GetTokenizer waits for the store, when it has an older answer to give."""
_REFRESH_SECONDS = NAME_SECONDS / 2
_MAX_ALIASES = 1024

_log = logging.getLogger("tokpin.registry")


def open_warm(stored: Stored) -> Tokenizer:
    started = time.monotonic()
    tokenizer = stored.open()
    tokenizer.warm()
    _log.info("loaded", extra={"tokenizer": stored.version.pin, "seconds": round(time.monotonic() - started, 2)})
    return tokenizer


@dataclass(frozen=True)
class Preloaded:
    """A tokenizer that was loaded before the workers were forked. They share its memory, so it is never dropped."""

    version: Version
    tokenizer: Tokenizer
    is_newest: bool


@dataclass
class _Meaning:
    version: Version
    checked: float
    """When the store last gave it; infinity if it cannot change."""
    refresh: "asyncio.Task[None] | None" = None
    refresh_due: float = 0.0


class Registry:
    def __init__(self, store: Store, preloaded: Iterable[Preloaded], max_bytes: int, row: metrics.Row) -> None:
        self.store, self._max_bytes, self._values = store, max_bytes, row.values
        self._meanings: dict[str, _Meaning] = {}
        self._aliases: deque[str] = deque()
        self._loaded: OrderedDict[str, Tokenizer] = OrderedDict()  # by digest, least recently used first
        self._loading: dict[str, asyncio.Task[Tokenizer]] = {}
        # Apart, so that no look-up waits for a load.
        self._readers = ThreadPoolExecutor(8, "tokpin-store")
        self._loaders = background_threads(4, "tokpin-load")
        for each in preloaded:
            self._loaded[each.version.digest] = each.tokenizer
            self._remember(each.version.name if each.is_newest else each.version.pin, each.version, -math.inf)
        self._shared = set(self._loaded)
        self._values[metrics.LOADED] = len(self._loaded)

    @property
    def nbytes(self) -> int:
        return sum(tokenizer.nbytes for tokenizer in self._loaded.values())

    def at_hand(self, ref: str) -> Tokenizer | None:
        """What `get` would give, if that needs no waiting."""
        meaning = self._meanings.get(ref)
        if meaning is None or self._time_to_wait(ref, meaning) > 0:
            return None
        return self._use(meaning.version.digest)

    async def get(self, ref: str) -> Tokenizer:
        meaning = self._meanings.get(ref)
        if meaning is None:
            return await self.load(await self._look_up(ref))
        if (seconds := self._time_to_wait(ref, meaning)) > 0 and meaning.refresh:
            await asyncio.wait([meaning.refresh], timeout=seconds)
        return await self.load(meaning.version)

    async def latest(self, ref: str) -> Version:
        """What a reference means at this moment."""
        meaning = self._meanings.get(ref)
        if meaning is None:
            return await self._look_up(ref)
        if meaning.checked != math.inf:
            with contextlib.suppress(EngineError, TimeoutError):
                return await asyncio.wait_for(self._look_up(ref), PATIENCE_SECONDS)
        return meaning.version

    async def load(self, version: Version) -> Tokenizer:
        if tokenizer := self._use(version.digest):
            return tokenizer
        if version.digest not in self._loading:
            self._loading[version.digest] = asyncio.create_task(self._load(version))
        # Shielded: a caller whose deadline is shorter than the load must find it further on when it tries again.
        return await asyncio.shield(self._loading[version.digest])

    async def read(self, work: Callable[[], T]) -> T:
        """Runs a quick read of the store."""
        return await self._run(self._readers, work)

    async def build(self, work: Callable[[], T]) -> T:
        """Runs work that parses or compiles a tokenizer."""
        return await self._run(self._loaders, work)

    def notice_new_versions(self) -> None:
        for meaning in self._meanings.values():
            if meaning.checked != math.inf:
                meaning.checked = -math.inf

    def _use(self, digest: str) -> Tokenizer | None:
        if tokenizer := self._loaded.get(digest):
            self._loaded.move_to_end(digest)
        return tokenizer

    def _time_to_wait(self, ref: str, meaning: _Meaning) -> float:
        """Starts a refresh before the meaning is too old, so that a name in steady use never waits for one."""
        now = time.monotonic()
        if now - meaning.checked <= _REFRESH_SECONDS:
            return 0
        if meaning.refresh is None:
            meaning.refresh = asyncio.create_task(self._refresh(ref, meaning))
            meaning.refresh_due = now + _REFRESH_SECONDS
        return meaning.refresh_due - now if now - meaning.checked > NAME_SECONDS else 0

    async def _look_up(self, ref: str) -> Version:
        references.parse(ref)
        asked = time.monotonic()
        version = await self.read(lambda: self.store.resolve(ref))
        self._remember(ref, version, asked)
        return version

    async def _refresh(self, ref: str, meaning: _Meaning) -> None:
        try:
            await self._look_up(ref)
        except EngineError:
            meaning.checked = time.monotonic()
        finally:
            meaning.refresh = None

    def _remember(self, ref: str, version: Version, asked: float) -> None:
        for fixed in (version.digest, version.pin, f"{version.name}:{version.version}"):
            self._meanings[fixed] = _Meaning(version, math.inf)
        if ref not in self._meanings:
            parsed = references.parse(ref)
            self._meanings[ref] = _Meaning(version, math.inf if parsed.version or parsed.digest else asked)
            if ref != version.name:  # model names have endless spellings, unlike what the store holds
                self._aliases.append(ref)
            if len(self._aliases) > _MAX_ALIASES:
                self._meanings.pop(self._aliases.popleft(), None)
        elif asked > (meaning := self._meanings[ref]).checked:  # answers can overtake each other
            meaning.version, meaning.checked = version, asked

    async def _load(self, version: Version) -> Tokenizer:
        try:
            tokenizer = await self.build(lambda: open_warm(self.store.fetch(version)))
        except Exception:
            # The failure answers the next calls too, so that they do not keep a thread busy repeating it.
            asyncio.get_running_loop().call_later(NAME_SECONDS, self._loading.pop, version.digest)
            raise
        del self._loading[version.digest]
        self._make_room(tokenizer.nbytes)
        self._loaded[version.digest] = tokenizer
        self._values[metrics.LOADED] = len(self._loaded)
        return tokenizer

    def _make_room(self, needed: int) -> None:
        excess = needed + self.nbytes - self._max_bytes
        for digest in [digest for digest in self._loaded if digest not in self._shared]:
            if excess > 0:
                excess -= self._loaded.pop(digest).nbytes
                _log.info("unloaded", extra={"tokenizer": digest})

    async def _run(self, threads: ThreadPoolExecutor, work: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(threads, work)
        except (UnavailableError, CorruptArtifactError) as error:
            self._values[metrics.STORE_ERRORS] += 1
            _log.warning("store error", extra={"reason": error.reason, "detail": str(error)})
            raise
