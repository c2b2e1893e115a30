"""Whether the network may be used, and how to wait for it without being stuck."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

Value = TypeVar("Value")

THREAD_NAME = "toktui-network"
_POLL_SECONDS = 0.05


def is_offline(asked: bool = False) -> bool:
    """Whether `--offline` or TOKTUI_OFFLINE forbids the network."""
    setting = os.environ.get("TOKTUI_OFFLINE", "").strip().lower()
    return asked or setting not in ("", "0", "false", "no", "off")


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

    Socket timeouts do not cover name resolution, and no library's request can be cancelled.
    """
    deadline = time.monotonic() + seconds
    while not wait([future], _POLL_SECONDS).done:
        check()
        if time.monotonic() > deadline:
            raise TimeoutError("no answer in time")
    return future.result()
