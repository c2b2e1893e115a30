"""What the Hugging Face hub says of its files: names, addresses, sizes and hashes."""

import logging
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.network import THREAD_NAME, in_background, wait_for
from toktui.engine.hub.datasets import Dataset
from toktui.engine.hub.download.retry import (
    BackOff,
    Transient,
    connection_failure,
    raise_for_status,
)

Answer = TypeVar("Answer")

TIMEOUT_SECONDS = 10

# The library would print its retries over our progress bars.
logging.getLogger("huggingface_hub.utils._http").addFilter(
    lambda record: record.threadName != THREAD_NAME
)


@dataclass(frozen=True, kw_only=True)
class RemoteFile:
    path: str
    url: str
    size: int | None
    sha256: str | None
    version: str
    """Changes when the content does."""


def endpoint() -> str:
    """Read at each use: the library reads HF_ENDPOINT only when it is imported."""
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")


def file_url(repo: str, path: str, repo_type: str = "dataset") -> str:
    from huggingface_hub import hf_hub_url

    return hf_hub_url(repo, path, repo_type=repo_type, endpoint=endpoint())


def request_headers() -> dict[str, str]:
    """With the user's token, from HF_TOKEN or their stored login."""
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    return {**build_hf_headers(library_name="toktui"), "Accept-Encoding": "identity"}


def describe_file(repo: str, path: str, context: Context) -> RemoteFile:
    """Ask for one file, which spares listing thousands of shards."""
    from huggingface_hub import get_hf_file_metadata

    url = file_url(repo, path)
    metadata = _ask(
        lambda: get_hf_file_metadata(url, timeout=TIMEOUT_SECONDS, endpoint=endpoint()),
        f"{repo}/{path}",
        context,
    )
    # A large file's ETag is its SHA-256; a small one's is its Git object id.
    etag = metadata.etag or ""
    sha256 = etag if re.fullmatch("[0-9a-f]{64}", etag) else None
    return RemoteFile(path=path, url=url, size=metadata.size, sha256=sha256, version=etag)


def list_files(dataset: Dataset, context: Context) -> list[RemoteFile]:
    """The files that a dataset's glob takes, sorted."""
    from huggingface_hub import HfApi
    from huggingface_hub.hf_api import RepoFile

    folder = re.split(r"[*?\[]", dataset.glob)[0].rpartition("/")[0]
    api = HfApi(endpoint=endpoint())
    entries = _ask(
        lambda: list(api.list_repo_tree(dataset.repo, folder, recursive=True, repo_type="dataset")),
        f"{dataset.repo}/{folder}".rstrip("/"),
        context,
        retries_itself=True,
    )
    files = {entry.path: entry for entry in entries if isinstance(entry, RepoFile)}
    matches = [
        RemoteFile(
            path=path,
            url=file_url(dataset.repo, path),
            size=file.size,
            sha256=file.lfs.sha256 if file.lfs else None,
            version=file.lfs.sha256 if file.lfs else file.blob_id,
        )
        for path, file in sorted(files.items())
        if dataset.matches(path) and _stays_inside(path)
    ]
    if not matches:
        examples = ", ".join(sorted(files, key=lambda path: -files[path].size)[:3])
        raise ToktuiError(
            f"No file of {dataset.repo} matches {dataset.glob}.",
            f"It has files such as {examples}." if examples else "Check the glob.",
        )
    return matches


def _stays_inside(path: str) -> bool:
    """Whether a path from the server is below the download folder on every system."""
    return all(part not in ("", "..") for part in path.split("/")) and not re.search(
        r"[\\\0]|(^|/)\w:", path
    )


def _ask(
    call: Callable[[], Answer], subject: str, context: Context, *, retries_itself: bool = False
) -> Answer:
    back_off = BackOff(subject, patient=not retries_itself)
    while True:
        try:
            return wait_for(in_background(lambda: _translated(call, subject)), context.check)
        except Transient as failure:
            context.sleep(back_off.delay_after(failure))


def _translated(call: Callable[[], Answer], subject: str) -> Answer:
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled

    try:
        return call()
    except HfHubHTTPError as error:
        raise_for_status(error.response.status_code, error.response.headers, subject)
    except OfflineModeIsEnabled as error:
        raise ToktuiError(f"Cannot fetch {subject}.", "Unset HF_HUB_OFFLINE.") from error
    except HFValidationError as error:
        raise ToktuiError(f"{subject} is not a name on the hub.", "Check the name.") from error
    except (ValueError, KeyError, TypeError) as error:
        cause = f"{endpoint()} does not answer as the hub does."
        raise ToktuiError(cause, "Check HF_ENDPOINT, and any proxy or sign-in page.") from error
    except Exception as error:  # which HTTP client raises these depends on the library's version
        raise connection_failure(error) from error
