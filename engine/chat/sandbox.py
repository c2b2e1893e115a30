"""Runs chat templates in `worker` processes, which have limits on time and memory.

Each thread that is rendering uses a worker of its own, and idle workers are reused.
"""

import atexit
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from toktui.engine.chat import worker
from toktui.engine.chat.request import Refusal, Reply, Request, Setup

_WATCH_SECONDS = 0.01
_MEMORY_AT_START = 64 << 20
_REPLY = msgspec.msgpack.Decoder(Reply)


class _Worker:
    def __init__(self) -> None:
        folders = os.pathsep.join(filter(None, sys.path))  # so that it finds the same libraries
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", worker.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": folders},
            start_new_session=True,  # Ctrl-C is for the parent to handle
        )
        self._parent = os.getpid()
        self._setup: Setup | None = None

    @property
    def is_usable(self) -> bool:
        """Whether the worker is alive, and was not inherited from a parent through a fork."""
        return self._parent == os.getpid() and self._process.poll() is None

    def ask(self, setup: Setup, request: Request) -> Reply:
        assert self._process.stdin
        assert self._process.stdout
        if setup is not self._setup:
            request, self._setup = msgspec.structs.replace(request, setup=setup), setup
        with self._watching_memory(worker.memory_for(request)) as was_too_large:
            try:
                worker.send(self._process.stdin, request)
                return _REPLY.decode(worker.receive(self._process.stdout))
            except (EOFError, OSError):
                status = self._process.wait()
        if status == worker.OUT_OF_MEMORY or was_too_large.is_set():
            cause = f"needs more than {worker.MEMORY >> 20} MiB of memory"
        elif sys.platform == "win32" or status == -signal.SIGPROF:
            cause = f"runs for more than {worker.SECONDS:g} seconds on one conversation"
        else:
            cause = f"made its process end with the status {status}"
        remedy = "It was stopped. Use another template."
        return [Refusal(f"The chat template {cause}.", remedy, is_of_template=True)]

    @contextmanager
    def _watching_memory(self, allowed: int) -> Iterator[threading.Event]:
        """Kill the worker if it uses too much memory, and then set the event that is yielded.

        On Linux this does nothing, since the system enforces the worker's own limit there.
        """
        was_too_large, is_over = threading.Event(), threading.Event()

        def watch() -> None:
            import psutil

            with suppress(psutil.Error):
                process = psutil.Process(self._process.pid)
                while not is_over.wait(_WATCH_SECONDS):
                    if process.memory_info().rss > _MEMORY_AT_START + allowed:
                        was_too_large.set()
                        process.kill()

        if not worker.OWN_MEMORY.exists():
            threading.Thread(target=watch, name="toktui-template-memory", daemon=True).start()
        try:
            yield was_too_large
        finally:
            is_over.set()

    def close(self) -> None:
        if self._parent == os.getpid():
            self._process.kill()
            with suppress(OSError), self._process:  # which closes its pipes and waits for it
                pass


_idle: list[_Worker] = []


def render(setup: Setup, request: Request) -> Reply:
    """Have a worker render the request's rows, and return the results of one or more of them.

    The results are for the first rows, in order. A worker stops early if it has worked for a while,
    or if the template is faulty.
    """
    chosen = None
    while not (chosen and chosen.is_usable):
        if chosen:
            chosen.close()
        try:
            chosen = _idle.pop()
        except IndexError:
            chosen = _Worker()
            break
    try:
        reply = chosen.ask(setup, request)
    except BaseException:  # an interrupted worker would give its reply to the next request
        chosen.close()
        raise
    _idle.append(chosen)
    return reply


@atexit.register
def close_idle() -> None:
    """End the idle workers to free their memory. The next request starts a new one."""
    with suppress(IndexError):
        while True:
            _idle.pop().close()
