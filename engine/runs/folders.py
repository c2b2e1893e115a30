"""Run folders: a trained tokenizer in `toktui.json`, and how it came about in `run.json`."""

import json
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import astuple, dataclass, field, fields, replace
from datetime import datetime
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from toktui.engine.base.errors import AlreadyExistsError, ToktuiError, UsageError, explain_os_error
from toktui.engine.base.files import check_writable, home, write_file, write_folder
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.tokenizer.vocabulary import Vocabulary

FORMAT_VERSION = 1
RUN_FILE = "run.json"
TOKENIZER_FILE = "toktui.json"
LATEST = "latest"

_NAME = re.compile(r"\w([\w.+ -]{0,78}[\w+-])?")
_RESERVED_NAMES = (LATEST, "gpt2", "gpt4", "cl100k", "o200k")


@dataclass(frozen=True, kw_only=True)
class SourceReport:
    """What training took from one source of a mixture, or else from all of them."""

    name: str
    files: int = 0
    documents: int = 0
    chars: int = 0
    text_bytes: int = 0
    cropped_documents: int = 0
    cropped_chars: int = 0
    skipped_files: int = 0
    skipped_documents: int = 0
    repaired: int = 0
    limited: bool = False
    """A limit ended the reading before the text did."""
    share: float = 1.0
    """Its part of the training bytes, after scaling."""
    scale: float = 1.0
    """What a mixture multiplied its counts by."""


@dataclass(frozen=True, kw_only=True)
class Run:
    path: Path
    created: datetime
    recipe: Recipe
    """Its paths are absolute."""
    vocab_size: int
    first_merge_id: int
    """The id that `frequencies` begins with. With `--extend`, the size of the base."""
    sources: tuple[SourceReport, ...]
    distinct_words: int
    threads: int
    seconds: dict[str, float]
    """By phase, in order."""
    peak_memory: int
    memory_limit: int
    warnings: tuple[str, ...]
    memory_curve: tuple[tuple[float, int], ...] = field(repr=False)
    """Seconds since the start, and bytes of RAM."""
    frequencies: tuple[int, ...] = field(repr=False)
    """How often each merge's pair occurred when it was chosen."""

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def reference(self) -> str:
        """What to type for this run as a TOKENIZER. A path of the same name would win over it."""
        is_named = self.path.parent == runs_folder() and not Path(self.name).exists()
        return self.name if is_named else str(self.path)

    @property
    def documents(self) -> int:
        return sum(source.documents for source in self.sources)

    @property
    def chars(self) -> int:
        return sum(source.chars for source in self.sources)

    @property
    def text_bytes(self) -> int:
        return sum(source.text_bytes for source in self.sources)

    @property
    def total_seconds(self) -> float:
        return sum(self.seconds.values())

    @cached_property
    def vocabulary(self) -> Vocabulary:
        from toktui.engine.formats import native

        return native.read(self.path / TOKENIZER_FILE)

    def holding(self, vocabulary: Vocabulary) -> "Run":
        """This run, spared from reading a tokenizer that is at hand."""
        vars(self)["vocabulary"] = vocabulary
        return self

    def frequency_of(self, token_id: int) -> int | None:
        index = token_id - self.first_merge_id
        return self.frequencies[index] if 0 <= index < len(self.frequencies) else None

    def record(self) -> dict[str, Any]:
        """The content of `run.json`."""
        record = {each.name: getattr(self, each.name) for each in fields(self)}
        del record["path"]
        record["created"] = self.created.isoformat()
        record["recipe"] = self.recipe.record()
        record["sources"] = [vars(source) for source in self.sources]
        return {"format_version": FORMAT_VERSION, **record}


def runs_folder() -> Path:
    return home().absolute() / "runs"


def named_run_path(name: str) -> Path:
    if not _NAME.fullmatch(name):
        remedy = "Use up to 80 letters, digits, dots and dashes. For a path, use --out."
        raise UsageError(f"{name!r} cannot name a run.", remedy, "name")
    if name.lower() in _RESERVED_NAMES:
        raise UsageError(f"The name {name!r} has a meaning already.", "Choose another.", "name")
    return runs_folder() / name


def fresh_run_path(stem: str) -> Path:
    """An unused folder among the runs: `stem`, else `stem-2`, and so on."""
    stem = re.sub(r"[^\w+]+", "-", stem).strip("-+")[:60] or "run"
    paths = (runs_folder() / (stem if n == 1 else f"{stem}-{n}") for n in count(1))
    return next(path for path in paths if not path.exists())


def check_run_writable(path: Path, *, force: bool = False) -> None:
    with suppress(OSError):
        if path.is_file():
            raise ToktuiError(f"{path} is a file.", "A run needs a folder.")
        if not force and (path / RUN_FILE).exists():
            raise AlreadyExistsError(f"There is a run in {path} already.")
    for name in (TOKENIZER_FILE, RUN_FILE):
        check_writable(path / name, force=force)


def save_run(run: Run, tokenizer_file: bytes, *, force: bool = False) -> None:
    """Write the run's folder, and make it `latest`."""
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in run.record().items())
    record = "{\n" + ",\n".join(lines) + "\n}\n"
    write_folder(run.path, {TOKENIZER_FILE: tokenizer_file, RUN_FILE: record.encode()}, force=force)
    with suppress(ToktuiError):  # a run saved elsewhere is good without a writable home
        write_file(_latest_pointer(), bytes(run.path), force=True)


def load_run(path: Path) -> Run:
    """Read the run in a folder. Its tokenizer is read when first used."""
    file = path / RUN_FILE
    try:
        record = json.loads(file.read_bytes())
        if (version := record["format_version"]) > FORMAT_VERSION:
            cause = f"{file} has format version {version}; this toktui reads {FORMAT_VERSION}."
            raise ToktuiError(cause, "Upgrade toktui.")
        return _from_record(path.absolute(), record)
    except OSError as error:
        raise explain_os_error(error, "read", file) from error
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ToktuiError(f"{file} is damaged.", "Train the run again.") from error


def find_run_path(name: str) -> Path | None:
    """The folder of the run with this name, or of `latest`, if there is one."""
    if name == LATEST:
        return _latest_path()
    path = runs_folder() / name
    return path if _NAME.fullmatch(name) and (path / RUN_FILE).is_file() else None


def find_run(reference: str) -> Run:
    """The run that a name, `latest` or a folder's path stands for."""
    given = Path(reference)
    path = given if (given / RUN_FILE).is_file() else find_run_path(reference)
    if path is not None:
        return load_run(path)
    if reference == LATEST:
        raise ToktuiError("There is no run yet.", "Make one with `toktui train`.")
    raise ToktuiError(f"There is no run named {reference!r}.", "`toktui runs` lists them.")


def list_runs(problems: list[ToktuiError] | None = None) -> list[Run]:
    """Every run, newest first. What cannot be read is added to `problems`."""
    runs = []
    for path in _run_paths():
        try:
            runs.append(load_run(path))
        except ToktuiError as error:
            if problems is not None:
                problems.append(error)
    return sorted(runs, key=lambda run: run.created, reverse=True)


def rename_run(run: Run, name: str) -> Run:
    target = run.path.with_name(named_run_path(name).name)
    if target == run.path:
        return run
    if target.exists():
        raise AlreadyExistsError(f"There is a run named {name!r} already.", "Choose another name.")
    was_latest = run.path == _pointed_path()
    try:
        run.path.rename(target)
    except OSError as error:
        raise explain_os_error(error, "rename", run.path) from error
    if was_latest:
        write_file(_latest_pointer(), bytes(target), force=True)
    return replace(run, path=target)


def delete_run(run: Run) -> None:
    """Remove a run. In a folder of the user's own choosing, other files stay."""
    try:
        if run.path.parent == runs_folder():
            shutil.rmtree(run.path)
            return
        for name in (RUN_FILE, TOKENIZER_FILE):
            (run.path / name).unlink(missing_ok=True)
    except OSError as error:
        raise explain_os_error(error, "delete", run.path) from error
    with suppress(OSError):
        run.path.rmdir()


def _from_record(path: Path, record: dict[str, Any]) -> Run:
    values = {each.name: record[each.name] for each in fields(Run) if each.name != "path"}
    values.update(
        created=datetime.fromisoformat(record["created"]).astimezone(),
        recipe=Recipe.from_record(record["recipe"]),
        sources=tuple(SourceReport(**source) for source in record["sources"]),
        warnings=tuple(record["warnings"]),
        memory_curve=tuple((at, used) for at, used in record["memory_curve"]),
        frequencies=tuple(record["frequencies"]),
    )
    run = Run(path=path, **values)
    _check_numbers(run)
    return run


def _check_numbers(run: Run) -> None:
    """Raise TypeError for a field that front ends could not add up or draw."""
    groups: list[Iterable[Any]] = [
        (run.vocab_size, run.first_merge_id, run.distinct_words, run.peak_memory, run.memory_limit),
        run.seconds.values(),
        run.frequencies,
        *run.memory_curve,
        *(astuple(source)[1:] for source in run.sources),
    ]
    for numbers in groups:
        sum(numbers)


def _latest_pointer() -> Path:
    return home() / LATEST


def _pointed_path() -> Path | None:
    with suppress(OSError, ValueError):
        path = Path(_latest_pointer().read_bytes().decode(errors="surrogateescape"))
        if (path / RUN_FILE).is_file():
            return path
    return None


def _latest_path() -> Path | None:
    return _pointed_path() or next((run.path for run in list_runs()), None)


def _run_paths() -> set[Path]:
    """The runs at home, and the latest if it was saved elsewhere."""
    paths = {file.parent for file in runs_folder().glob(f"[!.]*/{RUN_FILE}")}
    latest = _pointed_path()
    return paths | {latest} if latest else paths
