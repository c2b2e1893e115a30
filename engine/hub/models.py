"""Fetching a model's files into the cache that huggingface_hub and transformers use.

The cache stores each file once, in `blobs/` under its hash. `snapshots/COMMIT/` links to those
blobs by name, and `refs/REVISION` holds the commit that a branch or tag last stood for. So a file
that the libraries have fetched, or that an earlier commit had, is not fetched again.
"""

import json
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError, UsageError
from toktui.engine.base.files import write_file
from toktui.engine.base.units import format_bytes
from toktui.engine.hub import HUB_PREFIX, client, file_start, model_files
from toktui.engine.hub.repository import RemoteFile, Repository

StartReaders = Callable[[str], file_start.StartReader | None]
"""Given a file's name, returns a function that reads the tokenizer from the file's start.

It returns None if the whole file is needed.
"""

_REFERENCE = re.compile(
    r"(?P<repo>(?:\w[\w.-]*/)?+\w[\w.-]*)(?:/(?P<file>[^@]+))?"
    r"(?:@(?P<revision>\w[\w.+-]*(?:/\w[\w.+-]*)*))?",
    re.ASCII,
)
_OTHER_TOKENIZERS = re.compile(r"(?!mmproj).*(\.gguf|\.model|\.model\.v\w+|\.tiktoken)")
_COMMIT = re.compile("[0-9a-f]{40}")
_LONGEST_WAIT_SECONDS = 10  # between retries; `toktui.load` cannot tell the user of a long wait


def fetch_tokenizer(
    reference: str, context: Context, start_readers: StartReaders = lambda name: None
) -> Path:
    """Fetch the model's tokenizer, chat templates and settings, and return their folder.

    If the reference names a file, return that file.
    """
    model = HubModel(reference, context)
    if model.file:
        return model.fetch_file(model.file, start_readers(model.file))
    model.fetch_tokenizer()
    return model.folder


class HubModel:
    """The files of one commit of a model on the hub, named as `hf:OWNER/NAME[/FILE][@REVISION]`.

    Without the network, it uses the commit that was cached last.
    """

    def __init__(self, reference: str, context: Context) -> None:
        from huggingface_hub import constants

        repo, self.file, revision = _parse(reference.removeprefix(HUB_PREFIX))
        self._repo, self._revision = repo, revision or "main"
        self._name = f"{repo}@{revision}" if revision else repo
        self._context = context
        self._cache = Path(constants.HF_HUB_CACHE, f"models--{repo.replace('/', '--')}")
        self._commit = self._cached_commit()
        self._on_hub: dict[str, RemoteFile] = {}
        self._hub_failure: ToktuiError | None = None
        if not client.offline_reason(context):
            self._ask_hub(repo)
        listed = {name: file.size for name, file in self._on_hub.items()} or self._stored_listing()
        self.is_listed = bool(listed)
        """False if the hub was never asked about this commit, so only cached files are known."""
        self.sizes = listed or self._cached_sizes()
        """The size of each of the model's files, by its path in the repository."""

    @property
    def folder(self) -> Path:
        return self._cache / "snapshots" / self._commit

    def fetch_tokenizer(self) -> None:
        """Fetch the files that loading, extending and pruning the tokenizer read."""
        for vocabulary in model_files.VOCABULARIES:
            if all(name in self.sizes for name in vocabulary):
                return self.fetch([*filter(_goes_with_tokenizer, self.sizes), *vocabulary])
        choices = ", ".join(" with ".join(names) for names in model_files.VOCABULARIES)
        if remedy := self._naming_a_file():
            raise self.absence("tokenizer under a usual name", remedy)
        raise self.absence("tokenizer", f"toktui reads these files: {choices}.")

    def fetch_file(self, name: str, read_start: file_start.StartReader | None) -> Path:
        """Fetch a tokenizer's file and the settings beside it, and return the file's path.

        With `read_start`, only the start of the file is fetched, and no settings.
        """
        if name not in self.sizes:
            raise self.absence(f"file {name}", self._naming_a_file() or "Check its name.")
        if read_start and not self._is_cached(name):
            return self._fetch_start(name, read_start)
        if not read_start and self.sizes[name] > model_files.MAX_FILE_BYTES:
            cause = f"{name} of {self._name} has {format_bytes(self.sizes[name])}."
            raise ToktuiError(f"{cause} No tokenizer is so large.", "Give the tokenizer's file.")
        folder = name.removesuffix(PurePosixPath(name).name)
        beside = [n.removeprefix(folder) for n in self.sizes if n.startswith(folder)]
        needed = [folder + n for n in beside if _goes_with_tokenizer(n) or _is_pair(name, n)]
        self.fetch(dict.fromkeys([name] if read_start else [name, *needed]))
        return self.folder / name

    def _fetch_start(self, name: str, read_start: file_start.StartReader) -> Path:
        """Download only the start of a file, and return its path.

        It is stored outside the snapshot, in which other programs would take it for the whole file.
        """
        path = self._listing_file.with_suffix("") / name
        if not path.is_file():
            if name not in self._on_hub:
                raise self.absence(f"file {name}", "Check its name.")
            label = Path(f"{HUB_PREFIX}{self._repo}/{name}")
            start = file_start.fetch(self._on_hub[name].url, label, read_start, self._context)
            write_file(path, start, force=True)
        self.fetch([])
        return path

    def _naming_a_file(self) -> str | None:
        """Advice for an error, naming a file of the model that may hold a tokenizer, if any."""
        name = min(filter(_OTHER_TOKENIZERS.fullmatch, self.sizes), default=None)
        revision = self._name.removeprefix(self._repo)
        return name and f"Name its file, as in {HUB_PREFIX}{self._repo}/{name}{revision}"

    def fetch(self, names: Iterable[str], *, show_progress: bool = False) -> None:
        """Make sure that these files are in `folder`."""
        names = list(names)
        if missing := [name for name in names if not self._is_cached(name)]:
            if unknown := [name for name in missing if name not in self._on_hub]:
                raise self.absence(f"file {unknown[0]}", "Give a model that is complete.")
            self._download([self._on_hub[name] for name in missing], show_progress)
        if self._on_hub:
            with suppress(ToktuiError, OSError):  # a cache that cannot be written can still be read
                self._remember_commit()

    def absence(self, subject: str, remedy: str) -> ToktuiError:
        """The error for something that neither the cache nor the hub supplies."""
        if reason := client.offline_reason(self._context):
            cause = f"The {subject} of {self._name} is not cached and {reason}."
            return ToktuiError(cause, "Fetch it once online, or give the path of a copy.")
        return self._hub_failure or ToktuiError(f"{self._name} has no {subject}.", remedy)

    def _download(self, files: list[RemoteFile], show_progress: bool) -> None:
        # Imported here for start-up time: every command loads this module, and few download.
        from toktui.engine.hub.download import transfers
        from toktui.engine.hub.download.plan import Target
        from toktui.engine.hub.download.transfer import Transfer

        context, folder = self._context, self.folder
        lock = self._cache.parent / ".locks" / self._cache.name / "toktui.lock"
        with transfers.exclusive_download(folder, lock, context):
            targets = [Target(file) for file in files if not self._link_to_blob(file)]
            missing = [Transfer(target, folder, context, is_users=False) for target in targets]
            transfers.check_disk_space(missing, folder, "Set HF_HOME to a folder on another disk.")
            try:
                transfers.run_transfers(missing, context if show_progress else context.muted())
            finally:
                for file in self._on_hub.values():
                    self._store_as_blob(file)

    def _blob(self, file: RemoteFile) -> Path | None:
        digest = file.sha256 or file.git_id
        return self._cache / "blobs" / digest if digest else None

    def _link_to_blob(self, file: RemoteFile) -> bool:
        """Link the file into the snapshot if the cache has its content. Returns whether it did."""
        blob, path = self._blob(file), self.folder / file.path
        try:
            if not blob or blob.stat().st_size != file.size:
                return False
            path.parent.mkdir(parents=True, exist_ok=True)
            link = path.with_name(f".{path.name}.link")
            link.unlink(missing_ok=True)
            try:
                link.symlink_to(os.path.relpath(blob, path.parent))
            except OSError:  # Windows allows symbolic links only in developer mode
                link.hardlink_to(blob)
            link.replace(path)
            link.unlink(missing_ok=True)  # renaming does nothing if both names are one file
        except OSError:
            return False
        return True

    def _store_as_blob(self, file: RemoteFile) -> None:
        """Link a downloaded file into the cache's `blobs/`, where later commits can reuse it.

        This does nothing on a disk without hard links.
        """
        blob, path = self._blob(file), self.folder / file.path
        if blob and path.is_file() and not path.is_symlink():
            with suppress(OSError):
                blob.parent.mkdir(exist_ok=True)
                blob.hardlink_to(path)
                self._link_to_blob(file)

    def _ask_hub(self, repo: str) -> None:
        # If the model is cached, do not wait to retry a failed request, and use the cache.
        longest_wait = 0 if self._commit else _LONGEST_WAIT_SECONDS
        try:
            pinned = Repository(repo, "model", self._revision, longest_wait).pinned(self._context)
            self._on_hub = {file.path: file for file in pinned.files(self._context, recursive=True)}
        except Cancelled:
            raise
        except ToktuiError as error:
            self._hub_failure = error
        else:
            self._commit = pinned.revision

    @property
    def _listing_file(self) -> Path:
        """The file in which toktui saves the commit's list of files, for use when offline."""
        return self._cache / ".toktui" / f"{self._commit}.json"

    def _remember_commit(self) -> None:
        if self._commit != self._cached_commit():
            write_file(self._cache / "refs" / self._revision, self._commit.encode(), force=True)
        if self.sizes != self._stored_listing():
            write_file(self._listing_file, json.dumps(self.sizes).encode(), force=True)

    def _stored_listing(self) -> dict[str, int]:
        with suppress(OSError, ValueError, TypeError, AttributeError):
            return {name: int(n) for name, n in json.loads(self._listing_file.read_bytes()).items()}
        return {}

    def _cached_sizes(self) -> dict[str, int]:
        files = filter(Path.is_file, self.folder.rglob("*") if self._commit else ())
        return {file.relative_to(self.folder).as_posix(): file.stat().st_size for file in files}

    def _cached_commit(self) -> str:
        if _COMMIT.fullmatch(self._revision):
            return self._revision if (self._cache / "snapshots" / self._revision).is_dir() else ""
        with suppress(OSError, ValueError):
            return (self._cache / "refs" / self._revision).read_text(encoding="utf-8").strip()
        return ""

    def _is_cached(self, name: str) -> bool:
        return bool(self._commit) and (self.folder / name).is_file()


def _parse(reference: str) -> tuple[str, str | None, str | None]:
    """The repository, the file and the revision of `OWNER/NAME[/FILE][@REVISION]`."""
    match = _REFERENCE.fullmatch(reference)
    if not match or "--" in match["repo"] or {"", ".", ".."} & {*(match["file"] or "_").split("/")}:
        remedy = (
            "Write hf:OWNER/NAME, then /FILE for one file, and @REVISION for a branch or commit."
        )
        raise UsageError(f"{reference!r} cannot name a model.", remedy)
    return match["repo"], match["file"], match["revision"]


def _is_pair(name: str, other: str) -> bool:
    """Whether two files in one folder hold one vocabulary, as vocab.json and merges.txt do."""
    return any({PurePosixPath(name).name, other} == {*names} for names in model_files.VOCABULARIES)


def _goes_with_tokenizer(name: str) -> bool:
    return (
        name in model_files.BESIDE_TOKENIZER
        or model_files.is_model_settings(name)
        or fnmatchcase(name, model_files.NAMED_TEMPLATES)
        or fnmatchcase(name, model_files.MODULE_CONFIGS)
    )
