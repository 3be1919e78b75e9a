"""This process's renderers. Each starts when it is first needed, is used again, and ends when this process does."""

import atexit
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing import Pipe

import msgspec

from tokpin_core import cancellation
from tokpin_core.chat import limits
from tokpin_core.chat.templates.protocol import Failure, Job, Rendered, pack
from tokpin_core.errors import EngineError, InvalidChatError, LimitExceededError, UnavailableError, UnsupportedError

ERRORS: dict[str, type[EngineError]] = {
    "request": InvalidChatError,
    "template": UnsupportedError,
    "limit": LimitExceededError,
}
ANSWERS = msgspec.msgpack.Decoder(Rendered | Failure)
CHECK_SECONDS = 0.25
"""How often a wait for a renderer looks for a cancel. Ending one sooner would cost more: the next has to start."""

# Otherwise glibc gives each large string back to the system, and a third of a long render goes to page faults.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(8 << 20), "MALLOC_TRIM_THRESHOLD_": str(32 << 20)}


class _Renderer:
    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tokpin_core.chat.templates.renderer"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env={**KEEP_MEMORY, **os.environ, "PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path)))},
                start_new_session=True,  # Ctrl-C is for the parent, which may want to finish its calls first.
            )

    def ask(self, job: Job, meanwhile: Callable[[], object]) -> Rendered | Failure:
        packed = pack(job)
        try:
            self.connection.send_bytes(packed)
            meanwhile()
            while not self.connection.poll(CHECK_SECONDS):
                cancellation.check()
            answer: Rendered | Failure = ANSWERS.decode(self.connection.recv_bytes())
        except (EOFError, ConnectionError):
            if self.process.wait() != -signal.SIGPROF:
                raise UnavailableError("The process that renders chat templates ended. Try again.") from None
            seconds = limits.render_seconds(len(packed), len(job.messages))
            raise LimitExceededError(
                f"The chat template ran for over {seconds:.2f} s on this request. Mend it, or send fewer messages."
            ) from None
        return answer

    def close(self) -> None:
        self.connection.close()
        self.process.kill()
        self.process.wait()


class _Pool:
    def __init__(self) -> None:
        self.reset()
        os.register_at_fork(after_in_child=self.reset)  # Two processes on one socket would get each other's answers.
        atexit.register(self.close)

    def reset(self) -> None:
        self.idle: list[_Renderer] = []
        self.places = threading.Semaphore(limits.MAX_RENDERERS)

    def ask(self, job: Job, meanwhile: Callable[[], object]) -> Rendered | Failure:
        with self.places:
            try:
                renderer = self._take()
            except OSError as error:
                raise UnavailableError(f"No process could be started to render the chat template: {error}") from None
            try:
                answer = renderer.ask(job, meanwhile)
            except BaseException:
                renderer.close()
                raise
            self.idle.append(renderer)
            return answer

    def close(self) -> None:
        while self.idle:
            self.idle.pop().close()

    def _take(self) -> _Renderer:
        while True:
            try:
                renderer = self.idle.pop()
            except IndexError:
                return _Renderer()
            if renderer.process.poll() is None:
                return renderer
            renderer.close()


_pool = _Pool()


def render(job: Job, meanwhile: Callable[[], object]) -> Rendered:
    """`meanwhile` runs on this thread while the renderer works."""
    cancellation.check()
    answer = _pool.ask(job, meanwhile)
    if isinstance(answer, Failure):
        raise ERRORS[answer.kind](answer.message)
    return answer
