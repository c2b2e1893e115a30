"""Finds the files in a run's folder that were exported from that run.

A run is the saved result of one training or pruning. When it is replaced or deleted, its exports
are deleted too, and other files are kept.
"""

from contextlib import suppress
from pathlib import Path

from toktui.engine.base.errors import ToktuiError
from toktui.engine.runs.paths import RUN_FILE, RUN_FILES, TOKENIZER_FILE
from toktui.engine.runs.run_file import load_run


def find_exports(folder: Path) -> tuple[list[Path], list[Path]]:
    """The run's exports under their default names, and the other files that have such names.

    A file counts as an export only if exporting the run again would give the same bytes. So
    nothing that the user wrote, edited or named is ever taken for one.
    """
    if not (folder / RUN_FILE).is_file():
        return [], []
    if all(path.name in RUN_FILES for path in folder.glob("[!.]*")):
        return [], []
    from toktui.engine.formats.table import FORMATS  # slow to import, and rarely needed

    defaults = {folder / each.default_name for each in FORMATS.values()}
    named = set(filter(Path.exists, defaults - {folder / TOKENIZER_FILE}))
    if not named:
        return [], []
    exports: list[Path] = []
    with suppress(ToktuiError, OSError):  # a damaged run cannot be exported to compare with
        run = load_run(folder)
        for each in FORMATS.values():
            path = folder / each.default_name
            if path in named and not each.obstacle(run.vocabulary):
                files = each.files(path, run.recipe.vocab_size)
                contents = zip(files, each.write(run.vocabulary), strict=False)
                exports += (file for file, content in contents if _holds(file, content))
    present = (file for path in named for file in (path, *path.glob("*")) if file.is_file())
    return exports, sorted(set(present) - set(exports))


def _holds(file: Path, content: bytes) -> bool:
    return file.is_file() and file.stat().st_size == len(content) and file.read_bytes() == content
