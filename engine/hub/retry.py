"""Retries failed HTTP requests: which failures are temporary, how long to wait, what to say."""

import math
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NoReturn, TypeVar

from toktui.engine.base.context import Context, Notice
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.units import format_duration

Result = TypeVar("Result")

BACK_OFF_SECONDS = (0.5, 1.0, 2.0, 4.0)
LONGEST_WAIT_SECONDS = 600

_LOG_IN = "set HF_TOKEN or run `hf auth login`"
_RAISE_THE_LIMIT = f"An account has higher limits: {_LOG_IN}."


class Transient(Exception):
    """A failure that is worth retrying. `wait` is how many seconds the server asked us to wait."""

    def __init__(self, reason: str, wait: float = 0.0, *, is_rate_limit: bool = False) -> None:
        super().__init__(reason)
        self.wait = wait
        self.is_rate_limit = is_rate_limit


class BackOff:
    """Waits between the attempts at one request, and gives up after too many failures in a row."""

    def __init__(
        self, subject: str, context: Context, longest_wait: float = LONGEST_WAIT_SECONDS
    ) -> None:
        self.subject = subject
        self._context = context
        self._longest_wait = longest_wait
        self._failures = 0

    def retry(self, request: Callable[[], Result]) -> Result:
        """Make the request until it succeeds, or until `wait_after` gives up."""
        while True:
            try:
                return request()
            except Transient as failure:
                self.wait_after(failure)

    def reset(self) -> None:
        self._failures = 0

    def wait_after(self, failure: Transient) -> None:
        """Sleep until the next attempt, or raise if there should be none."""
        delay = (*BACK_OFF_SECONDS, math.inf)[self._failures]
        if (seconds := max(failure.wait, delay)) > self._longest_wait:
            raise ToktuiError(f"Cannot fetch {self.subject}: {failure}.", _remedy(failure))
        self._failures += 1
        self._tell(failure, seconds)
        self._context.sleep(seconds)

    def _tell(self, failure: Transient, seconds: float) -> None:
        """Tell the user of the wait. No file is named, so that parallel waits give one note."""
        if seconds <= BACK_OFF_SECONDS[-1]:
            text = f"Trying again: {failure}."
        else:
            end = time.strftime("%H:%M", time.localtime(time.time() + seconds + 30))
            text = f"Waiting until about {end}: {failure}."
        if failure.is_rate_limit:
            text += f" {_RAISE_THE_LIMIT}"
        if Notice("note", text) not in self._context.notices:
            self._context.note(text)


def raise_for_status(status: int, headers: Mapping[str, str], subject: str) -> NoReturn:
    """Raise `Transient` for an HTTP status that is worth retrying, or else a `ToktuiError`."""
    message = headers.get("X-Error-Message", "").strip().rstrip(".")[:400]
    answer = f"HTTP {status}: {message}" if message else f"HTTP {status}"
    if status == 429:
        wait = _requested_wait(headers) or _seconds_to_reset(headers)
        raise Transient(f"there were too many requests ({answer})", wait, is_rate_limit=True)
    if status in (408, 425) or status >= 500:
        raise Transient(f"the server failed ({answer})", _requested_wait(headers))
    if status in (401, 403):
        # The hub answers 401 for a repository that does not exist, too.
        raise ToktuiError(
            f"The hub refuses {subject} ({answer}). It is private, gated or misspelled.",
            f"Accept its terms on its page, and {_LOG_IN}.",
        )
    if status == 402:
        raise ToktuiError(
            f"Cannot fetch {subject}: the hub's limit on downloaded bytes is reached ({answer}).",
            f"Try again later, or use an account with a higher limit: {_LOG_IN}.",
        )
    if status == 404:
        raise ToktuiError(f"The hub has no {subject} ({answer}).", "Check the name.")
    raise ToktuiError(f"Cannot fetch {subject} ({answer}).", "Check HF_ENDPOINT.")


@contextmanager
def explaining_connection() -> Iterator[None]:
    """Convert an HTTP library's error to a `Transient` or `ToktuiError` with the root cause."""
    try:
        yield
    except ToktuiError:
        raise
    except Exception as error:  # which HTTP library it is depends on huggingface_hub's version
        raise _connection_failure(error) from error


def _connection_failure(error: BaseException) -> Exception:
    cause: BaseException | None = error
    while cause is not None:
        if reason := getattr(cause, "verify_message", None):  # ssl.SSLCertVerificationError
            remedy = "For a private authority, set SSL_CERT_FILE to a bundle that includes it."
            return ToktuiError(f"The server's certificate is not trusted: {reason}.", remedy)
        if isinstance(cause, TimeoutError):
            return Transient("the server did not answer in time")
        if isinstance(cause, OSError) and cause.strerror:
            return Transient(cause.strerror[0].lower() + cause.strerror[1:])
        cause = cause.__cause__ or cause.__context__
    return Transient("the connection broke off")


def _remedy(failure: Transient) -> str:
    asked = f"The server asks to wait {format_duration(failure.wait)}." if failure.wait > 0 else ""
    if failure.is_rate_limit:
        return f"{asked} {_RAISE_THE_LIMIT}".strip()
    return asked or "Check the network and HF_ENDPOINT. Trying again resumes the download."


def _requested_wait(headers: Mapping[str, str]) -> float:
    """The seconds to wait according to Retry-After, which holds a number or a date."""
    from email.utils import parsedate_to_datetime

    retry_after = headers.get("Retry-After", "").strip()
    if retry_after.isdecimal():
        return float(retry_after)
    with suppress(ValueError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0.0


def _seconds_to_reset(headers: Mapping[str, str]) -> float:
    """The seconds until the hub lifts its rate limit, as in `RateLimit: "resolvers";r=0;t=120`."""
    reset = re.search(r"\bt=(\d+)", headers.get("RateLimit", ""))
    return float(reset[1]) if reset else 0.0
