"""The paths of runs and their files.

A run is the saved result of one training or pruning. This module imports little, because loading
any tokenizer uses it.
"""

import re
from contextlib import suppress
from pathlib import Path

from toktui.engine.base.files import home

RUN_FILE = "run.json"
TOKENIZER_FILE = "toktui.json"
SEEN_FILE = "seen.bin"
RUN_FILES = (TOKENIZER_FILE, RUN_FILE, SEEN_FILE)

LATEST = "latest"
RUN_NAME = re.compile(r"\w([\w.+ -]{0,78}[\w+-])?")


def runs_folder() -> Path:
    return home().absolute() / "runs"


def find_run_path(name: str) -> Path | None:
    """The folder of the run with this name, or of `latest`, if there is one."""
    if name == LATEST:
        return pointed_run_path() or _newest_run_path()
    path = runs_folder() / name
    return path if RUN_NAME.fullmatch(name) and (path / RUN_FILE).is_file() else None


def latest_pointer() -> Path:
    """The file that holds the path of the run that was saved last."""
    return home() / LATEST


def pointed_run_path() -> Path | None:
    with suppress(OSError, ValueError):
        path = Path(latest_pointer().read_bytes().decode(errors="surrogateescape"))
        if (path / RUN_FILE).is_file():
            return path
    return None


def _newest_run_path() -> Path | None:
    from toktui.engine.runs.folders import list_runs

    return next((run.path for run in list_runs()), None)
