"""A process that renders templates, one job at a time, until its socket closes.

Jinja's sandbox keeps a template from Python's internals, but not from `9 ** 9 ** 9` or a list that doubles. No check
between its steps can stop one step that is too large, so the operating system bounds this whole process instead.
"""

import functools
import marshal
import resource
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

import jinja2
import msgspec

from tokpin_core.chat import limits
from tokpin_core.chat.templates.environment import Rejection
from tokpin_core.chat.templates.protocol import Failure, Job, Rendered, Setup
from tokpin_core.chat.templates.rendering import Template
from tokpin_core.chat.templates.tracing import LostControl


def serve(connection: Connection) -> None:
    signal.signal(signal.SIGPROF, signal.SIG_DFL)  # The timer ends the process, even inside one long operation.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    with suppress(EOFError, ConnectionError):
        while True:
            connection.send_bytes(msgspec.msgpack.encode(_bounded(connection.recv_bytes())))


def _bounded(packed: bytes) -> Rendered | Failure:
    job = Job(*marshal.loads(packed))
    memory = limits.render_memory_bytes(len(packed))
    before = resource.getrlimit(resource.RLIMIT_AS)
    with suppress(ValueError):  # A lower limit is in force already, or this is macOS, which has none.
        resource.setrlimit(resource.RLIMIT_AS, (memory, before[1]))
    signal.setitimer(signal.ITIMER_PROF, limits.render_seconds(len(packed), len(job.messages)))
    try:
        return _answer(job, limits.prompt_bytes(len(packed)))
    except MemoryError:
        return Failure("limit", f"The chat template needs more than its {memory >> 20:,} MiB of memory. Mend it.")
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_AS, before)


def _answer(job: Job, most_bytes: int) -> Rendered | Failure:
    try:
        rendered = _template(job.setup).render(job)
    except MemoryError:
        raise
    except Rejection as error:
        return Failure("request", f"The chat template rejects this request: {_brief(error)}")
    except LostControl:
        return Failure(
            "request",
            "The chat template mixes a control token with the request's text so that the two cannot be told apart. "
            "If you trust the text, pass parse_special=True.",
        )
    except jinja2.TemplateSyntaxError as error:
        return Failure("template", f"The chat template is not valid Jinja at line {error.lineno}: {_brief(error)}")
    except Exception as error:
        return Failure("request", f"The chat template fails on this request: {type(error).__name__}: {_brief(error)}")
    if len(rendered.data) > most_bytes:
        return Failure("limit", f"The chat template writes over {most_bytes:,} bytes for this request. Mend it.")
    return rendered


@functools.lru_cache(maxsize=32)
def _template(setup: bytes) -> Template:
    return Template(Setup(*marshal.loads(setup)))


def _brief(error: Exception) -> str:
    return str(error)[: limits.MAX_ERROR_CHARACTERS].encode(errors="replace").decode()


if __name__ == "__main__":
    serve(Connection(sys.stdin.fileno()))
