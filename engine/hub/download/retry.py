"""Which failures are worth another attempt, and how long to wait before it."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NoReturn

from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.units import format_duration

BACK_OFF_SECONDS = (0.5, 1.0, 2.0, 4.0)
LONGEST_WAIT_SECONDS = 600


class Transient(Exception):
    """A failure that may pass. `wait` is how long the server asked to be left alone."""

    def __init__(self, reason: str, wait: float = 0.0) -> None:
        super().__init__(reason)
        self.wait = wait


class BackOff:
    """Counts the failures in a row of one thing."""

    def __init__(self, subject: str, *, patient: bool = True) -> None:
        self._subject = subject
        self._delays = BACK_OFF_SECONDS if patient else ()
        self._failures = 0

    def reset(self) -> None:
        self._failures = 0

    def delay_after(self, failure: Transient) -> float:
        """The seconds until the next attempt. Raises if there should be none."""
        cause = f"Cannot fetch {self._subject}: {failure}."
        if failure.wait > LONGEST_WAIT_SECONDS:
            raise ToktuiError(cause, f"The server asks to wait {format_duration(failure.wait)}.")
        if self._failures == len(self._delays):
            remedy = "Check the network and HF_ENDPOINT. Trying again resumes the download."
            raise ToktuiError(cause, remedy)
        self._failures += 1
        return max(failure.wait, self._delays[self._failures - 1])


def raise_for_status(status: int, headers: Mapping[str, str], subject: str) -> NoReturn:
    """Raise `Transient` for an HTTP status that may pass, or else explain it."""
    if status in (408, 425, 429) or status >= 500:
        raise Transient(f"the server answered {status}", _requested_wait(status, headers))
    if status in (401, 403):
        # The hub answers 401 for a repository that does not exist, too.
        raise ToktuiError(
            f"The hub refuses {subject} (HTTP {status}): it is private, gated or misspelled.",
            "Accept the dataset's terms on its page, and set HF_TOKEN or run `hf auth login`.",
        )
    if status == 404:
        raise ToktuiError(f"The hub has no {subject} (HTTP 404).", "Check the name.")
    raise ToktuiError(
        f"Cannot fetch {subject}: the server answered {status}.", "Check HF_ENDPOINT."
    )


def connection_failure(error: BaseException) -> Transient:
    """The system's few words from the bottom of an HTTP library's chain of exceptions."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, TimeoutError):
            return Transient("the server did not answer in time")
        if isinstance(cause, OSError) and cause.strerror:
            return Transient(cause.strerror[0].lower() + cause.strerror[1:])
        cause = cause.__cause__ or cause.__context__
    return Transient("the connection broke off")


def _requested_wait(status: int, headers: Mapping[str, str]) -> float:
    """From Retry-After, in seconds or as a date, or from the hub's own RateLimit header."""
    from email.utils import parsedate_to_datetime

    retry_after = headers.get("Retry-After", "").strip()
    if retry_after.isdecimal():
        return float(retry_after)
    with suppress(ValueError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    reset = re.search(r"\bt=(\d+)", headers.get("RateLimit", ""))
    return float(reset[1]) if reset and status == 429 else 0.0
