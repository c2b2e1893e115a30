"""Fetching one file from the hub. The file gets its final name only after it is verified."""

import hashlib
import os
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from toktui.engine.base.context import Context
from toktui.engine.base.errors import AlreadyExistsError, Cancelled, ToktuiError, explain_os_error
from toktui.engine.base.outputs import Output, Staged
from toktui.engine.hub import client
from toktui.engine.hub.datasets import STORIES_PREFIX, STORIES_TRAINING
from toktui.engine.hub.download.plan import Target
from toktui.engine.hub.download.ranges import StaleOffset, first_offset, range_end, range_from
from toktui.engine.hub.download.results import FileProgress
from toktui.engine.hub.download.verify import STORY_WINDOW, find_fault, last_story_end
from toktui.engine.hub.retry import BackOff, Transient

_FETCHED_LIST = ".toktui.fetched"


class Transfer:
    """The download of one file. The caller must hold the folder's lock.

    `is_users` says that the user chose the folder, so it may hold their own file of the same name.
    In such a folder, toktui keeps a list of the files that it downloaded, and replaces only those.
    """

    def __init__(self, target: Target, folder: Path, context: Context, *, is_users: bool) -> None:
        self._target = target
        self._context = context
        self._path = folder / target.name
        self._fetched_list = folder / _FETCHED_LIST if is_users else None
        remote = target.remote
        self._output = Output(self._path, force=True, resume=True)
        # The partial file's name depends on the remote version, so two versions are never joined.
        version = hashlib.sha256(f"{remote.path} {remote.size} {remote.version}".encode())
        name = f".{Path(remote.path).name}.{version.hexdigest()[:12]}.part"
        self._part = self._output.hidden_folder / name
        self._prefix = folder / STORIES_PREFIX if remote.path == STORIES_TRAINING else None
        self.progress = FileProgress(target.name, done=_size(self._part), total=target.size)

    def space_needed(self) -> int:
        if self._is_long_enough(self._path):
            return 0
        return max(self._target.size - _size(self._part), 0)

    def run(self) -> None:
        try:
            if self._is_present():
                size = _size(self._path)
                self._report(state="present", done=size, total=size)
            else:
                self._replace()
        except Cancelled:
            self._report(state="waiting", detail="")
            raise
        except ToktuiError as error:
            self._report(state="failed", detail=error.cause)
            raise
        except OSError as error:
            self._report(state="failed", detail=error.strerror or "")
            raise explain_os_error(error, "write", self._path) from error

    def _is_present(self) -> bool:
        if not self._path.exists():
            return False
        self._report(state="checking")
        if fault := find_fault(self._path, self._target, self._context.check):
            if not self._may_replace():
                cause = f"{self._path} already exists, and is not the hub's file: {fault}."
                raise AlreadyExistsError(cause, "Move it away, or choose another folder with --to.")
            self._context.warn(f"{self._path} is damaged: {fault}. Fetching it again.")
            return False
        return self._is_long_enough(self._path)

    def _may_replace(self) -> bool:
        if self._fetched_list is None:
            return True
        names = self._fetched_list.read_bytes().split(b"\0") if self._fetched_list.exists() else []
        return self._target.name.encode() in names

    def _is_long_enough(self, path: Path) -> bool:
        if prefix := self._target.prefix:
            return _size(path) > max(prefix - STORY_WINDOW, 0)
        return path.exists() and _size(path) == self._target.size

    def _replace(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._context.outputs([self._output]) as outputs:
            staged = outputs[self._output]
            self._take_up_earlier_bytes(staged)
            # Try twice, since the bytes kept from an earlier download may have been damaged on
            # disk.
            if self._fetch_and_verify() and (fault := self._fetch_and_verify()):
                staged.clear()
                raise ToktuiError(
                    f"{self._target.name} arrived damaged twice: {fault}.",
                    "Check HF_ENDPOINT and any proxy, or try again later.",
                )
            if self._fetched_list:
                with self._fetched_list.open("ab") as names:
                    names.write(self._target.name.encode() + b"\0")
            staged.move(self._part, self._path)
        if self._prefix and not self._target.prefix:
            self._prefix.unlink(missing_ok=True)
        size = _size(self._path)
        self._report(state="done", done=size, total=size, detail="")

    def _take_up_earlier_bytes(self, staged: Staged) -> None:
        """Reuse the bytes of an interrupted download, or the downloaded start of TinyStories."""
        if not self._part.exists():
            staged.clear()
        staged.checkpoint.touch()  # it stays empty: the partial file's size records the progress
        # Earlier releases of toktui kept the partial file beside the final one.
        if (beside := self._path.with_name(self._part.name)).is_file():
            beside.replace(self._part)
        prefix = self._prefix
        if prefix and _size(self._part) < _size(prefix) == last_story_end(prefix):
            shutil.copyfile(prefix, self._part)

    def _fetch_and_verify(self) -> str | None:
        self._fetch()
        self._report(state="checking", detail="")
        if self._target.prefix and (end := last_story_end(self._part)):
            os.truncate(self._part, end)
        if fault := find_fault(self._part, self._target, self._context.check):
            self._part.unlink()
        return fault

    def _fetch(self) -> None:
        back_off = BackOff(self._target.remote.path, self._context)
        self._part.touch()
        furthest = _size(self._part)
        while _size(self._part) < self._target.size:
            try:
                self._request_more()
            except Transient as failure:
                if isinstance(failure, StaleOffset):
                    os.truncate(self._part, 0)
                if _size(self._part) > furthest:
                    furthest = _size(self._part)
                    back_off.reset()
                self._report(state="retrying", detail=str(failure))
                back_off.wait_after(failure)

    def _request_more(self) -> None:
        remote, offset = self._target.remote, _size(self._part)
        self._report(state="fetching", done=offset, detail="")
        with self._part.open("ab") as file:
            client.get(
                remote.url,
                partial(self._append, file, offset),
                self._context,
                timeout=client.transfer_seconds(),
                byte_range=range_from(remote, offset),
            )
            file.flush()
            os.fsync(file.fileno())
        if _size(self._part) < min(range_end(remote, offset), self._target.size):
            raise Transient("the connection broke off")

    def _append(self, file: BinaryIO, offset: int, answer: client.Answer) -> None:
        target = self._target
        done = file.truncate(first_offset(answer, target.remote, offset))
        for chunk in answer.chunks:
            done += file.write(chunk)
            self._report(done=done, received=self.progress.received + len(chunk))
            # Either enough has arrived for a partial download, or the server is sending too much.
            if done > target.size:
                break

    def _report(self, **changes: Any) -> None:
        self.progress = replace(self.progress, **changes)


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0
