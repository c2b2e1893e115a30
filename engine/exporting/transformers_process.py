"""Runs `transformers_child` as a child process, and sends it requests.

Importing transformers takes seconds, so one child serves export after export. It ends with this
process, or after two idle minutes.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

from toktui.engine.base.context import POLL_SECONDS, Context
from toktui.engine.exporting import transformers_child

Json = dict[str, Any]

_ENVIRONMENT = {"HF_HUB_OFFLINE": "1", "TOKENIZERS_PARALLELISM": "false"}


class _Child:
    def __init__(self) -> None:
        folders = os.pathsep.join(filter(None, sys.path))  # so that it finds the same libraries
        self._process = subprocess.Popen(
            [sys.executable, "-P", transformers_child.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, **_ENVIRONMENT, "PYTHONPATH": folders},
            start_new_session=True,  # Ctrl-C is for the parent to handle
        )
        self._parent, self._last_used = os.getpid(), time.monotonic()
        self._greeting: Json | None = None

    @property
    def is_usable(self) -> bool:
        is_fresh = time.monotonic() - self._last_used < transformers_child.IDLE_SECONDS / 2
        return self._parent == os.getpid() and is_fresh and self._process.poll() is None

    def ask(self, request: Json) -> tuple[Json, Json]:
        assert self._process.stdin
        self._greeting = self._greeting or self._reply("its process ended")
        if "error" in self._greeting:
            raise ImportError(self._greeting["error"])
        with suppress(OSError):  # if the child has ended, `_reply` reports that below
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
        loaded = self._reply("its process ended without an answer")
        rendered = self._reply("it was stopped at its limit on time or memory")
        self._last_used = time.monotonic()
        return self._greeting | loaded, rendered

    def _reply(self, if_ended: str) -> Json:
        assert self._process.stdout
        if (line := self._process.stdout.readline()).endswith(b"\n"):
            return dict(json.loads(line))
        self._process.wait()
        return {"error": if_ended}

    def kill(self) -> None:
        if self._parent == os.getpid():
            self._process.kill()

    def close(self) -> None:
        self.kill()
        with suppress(OSError), self._process:  # which closes its pipes and waits for it
            pass


_lock = threading.Lock()
_children: list[_Child] = []  # one at most


def ask(request: Json, context: Context) -> tuple[Json, Json]:
    """Send a request to the child, and return its replies for the tokenizer and the chat template.

    A reply that reports a failure has the key "error".

    Raises ImportError if the child cannot import transformers.
    """
    with _lock:
        if not (_children and _children[0].is_usable):
            _close()
            _children.append(_Child())
        with ThreadPoolExecutor(1) as pool:
            replies = pool.submit(_children[0].ask, request)
            try:
                while not wait([replies], POLL_SECONDS).done:
                    context.check()
            except BaseException:
                _children[0].kill()
                raise
        return replies.result()


@atexit.register
def _close() -> None:
    while _children:
        _children.pop().close()
