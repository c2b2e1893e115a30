"""Asking the hub for a repository's files: their names, addresses, sizes and hashes."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeVar
from urllib.parse import quote, urlsplit

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.hub import client
from toktui.engine.hub.retry import LONGEST_WAIT_SECONDS, BackOff, raise_for_status

Parsed = TypeVar("Parsed")


@dataclass(frozen=True, kw_only=True)
class RemoteFile:
    path: str
    url: str
    size: int
    sha256: str | None
    """The SHA-256 of the content, which the hub gives only for large files."""
    git_id: str | None
    """The SHA-1 that Git gives the file, which the hub gives only for small files."""
    version: str
    """A string that changes whenever the content does."""


@dataclass(frozen=True)
class Repository:
    """A dataset's or a model's repository on the Hugging Face hub, at one revision."""

    name: str
    kind: Literal["dataset", "model"]
    revision: str = "main"
    longest_wait: float = LONGEST_WAIT_SECONDS
    """The most seconds to wait before retrying a request. If more are needed, it fails."""

    def file_url(self, path: str) -> str:
        kind = "datasets/" if self.kind == "dataset" else ""
        return f"{client.endpoint()}/{kind}{self.name}/resolve/{self._quoted}/{quote(path)}"

    def pinned(self, context: Context) -> Self:
        """The repository at the commit that its revision stands for now."""

        def commit(record: Any) -> str:
            if not re.fullmatch("[0-9a-f]{40}", record["sha"]):  # it will name a folder
                raise ValueError
            return str(record["sha"])

        at = "" if self.revision == "main" else f"@{self.revision}"
        back_off = BackOff(f"{self.kind} {self.name}{at}", context, self.longest_wait)
        revision, _ = _look_up(self._api_url("revision"), commit, back_off, context)
        return replace(self, revision=revision)

    def files(
        self, context: Context, folder: str = "", *, recursive: bool = False
    ) -> Iterator[RemoteFile]:
        """Yield the files in a folder. Each page of up to a thousand is requested when needed."""
        url = f"{self._api_url('tree')}/{quote(folder, safe='')}".rstrip("/")
        subject = f"{self.name}/{folder}".rstrip("/")
        query: str | None = f"recursive={str(recursive).lower()}"
        while query:
            back_off = BackOff(subject, context, self.longest_wait)
            files, next_page = _look_up(f"{url}?{query}", self._parse_page, back_off, context)
            yield from (file for file in files if _stays_inside(file.path))
            # Use only the query of the next page's link, because a mirror may link to the real hub.
            query = next_page and urlsplit(next_page).query

    @property
    def _quoted(self) -> str:
        """The revision as one part of a URL. It may have slashes, as `refs/pr/1` does."""
        return quote(self.revision, safe="")

    def _api_url(self, topic: str) -> str:
        return f"{client.endpoint()}/api/{self.kind}s/{self.name}/{topic}/{self._quoted}"

    def _parse_page(self, entries: Any) -> list[RemoteFile]:
        return [self._parse_file(entry) for entry in entries if entry["type"] == "file"]

    def _parse_file(self, entry: Any) -> RemoteFile:
        # An ETag or a Xet hash may look like a SHA-256 too, but only the LFS id is one.
        lfs_id = (entry.get("lfs") or {}).get("oid", "")
        sha256 = lfs_id if re.fullmatch("[0-9a-f]{64}", lfs_id) else None
        is_in_git = not lfs_id and re.fullmatch("[0-9a-f]{40}", entry["oid"])
        return RemoteFile(
            path=entry["path"],
            url=self.file_url(entry["path"]),
            size=int(entry["size"]),
            sha256=sha256,
            git_id=entry["oid"] if is_in_git else None,
            version=sha256 or entry["oid"],
        )


def _stays_inside(path: str) -> bool:
    """Whether a path from the server is below the download folder on every system."""
    return all(part not in ("", "..") for part in path.split("/")) and not re.search(
        r"[\\\0]|(^|/)\w:", path
    )


def _look_up(
    url: str, parse: Callable[[Any], Parsed], back_off: BackOff, context: Context
) -> tuple[Parsed, str | None]:
    """Fetch JSON, with retries. Returns the result of `parse` and the next page's address."""

    def read(answer: client.Answer) -> tuple[Parsed, str | None]:
        if answer.status != 200:
            raise_for_status(answer.status, answer.headers, back_off.subject)
        try:
            return parse(json.loads(b"".join(answer.chunks))), answer.next_page
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            cause = f"{client.endpoint()} does not answer as the hub does."
            raise ToktuiError(cause, "Check HF_ENDPOINT, and any proxy or sign-in page.") from error

    return back_off.retry(lambda: client.get(url, read, context, timeout=client.lookup_seconds()))
