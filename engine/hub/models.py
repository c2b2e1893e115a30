"""A model's tokenizer and weights, in the cache that huggingface_hub and transformers use.

A file that they have fetched is not fetched again, and they find those that toktui has fetched.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError, UsageError
from toktui.engine.base.files import write_file
from toktui.engine.hub import HUB_PREFIX, client
from toktui.engine.hub.repository import RemoteFile, Repository

# The ways in which a repository holds its tokenizer, best first.
_TOKENIZER_FILES = (("tokenizer.json",), ("vocab.json", "merges.txt"), ("tekken.json",))
_CONFIGURATION_FILES = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "config.json",
    "generation_config.json",
)
_WEIGHTS = "model.safetensors"
_WEIGHTS_INDEX = "model.safetensors.index.json"
_LONGEST_WAIT_SECONDS = 10  # `toktui.load` has nowhere to show a longer one


def fetch_tokenizer(repo: str, context: Context) -> Path:
    """A folder with the model's tokenizer, and those of its configuration files that it has."""
    snapshot = _Snapshot(repo, context)
    snapshot.fetch(_tokenizer_files(snapshot))
    return snapshot.folder


def fetch_weights(repo: str, context: Context) -> Path:
    """The folder of `fetch_tokenizer`, with the weights too. `context.step` shows the progress."""
    snapshot = _Snapshot(repo, context)
    names = [*_tokenizer_files(snapshot), *_weight_files(snapshot)]
    snapshot.fetch(names, show_progress=True)
    return snapshot.folder


class _Snapshot:
    """The files of a model's newest commit. Without the hub, those of the commit last cached."""

    def __init__(self, repo: str, context: Context) -> None:
        from huggingface_hub import constants

        self.name = _checked_name(repo.removeprefix(HUB_PREFIX))
        self._context = context
        self._cache = Path(constants.HF_HUB_CACHE, f"models--{self.name.replace('/', '--')}")
        self._reference = self._cache / "refs" / "main"
        self._commit = self._cached_commit()
        self._on_hub: dict[str, RemoteFile] = {}
        self._hub_failure: ToktuiError | None = None
        if not client.offline_reason(context):
            self._ask_hub()

    @property
    def folder(self) -> Path:
        return self._cache / "snapshots" / self._commit

    def has(self, name: str) -> bool:
        return name in self._on_hub or self._is_cached(name)

    def absence(self, subject: str, remedy: str) -> ToktuiError:
        """The error for something that neither the cache nor the hub supplies."""
        if reason := client.offline_reason(self._context):
            cause = f"The {subject} of {self.name} is not cached and {reason}."
            return ToktuiError(cause, "Fetch it once online, or give the path of a copy.")
        return self._hub_failure or ToktuiError(f"{self.name} has no {subject}.", remedy)

    def fetch(self, names: Iterable[str], *, show_progress: bool = False) -> None:
        # Every command imports this module, and few of them download.
        from toktui.engine.hub.download.plan import Target
        from toktui.engine.hub.download.transfers import Transfers

        if missing := [Target(self._on_hub[name]) for name in names if not self._is_cached(name)]:
            lock = self._cache.parent / ".locks" / self._cache.name / "toktui.lock"
            transfers = Transfers(self.folder, self._context, lock=lock)
            with transfers.locked():
                transfers.prepare(missing, "Set HF_HOME to a folder on another disk.")
                if show_progress:
                    self._context.enter("downloading")
                    self._context.step = lambda: transfers.progress("downloading")
                transfers.run()
        if self._commit != self._cached_commit():
            with suppress(ToktuiError):  # a cache that cannot be written can still be read
                write_file(self._reference, self._commit.encode(), force=True)

    def _ask_hub(self) -> None:
        # If the hub is down, what is cached serves at once.
        longest_wait = 0 if self._commit else _LONGEST_WAIT_SECONDS
        try:
            model = Repository(self.name, "model", longest_wait=longest_wait).pinned(self._context)
            self._on_hub = {file.path: file for file in model.files(self._context)}
        except Cancelled:
            raise
        except ToktuiError as error:
            self._hub_failure = error
        else:
            self._commit = model.revision

    def _cached_commit(self) -> str:
        with suppress(OSError, ValueError):
            return self._reference.read_text(encoding="utf-8").strip()
        return ""

    def _is_cached(self, name: str) -> bool:
        return bool(self._commit) and (self.folder / name).is_file()


def _checked_name(repo: str) -> str:
    if not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", repo, re.ASCII) or "--" in repo:
        raise UsageError(f"{repo!r} cannot name a model.", "Write hf:OWNER/NAME.")
    return repo


def _tokenizer_files(snapshot: _Snapshot) -> list[str]:
    for names in _TOKENIZER_FILES:
        if all(map(snapshot.has, names)):
            return [*filter(snapshot.has, _CONFIGURATION_FILES), *names]
    choices = ", ".join(" with ".join(names) for names in _TOKENIZER_FILES)
    raise snapshot.absence("tokenizer", f"toktui reads these files: {choices}.")


def _weight_files(snapshot: _Snapshot) -> list[str]:
    if snapshot.has(_WEIGHTS) or not snapshot.has(_WEIGHTS_INDEX):
        names = [_WEIGHTS]
    else:
        snapshot.fetch([_WEIGHTS_INDEX])
        names = _shards_in(snapshot.folder / _WEIGHTS_INDEX)
    for name in names:
        if not snapshot.has(name):
            raise snapshot.absence(f"file {name}", "toktui reads only weights in safetensors.")
    return names


def _shards_in(index: Path) -> list[str]:
    try:
        return sorted({str(name) for name in json.loads(index.read_bytes())["weight_map"].values()})
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise ToktuiError(f"{index} is damaged.", "Delete it to fetch it again.") from error
