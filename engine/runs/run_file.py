"""Reads and writes `run.json`, which records a run's options, sources and measurements.

A run is the saved result of one training or pruning. Its curves are two long lists: its memory use
over time, and the frequency of each merge.
"""

from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from toktui.engine.base.errors import ToktuiError, explain_os_error
from toktui.engine.base.records import Record, StoredFormat
from toktui.engine.recipe.pruning import PruningRecipe
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs.paths import RUN_FILE
from toktui.engine.runs.run import Run, RunFacts, RunSummary
from toktui.engine.tokenizer.ancestry import with_base_at

_CURVES = b',\n "memory_curve": ['
_FREQUENCIES = b'\n "frequencies": ['


@dataclass(frozen=True, kw_only=True)
class _RunRecord(RunFacts):
    """The content of `run.json`.

    `created` must come first, because the code that reads a corpus recognises a `run.json` by it.
    The curves must come last, so that `load_summary` can skip them.
    """

    recipe: dict[str, Any]
    """The options by name. Each option checks its own value."""
    base_path: str = ""
    """The local path of the original that was extended or pruned. `toktui.json` omits paths."""
    memory_curve: tuple[tuple[float, int], ...]
    frequencies: tuple[int, ...]


def _upgrade(record: Record, version: int) -> Record:
    """Write into an old run's recipe the behaviour that was the default up to version 2.

    In those versions, `--min-frequency` applied to counts as `--mix` scaled them, and every
    extension could make tokens that are all ASCII.
    """
    recipe = record["recipe"]
    is_scaled = bool(recipe.get("mix")) and recipe["min_frequency"] > 1
    earlier = {
        "scaled_frequency": is_scaled,
        "ascii_tokens": True if recipe.get("extend") else None,
    }
    return {**record, "recipe": earlier | recipe}


_FORMAT = StoredFormat(
    record=_RunRecord, version=3, upgrade=_upgrade, remedy="Train the run again."
)


def dump_run(run: Run) -> bytes:
    lineage = run.vocabulary.lineage
    record = _RunRecord(
        **_facts(run),
        recipe=run.recipe.record(),
        base_path=lineage.path if lineage else "",
        memory_curve=run.memory_curve,
        frequencies=run.frequencies,
    )
    return _FORMAT.dumps(record)


def load_run(folder: Path) -> Run:
    """Read the run in a folder. Its tokenizer is read when it is first used."""
    record = _FORMAT.read(folder / RUN_FILE)
    run = _run(record, folder)
    if record.base_path:
        with suppress(ToktuiError):  # a damaged tokenizer is reported when it is used
            run.keep_in_memory(with_base_at(record.base_path, run.vocabulary))
    return run


def parse_run(content: bytes, folder: Path) -> Run:
    """Build a run from the content of its `run.json`, without reading any file."""
    return _run(_FORMAT.loads(content, folder / RUN_FILE), folder)


def load_summary(folder: Path) -> RunSummary:
    """Read a run without its curves, which take fifty times as long to parse as the rest."""
    file = folder / RUN_FILE
    try:
        content = file.read_bytes()
    except OSError as error:
        raise explain_os_error(error, "read", file) from error
    curves, frequencies = content.find(_CURVES), content.rfind(_FREQUENCIES)
    if 0 < curves < frequencies and content.endswith(b"]\n}\n"):
        merges = content.count(b",", frequencies) + (not content.endswith(b"[]\n}\n"))
        run = parse_run(content[:curves] + b', "memory_curve": [], "frequencies": []}', folder)
    # Another program has reformatted the file.
    else:
        run = load_run(folder)
        merges = run.merges
    return RunSummary(**_facts(run), path=run.path, recipe=run.recipe, merges=merges)


def _run(record: _RunRecord, folder: Path) -> Run:
    try:
        recipe = (PruningRecipe if record.pruning else Recipe).from_record(record.recipe)
    except (ValueError, TypeError, KeyError) as error:
        raise ToktuiError(f"{folder / RUN_FILE} is damaged.", _FORMAT.remedy) from error
    return Run(
        **_facts(replace(record, created=record.created.astimezone())),
        path=folder.absolute(),
        recipe=recipe,
        memory_curve=record.memory_curve,
        frequencies=record.frequencies,
    )


def _facts(run: RunFacts) -> dict[str, Any]:
    return {each.name: getattr(run, each.name) for each in fields(RunFacts)}
