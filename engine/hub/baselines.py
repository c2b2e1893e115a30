"""Loads OpenAI's tokenizers, which toktui calls baselines, since others are compared with them.

Their files come from a local cache, OpenAI's host, the Hugging Face hub, or a path that the user
gives. Each file is checked against a known SHA-256.
"""

import hashlib
import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.base.files import home, write_file
from toktui.engine.base.network import in_background, wait_for
from toktui.engine.hub import BASELINES, client
from toktui.engine.hub.repository import Repository
from toktui.engine.hub.retry import Transient
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

if TYPE_CHECKING:
    import tiktoken

_PUBLISHED_AT = "https://openaipublic.blob.core.windows.net"
"""The address at which OpenAI publishes the files. tiktoken's cache names are derived from it."""
DOWNLOAD_HOST = _PUBLISHED_AT
ANSWER_SECONDS = 2.5
"""How long to wait for a host to answer. It is short, so a machine with no network fails soon."""
TRANSFER_SECONDS = 20.0

_CACHE_VARIABLE = "TIKTOKEN_CACHE_DIR"
_environment_lock = threading.Lock()


class MissingBaselineError(ToktuiError):
    """A baseline is in no cache, and could not be fetched. The message names it."""


@dataclass(frozen=True)
class _BaselineFile:
    path: str
    size: int | None
    sha256: str
    hub_name: str = ""

    @property
    def cache_name(self) -> str:
        return hashlib.sha1(f"{_PUBLISHED_AT}/{self.path}".encode()).hexdigest()

    def is_content(self, data: bytes) -> bool:
        return hashlib.sha256(data).hexdigest() == self.sha256

    def is_at(self, path: Path) -> bool:
        try:
            return self.size in (None, path.stat().st_size) and self.is_content(path.read_bytes())
        except OSError:
            return False


@dataclass(frozen=True)
class _Edition:
    """One set of files from which tiktoken can build a baseline, and where to download them."""

    baseline: str
    encoding: str
    files: tuple[_BaselineFile, ...]
    hub_repo: str = ""


_R50K = _BaselineFile(
    "encodings/r50k_base.tiktoken",
    835_554,
    "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930",
)
_GPT2_MERGES = _BaselineFile(
    "gpt-2/encodings/main/vocab.bpe",
    456_318,
    "1ce1664773c50f3e0cc8842619a93edc4624525b728b188a9e0be33b7726adc5",
    hub_name="merges.txt",
)
_GPT2_VOCAB = _BaselineFile(
    "gpt-2/encodings/main/encoder.json",
    1_042_301,
    "196139668be63f3b5d6574427317ae82f612a97c5d1cdaf36ed2256dbf636783",
    hub_name="vocab.json",
)
_CL100K = _BaselineFile(
    "encodings/cl100k_base.tiktoken",
    1_681_126,
    "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
    hub_name="cl100k_base.tiktoken",
)
_O200K = _BaselineFile(
    "encodings/o200k_base.tiktoken",
    3_613_922,
    "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
)
_P50K = _BaselineFile(
    "encodings/p50k_base.tiktoken",
    None,
    "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069",
)

# A baseline's editions are tried in this order. Its first is always a single rank file.
_EDITIONS = (
    _Edition("gpt2", "r50k_base", (_R50K,)),
    _Edition("gpt2", "gpt2", (_GPT2_MERGES, _GPT2_VOCAB), hub_repo="openai-community/gpt2"),
    _Edition("gpt4", "cl100k_base", (_CL100K,)),
    _Edition("gpt4", "cl100k_base", (_CL100K,), hub_repo="microsoft/Phi-3-small-8k-instruct"),
    _Edition("o200k", "o200k_base", (_O200K,)),
    _Edition("p50k", "p50k_base", (_P50K,)),
)

# tiktoken's other encodings, each with the name in `_EDITIONS` of the files that it needs.
_OTHER_ENCODINGS = {"p50k_base": "p50k", "p50k_edit": "p50k", "o200k_harmony": "o200k"}


def load(name: str, context: Context | None = None) -> Vocabulary:
    """Load a baseline. Raises `MissingBaselineError` within seconds if it is unavailable."""
    return _build(*_obtain(name, context or Context()))


def other_encoding(name: str, context: Context) -> "tiktoken.Encoding":
    """Load one of tiktoken's encodings that is not a baseline, such as p50k_base.

    toktui fetches its files, because tiktoken would try the network even when toktui is offline.
    """
    import tiktoken

    if name not in _OTHER_ENCODINGS:  # it comes from a plug-in, which fetches its own files
        return tiktoken.get_encoding(name)
    _, folder = _obtain(_OTHER_ENCODINGS[name], context)
    with _tiktoken_cache(folder):
        return tiktoken.get_encoding(name)


def recognise(path: Path) -> Vocabulary | None:
    """Load the baseline if `path` is a copy of its `.tiktoken` file, or else return None.

    The file is copied into the cache, so that the baseline can be loaded by name from then on.
    """
    for name in BASELINES:
        edition = _editions(name)[0]
        if (file := edition.files[0]).is_at(path):
            cached = _find_cached(name)
            return _build(*cached or (edition, _keep({file.cache_name: path.read_bytes()})))
    return None


def _editions(name: str) -> list[_Edition]:
    return [edition for edition in _EDITIONS if edition.baseline == name]


def _obtain(name: str, context: Context) -> tuple[_Edition, Path]:
    """Find the baseline in a cache or download it. Returns its edition and that cache's folder."""
    if cached := _find_cached(name):
        return cached
    if not (why := client.offline_reason(context)):
        why = "it could not be downloaded"
        for edition in _editions(name):
            if contents := _download(edition, context):
                return edition, _keep(contents)
    first = _editions(name)[0].files[0]
    if name in BASELINES:
        then = f"give its path once in place of {name}"
    else:
        then = f"save it as {_cache_folders()[0] / first.cache_name}"
    cause = f"{name} is not cached and {why}."
    raise MissingBaselineError(cause, f"Fetch {_PUBLISHED_AT}/{first.path} and {then}.")


def _cache_folders() -> list[Path]:
    with _environment_lock:
        chosen = os.environ.get(_CACHE_VARIABLE)
    return [*([Path(chosen)] if chosen else []), home() / "baselines"]


def _find_cached(name: str) -> tuple[_Edition, Path] | None:
    for folder in _cache_folders():
        for edition in _editions(name):
            if all(file.is_at(folder / file.cache_name) for file in edition.files):
                return edition, folder
    return None


def _keep(contents: dict[str, bytes]) -> Path:
    """Write the files to the first cache folder that is writable, and return that folder."""
    for folder in _cache_folders():
        try:
            for name, content in contents.items():
                write_file(folder / name, content, force=True)
        except ToktuiError as error:
            cause = error.cause
        else:
            return folder
    raise ToktuiError(cause, f"Set {_CACHE_VARIABLE} to a writable folder for baselines.")


def _download(edition: _Edition, context: Context) -> dict[str, bytes] | None:
    contents = {}
    for file in edition.files:
        data = get_once(_address(edition, file), context)
        if data is None or not file.is_content(data):
            return None
        contents[file.cache_name] = data
    return contents


def _address(edition: _Edition, file: _BaselineFile) -> str:
    if not edition.hub_repo:
        return f"{DOWNLOAD_HOST}/{file.path}"
    return Repository(edition.hub_repo, "model").file_url(file.hub_name)


def get_once(url: str, context: Context) -> bytes | None:
    """Download in one attempt, or return None. The caller checks the content's hash.

    The time limits are short, unless the user has set HF_HUB_DOWNLOAD_TIMEOUT.
    """
    silence, whole = ANSWER_SECONDS, TRANSFER_SECONDS
    if os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT"):
        silence, whole = client.transfer_seconds(), math.inf

    def request() -> bytes:
        return client.get(url, lambda answer: b"".join(answer.chunks), context, timeout=silence)

    try:
        return wait_for(in_background(request), seconds=whole)
    except Cancelled:
        raise
    except (ToktuiError, Transient, TimeoutError):
        return None


@cache
def _build(edition: _Edition, folder: Path) -> Vocabulary:
    from tiktoken_ext.openai_public import ENCODING_CONSTRUCTORS

    with _tiktoken_cache(folder):
        encoding = ENCODING_CONSTRUCTORS[edition.encoding]()
    ranks: dict[bytes, int] = encoding["mergeable_ranks"]
    return Vocabulary.plain(
        tuple(sorted(ranks, key=ranks.__getitem__)),
        _core.PATTERNS[edition.baseline],
        encoding["special_tokens"],
    )


@contextmanager
def _tiktoken_cache(folder: Path) -> Iterator[None]:
    """Make tiktoken use this cache folder, which it takes only from an environment variable."""
    with _environment_lock:
        before = os.environ.get(_CACHE_VARIABLE)
        os.environ[_CACHE_VARIABLE] = str(folder)
        try:
            yield
        finally:
            if before is None:
                del os.environ[_CACHE_VARIABLE]
            else:
                os.environ[_CACHE_VARIABLE] = before
