"""One HTTP request for a file from some offset on, which can be cancelled at any moment."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from toktui.engine.base.network import in_background, wait_for
from toktui.engine.hub.download.hub import RemoteFile, request_headers
from toktui.engine.hub.download.retry import Transient, connection_failure, raise_for_status

if TYPE_CHECKING:
    from requests import Response

Value = TypeVar("Value")

_CHUNK_BYTES = 1 << 18
_TIMEOUT_SECONDS = (10, 30)  # to connect, and between bytes


class StaleOffset(Transient):
    """The server has nothing at that offset, so what was fetched before is not this file."""


@dataclass(frozen=True)
class Body:
    start: int
    """The offset of its first byte: 0 if the server ignored the range."""
    total: int | None
    """The whole file's size."""
    chunks: Iterator[bytes]


@contextmanager
def open_body(remote: RemoteFile, offset: int, check: Callable[[], None]) -> Iterator[Body]:
    import requests

    def get() -> "Response":
        # requests drops the token when a redirect leaves the host, and keeps the range.
        headers = request_headers() | ({"Range": f"bytes={offset}-"} if offset else {})
        return requests.get(remote.url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS)

    response = _cancellable(get, check)
    try:
        start, total = _locate(response, remote, offset)
        # Undecoded, the last bytes of a body that is cut short are handed over before the error.
        is_encoded = "Content-Encoding" in response.headers
        chunks = response.raw.stream(_CHUNK_BYTES, decode_content=is_encoded)
        yield Body(start, total, iter(lambda: _cancellable(lambda: next(chunks, b""), check), b""))
    finally:
        in_background(response.close)  # it waits for a read that is under way


def _locate(response: "Response", remote: RemoteFile, offset: int) -> tuple[int, int | None]:
    headers = response.headers
    if response.status_code == 416 and offset:
        raise StaleOffset("the file has changed")
    if response.status_code not in (200, 206):
        raise_for_status(response.status_code, headers, remote.path)
    is_page = headers.get("Content-Type", "").startswith("text/html")
    if is_page and not remote.path.lower().endswith((".html", ".htm")):
        raise Transient("the server sent a web page in its place")
    if response.status_code == 200:
        length = "" if "Content-Encoding" in headers else headers.get("Content-Length", "")
        start, total = 0, int(length) if length.isdecimal() else None
    elif span := re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", headers.get("Content-Range", "")):
        start, total = int(span[1]), None if span[2] == "*" else int(span[2])
    else:
        raise StaleOffset("the server sent an unlabelled part of it")
    if start > offset:
        raise StaleOffset("the server sent another part of it")
    if total is not None and remote.size is not None and total != remote.size:
        raise Transient(f"the server offers {total:,} bytes, not {remote.size:,}")
    return start, remote.size if total is None else total


def _cancellable(call: Callable[[], Value], check: Callable[[], None]) -> Value:
    from urllib3.exceptions import HTTPError

    check()
    try:
        return wait_for(in_background(call), check)
    except (OSError, HTTPError) as error:  # requests' errors are OSErrors
        raise connection_failure(error) from error
