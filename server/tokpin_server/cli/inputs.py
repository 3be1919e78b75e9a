"""What the commands that tokenize have in common: a tokenizer, and files, standard input or --text to read."""

import codecs
import functools
import io
import os
import select
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO, TypedDict, TypeVar

import click

from tokpin_server.cli.backend import Backend, Command, backend_options
from tokpin_server.cli.failures import Failure, reported
from tokpin_server.cli.options import json_option
from tokpin_server.cli.output import progress

if TYPE_CHECKING:
    from tokpin_server.cli.backend import AnyTokenizer

T = TypeVar("T")

BLOCK_BYTES = 1 << 20


class Flags(TypedDict):
    add_special_tokens: bool
    parse_special: bool


@dataclass
class Input:
    """One open input. Its bytes are taken as they are: line ends and a byte-order mark are part of the text."""

    name: str | None
    """The path as it was typed. None for standard input and --text."""
    file: BinaryIO
    """Unbuffered: a read gives what a pipe has so far, and one that the SDK's thread waits in holds no lock at exit."""
    report: Callable[[int], None]

    def blocks(self) -> Iterator[bytes]:
        done = 0
        while (block := self.file.read(BLOCK_BYTES)) != b"":
            if block is None:  # A pipe that was left non-blocking is empty for now, which is not its end.
                select.select([self.file], [], [])
                continue
            yield block
            done += len(block)
            self.report(done)

    def texts(self) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder("utf-8")()
        done = 0
        try:
            for block in self.blocks():
                done += len(block)
                yield decoder.decode(block)
            decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            offset = done - len(error.object) + error.start
            raise Failure(f"not UTF-8 at byte {offset}; save it as UTF-8") from None


@dataclass
class Job:
    tokenizer: "AnyTokenizer"
    paths: tuple[str, ...]
    text: str | None
    as_json: bool

    def results(self, work: Callable[[Input], T], *, with_bar: bool = True) -> Iterator[tuple[str | None, T]]:
        """Each input's name and what `work` makes of it. An error names its input and ends the command."""
        for path in self.paths or ("-",):
            with self._opened(path, with_bar) as source:
                result = work(source)
            yield source.name, result

    def each(self, work: Callable[[Input], None]) -> None:
        """For `work` that prints as it goes. A bar would be drawn over that, if both went to the terminal."""
        for _ in self.results(work, with_bar=not sys.stdout.isatty()):
            sys.stdout.flush()

    def labels(self, name: str | None) -> dict[str, object]:
        """What each JSON result starts with."""
        return {"file": name, "digest": self.tokenizer.digest}

    @contextmanager
    def _opened(self, path: str, with_bar: bool) -> Iterator[Input]:
        name = None if path == "-" else path
        with ExitStack() as stack:
            file: Any
            if self.text is not None:
                file, place, size = io.BytesIO(os.fsencode(self.text)), "--text", None
            elif name is None:
                if sys.stdin is None:
                    raise Failure("Standard input is closed. Give a file, or --text.")
                file, place, size = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer), "standard input", None
                with_bar = with_bar and not sys.stdin.isatty()
            else:
                file, place = stack.enter_context(open(name, "rb", buffering=0)), name
                status = os.fstat(file.fileno())
                size = status.st_size if stat.S_ISREG(status.st_mode) else None
            stack.enter_context(reported(place))
            yield Input(name, file, stack.enter_context(progress(place, size, shown=with_bar)))


def job_options(command: Command) -> Command:
    """Adds the tokenizer, the inputs and the backend, and passes the command one `job` in their place."""

    @click.argument("files", nargs=-1, type=click.Path(exists=True, dir_okay=False, allow_dash=True))
    @click.option("-t", "--tokenizer", metavar="REF", required=True, help="A reference or, in process, a source.")
    @click.option("--text", help="Read this instead of files or standard input.")
    @click.option("--lock", metavar="PATH", envvar="TOKPIN_LOCK", show_envvar=True, help="Take the pin from this file.")
    @json_option
    @backend_options()
    @functools.wraps(command)
    def with_job(
        backend: Backend,
        tokenizer: str,
        files: tuple[str, ...],
        text: str | None,
        lock: str | None,
        as_json: bool,
        **arguments: Any,
    ) -> None:
        if files and text is not None:
            raise click.UsageError("Give files or --text, not both.")
        if lock:
            from tokpin import lockfile

            tokenizer = lockfile.apply(lockfile.read(lock), tokenizer)
        command(job=Job(backend.open(tokenizer), files, text, as_json), **arguments)

    return with_job


def flag_options(command: Command) -> Command:
    """Adds the two choices that every encoding has, and passes the command one `flags` in their place."""

    @click.option("--no-special-tokens", is_flag=True, help="Leave out the tokenizer's BOS and EOS.")
    @click.option("--parse-special", is_flag=True, help="Let text that spells a control token become that token.")
    @functools.wraps(command)
    def with_flags(no_special_tokens: bool, parse_special: bool, **arguments: Any) -> None:
        command(flags=Flags(add_special_tokens=not no_special_tokens, parse_special=parse_special), **arguments)

    return with_flags
