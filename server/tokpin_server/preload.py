"""Loads the tokenizers that the server starts with, once, for every worker to inherit.

The store's library runs threads, and threads do not survive a fork. So a child process reads the store, and imports
what it lacks, while this one is importing the engine.
"""

import contextlib
import logging
import multiprocessing
import signal
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from tokpin_core.errors import CorruptArtifactError, EngineError
from tokpin_core.store import Store, Stored
from tokpin_server.limits import MAX_PRELOADED
from tokpin_server.settings import Settings

if TYPE_CHECKING:
    from tokpin_server.registry import Preloaded

_log = logging.getLogger("tokpin.server")


def preload(settings: Settings) -> "list[Preloaded]":
    """The named sources or, with none, the newest versions in the store."""
    with _fetched_by_child(settings) as receive:
        from tokpin_server.registry import Preloaded, open_warm

        fetched = receive()
    loaded: list[Preloaded] = []
    for stored, is_newest in fetched:
        # Unnamed ones leave half of the room for what callers will ask for.
        if not settings.sources and 2 * sum(each.tokenizer.nbytes for each in loaded) > settings.max_loaded_mb << 20:
            break
        try:
            loaded.append(Preloaded(stored.version, open_warm(stored), is_newest))
        except EngineError as error:
            if settings.sources:
                raise
            _skip(stored.version.pin, error)
    return loaded


@contextlib.contextmanager
def _fetched_by_child(settings: Settings) -> Iterator[Callable[[], list[tuple[Stored, bool]]]]:
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)

    def fetch() -> None:
        ours.close()
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the parent decides
        try:
            theirs.send(_fetch(settings))
        except (EngineError, OSError) as error:
            theirs.send(error)

    def receive() -> list[tuple[Stored, bool]]:
        try:
            outcome: list[tuple[Stored, bool]] | Exception = ours.recv()
        except EOFError:
            raise EngineError("The process that reads the store died, perhaps for lack of memory.") from None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    child = context.Process(target=fetch)
    child.start()
    theirs.close()
    try:
        yield receive
    finally:
        child.kill()
        child.join()
        ours.close()


def _fetch(settings: Settings) -> list[tuple[Stored, bool]]:
    """Each artifact, and whether it is the newest version of its name."""
    store = Store(settings.store)
    fetched = _fetch_named(store, settings.sources) if settings.sources else _fetch_newest(store)
    return [(stored, store.resolve(stored.version.name) == stored.version) for stored in fetched]


def _fetch_named(store: Store, names: Iterable[str]) -> list[Stored]:
    from tokpin_core import sources  # only the child needs the importers

    versions = []
    for source in names:
        _log.info("preparing", extra={"source": source})
        versions.append(sources.ensure(source, store))
    return [store.fetch(version) for version in dict.fromkeys(versions)]


def _fetch_newest(store: Store) -> list[Stored]:
    fetched = []
    newest = {version.name: version for version in store.versions()}
    if not newest:
        _log.warning("The store is empty. Add a tokenizer with `tokpin import gpt2`; it will be served at once.")
    for version in list({version.digest: version for version in newest.values()}.values())[:MAX_PRELOADED]:
        try:
            fetched.append(store.fetch(version))
        except CorruptArtifactError as error:
            _skip(version.pin, error)
    return fetched


def _skip(pin: str, error: EngineError) -> None:
    _log.error("not loaded", extra={"tokenizer": pin, "reason": error.reason, "detail": str(error)})
