"""Running a network call on a thread, so that a job can be cancelled while it waits."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from toktui.engine.base.context import POLL_SECONDS

Value = TypeVar("Value")

THREAD_NAME = "toktui-network"


def in_background(call: Callable[[], Value]) -> Future[Value]:
    """Run `call` on a thread that can be abandoned: it does not keep the process alive."""
    future: Future[Value] = Future()

    def work() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, name=THREAD_NAME, daemon=True).start()
    return future


def wait_for(
    future: Future[Value], check: Callable[[], None] = lambda: None, seconds: float = float("inf")
) -> Value:
    """Give a future's result, unless `check` raises or the time runs out (TimeoutError).

    This is needed because socket timeouts do not cover name resolution, and the HTTP libraries
    cannot cancel a request.
    """
    deadline = time.monotonic() + seconds
    while not wait([future], POLL_SECONDS).done:
        check()
        if time.monotonic() > deadline:
            raise TimeoutError("no answer in time")
    return future.result()
