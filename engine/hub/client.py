"""Making HTTP requests to the Hugging Face hub.

Every request uses huggingface_hub's session, so that the user's certificates, proxies, token and
time limits apply. The library's own helpers are not used: they sleep through a rate limit, and
cannot be cancelled.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.network import in_background, wait_for
from toktui.engine.hub.retry import explaining_connection

Result = TypeVar("Result")


@dataclass(frozen=True)
class Answer:
    """An HTTP response whose body has not been read yet."""

    status: int
    headers: Mapping[str, str]
    chunks: Iterator[bytes]
    """The body, as it arrives."""
    next_page: str | None


def endpoint() -> str:
    """The hub's address. It is read each time, since huggingface_hub reads HF_ENDPOINT once."""
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")


def offline_reason(context: Context) -> str | None:
    """Why the network may not be used, as the end of a sentence. None if it may."""
    if context.offline:
        return "toktui is offline"
    from huggingface_hub import constants

    return "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else None


def lookup_seconds() -> float:
    """How long the hub may be silent when asked about files: HF_HUB_ETAG_TIMEOUT."""
    from huggingface_hub import constants

    return constants.HF_HUB_ETAG_TIMEOUT


def transfer_seconds() -> float:
    """How long a server may be silent while it sends a file: HF_HUB_DOWNLOAD_TIMEOUT."""
    from huggingface_hub import constants

    return constants.HF_HUB_DOWNLOAD_TIMEOUT


def get(
    url: str,
    read: Callable[[Answer], Result],
    context: Context,
    *,
    timeout: float,
    byte_range: str | None = None,
) -> Result:
    """Send one GET request, pass the response to `read` whatever its status, and return the result.

    `read` runs on another thread. If the job is cancelled, this raises `Cancelled` at once, and so
    does reading the response's next chunk on that thread.
    """
    if reason := offline_reason(context):
        raise ToktuiError(f"Cannot fetch {url}: {reason}.")

    def request() -> Result:
        with closing(_send(url, byte_range, timeout)) as response:
            next_page = response.links.get("next", {}).get("url")
            chunks = _chunks(response, context)
            return read(Answer(response.status_code, response.headers, chunks, next_page))

    context.check()
    return wait_for(in_background(request), context.check)


def _send(url: str, byte_range: str | None, timeout: float) -> Any:
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    try:
        session = _session()
    except (OSError, ValueError, ImportError) as error:
        remedy = "Check SSL_CERT_FILE and the variables that name a proxy."
        raise ToktuiError(f"Cannot set up a connection: {error}.", remedy) from error
    # The token is for the hub alone. The session drops it when a redirect leaves the host.
    headers = build_hf_headers(library_name="toktui") if url.startswith(f"{endpoint()}/") else {}
    headers["Accept-Encoding"] = "identity"  # so that sizes and ranges count the file's own bytes
    if byte_range:
        headers["Range"] = f"bytes={byte_range}"
    with explaining_connection():
        request = session.build_request("GET", url, headers=headers, timeout=timeout)
        return session.send(request, stream=True, follow_redirects=True)


def _session() -> Any:
    import huggingface_hub

    if huggingface_hub.__version__.startswith("0."):
        return _own_session()
    return huggingface_hub.get_session()


@cache
def _own_session() -> Any:
    """An HTTP client to use in place of huggingface_hub's session, if that library is at 0.x.

    transformers 4 needs a 0.x release. Those use `requests`, which has another interface, and which
    would replace the token with a login from ~/.netrc.
    """
    import httpx2

    return httpx2.Client()


def _chunks(response: Any, context: Context) -> Iterator[bytes]:
    with explaining_connection():
        for chunk in response.iter_bytes():
            context.check()
            yield chunk
