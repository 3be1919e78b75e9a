"""Turns expected errors into one line on standard error and an exit code."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from tokpin_server.cli.output import printable

EXIT_CODES = {"TOKENIZER_NOT_FOUND": 3, "PIN_MISMATCH": 3, "UNAVAILABLE": 4, "OVERLOADED": 4, "DEADLINE_EXCEEDED": 4}
"""By reason. Any other failure exits with 1, and click gives 2 to a wrong command line."""

_ERROR_BASES = {"tokpin_core.errors": "EngineError", "tokpin.errors": "TokpinError"}


class Failure(click.ClickException):
    """An error for the user to read."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(printable(message))
        self.reason = reason
        self.exit_code = EXIT_CODES.get(reason, 1)  # type: ignore[misc]


@contextmanager
def reported(place: str = "") -> Iterator[None]:
    """Reports errors of the engine, the SDK and the file system, after the name of the `place` they concern."""
    prefix = f"{place}: " if place else ""
    try:
        yield
    except BrokenPipeError:
        raise  # click ends quietly when the reader has gone
    except Failure as failure:
        raise Failure(prefix + failure.message, failure.reason) from failure
    except Exception as error:
        if isinstance(error, _expected()):
            raise Failure(f"{prefix}{error}", getattr(error, "reason", "")) from error
        if isinstance(error, OSError):
            raise Failure(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from error
        raise


def _expected() -> tuple[type[Exception], ...]:
    # A package that was never imported has raised nothing, and importing it now would be slow.
    return tuple(getattr(sys.modules[module], name) for module, name in _ERROR_BASES.items() if module in sys.modules)
