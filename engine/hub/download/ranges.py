"""Asking for a file from some offset on, and checking which of its bytes the server sends."""

import re

from toktui.engine.hub.client import Answer
from toktui.engine.hub.repository import RemoteFile
from toktui.engine.hub.retry import Transient, raise_for_status

# The hub's storage refuses to send more than 50 GB in one answer, but serves ranges of any file.
LARGEST_WHOLE_FILE = 50_000_000_000
RANGE_BYTES = 1_000_000_000


class StaleOffset(Transient):
    """The server cannot continue from the offset, so the bytes fetched so far are of no use."""


def range_end(remote: RemoteFile, offset: int) -> int:
    """The offset at which one request from `offset` on ends."""
    is_huge = remote.size > LARGEST_WHOLE_FILE
    return min(offset + RANGE_BYTES, remote.size) if is_huge else remote.size


def range_from(remote: RemoteFile, offset: int) -> str | None:
    """The range to ask for, as the Range header spells it, or None for the whole file."""
    if remote.size > LARGEST_WHOLE_FILE:
        return f"{offset}-{range_end(remote, offset) - 1}"
    return f"{offset}-" if offset else None


def first_offset(answer: Answer, remote: RemoteFile, offset: int) -> int:
    """Where in the file the response's body begins: at 0 if the server ignored the range."""
    headers = answer.headers
    if answer.status == 416 and offset:
        raise StaleOffset("the file has changed")
    if answer.status not in (200, 206):
        raise_for_status(answer.status, headers, remote.path)
    is_page = headers.get("Content-Type", "").startswith("text/html")
    if is_page and not remote.path.lower().endswith((".html", ".htm")):
        raise Transient("the server sent a web page in its place")
    if answer.status == 200:
        start, total = 0, "" if "Content-Encoding" in headers else headers.get("Content-Length", "")
    elif span := re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", headers.get("Content-Range", "")):
        start, total = int(span[1]), span[2]
    else:
        raise StaleOffset("the server sent an unlabelled part of it")
    if start > offset:
        raise StaleOffset("the server sent another part of it")
    if total.isdecimal() and int(total) != remote.size:
        raise Transient(f"the server offers {int(total):,} bytes, not {remote.size:,}")
    return start
