"""`run.json`. Version 2 is version 1 with a pruning, or with recipe options that it lacks."""

from contextlib import suppress
from dataclasses import astuple, fields
from datetime import datetime
from pathlib import Path
from typing import Any

from toktui.engine.base.errors import ToktuiError, explain_os_error
from toktui.engine.base.records import Record, RecordFormat
from toktui.engine.recipe.options import changed_options
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs.held_out import HeldOut
from toktui.engine.runs.pruning_report import PruningReport
from toktui.engine.runs.run import RUN_FILE, Run, RunSummary, SourceReport
from toktui.engine.tokenizer.ancestry import with_base_at

_FORMAT = RecordFormat(newest=2, remedy="Train the run again.")
_CURVES = b',\n "memory_curve": ['
_FREQUENCIES = b'\n "frequencies": ['
_FIRST_OPTIONS = {
    "sources", "preset", "vocab_size", "pattern", "alphabet", "special", "no_specials", "max_chars",
    "doc_cap", "sample_mb", "max_docs", "min_frequency", "max_token_bytes", "input_format",
    "text_column", "text_separator", "on_error", "validation", "mix", "extend", "superword_from",
}  # fmt: skip


def dump_run(run: Run) -> bytes:
    """The curves come last, so that `load_summary` can stop before them."""
    record = {each.name: getattr(run, each.name) for each in fields(run)}
    del record["path"], record["merges"]
    used = set(changed_options(run.recipe))
    if run.recipe.mix and run.recipe.min_frequency > 1:
        used.add("scaled_frequency")  # `Recipe.from_record` takes its absence for an older run
    recipe = {
        name: value
        for name, value in run.recipe.record().items()
        if name in _FIRST_OPTIONS or name in used
    }
    if (lineage := run.vocabulary.lineage) and lineage.path:  # which `toktui.json` does not hold
        # Readers of a corpus know a run's file by its first key, so "created" stays first.
        record = {"created": None, "base_path": lineage.path, **record}
    record["created"] = run.created.isoformat()
    record["recipe"] = recipe
    record["held_out"] = run.held_out and vars(run.held_out)
    record["sources"] = [vars(source) for source in run.sources]
    has_lists = any(isinstance(recipe[name], list) for name in ("text_column", "validation"))
    if run.pruning:
        record["pruning"] = run.pruning.record()
    else:
        del record["pruning"]
    if not run.remedies:
        del record["remedies"]
    is_first = not (has_lists or run.pruning or recipe.keys() - _FIRST_OPTIONS)
    return _FORMAT.dumps(record, 1 if is_first else 2)


def load_run(folder: Path) -> Run:
    """Read the run in a folder. Its tokenizer is read when it is first used."""
    with _FORMAT.reading(folder / RUN_FILE) as record:
        run = _run(folder, record)
    if base_path := record.get("base_path"):
        with suppress(ToktuiError):  # a damaged tokenizer is reported when it is used
            run.keep_in_memory(with_base_at(str(base_path), run.vocabulary))
    return run


def parse_run(content: bytes, folder: Path) -> Run:
    """The run of a pickled tokenizer, from the content of its `run.json`. No file is read."""
    with _FORMAT.parsing(content, folder / RUN_FILE) as record:
        return _run(folder, record)


def _run(folder: Path, record: Record) -> Run:
    curve = tuple((at, used) for at, used in record["memory_curve"])
    _require_numbers(record["frequencies"], *curve)
    frequencies = tuple(record["frequencies"])
    return Run(**_summary_fields(folder, record), memory_curve=curve, frequencies=frequencies)


def load_summary(folder: Path) -> RunSummary:
    """Parsing a run's frequencies takes fifty times as long as the rest, so they are counted."""
    file = folder / RUN_FILE
    try:
        content = file.read_bytes()
    except OSError as error:
        raise explain_os_error(error, "read", file) from error
    curves, frequencies = content.find(_CURVES), content.rfind(_FREQUENCIES)
    if not (0 < curves < frequencies and content.endswith(b"]\n}\n")):  # another tool laid it out
        run = load_run(folder)
        return RunSummary(**{each.name: getattr(run, each.name) for each in fields(RunSummary)})
    merges = content.count(b",", frequencies) + (not content.endswith(b"[]\n}\n"))
    with _FORMAT.parsing(content[:curves] + b"}", file) as record:
        return RunSummary(**_summary_fields(folder, record), merges=merges)


def _summary_fields(folder: Path, record: Record) -> dict[str, Any]:
    """A field that was added after the file was written keeps its default."""
    names = {each.name for each in fields(RunSummary)} - {"merges"}
    sources = tuple(SourceReport(**source) for source in record["sources"])
    sizes = ("vocab_size", "first_merge_id", "distinct_words", "peak_memory", "memory_limit")
    _require_numbers(
        [record[name] for name in sizes],
        record["seconds"].values(),
        *(astuple(source)[1:] for source in sources),
    )
    return {name: record[name] for name in names & record.keys()} | {
        "path": folder.absolute(),
        "created": datetime.fromisoformat(record["created"]).astimezone(),
        "recipe": Recipe.from_record(record["recipe"]),
        "sources": sources,
        "pruning": PruningReport.from_record(record["pruning"]) if "pruning" in record else None,
        "held_out": HeldOut.from_record(record["held_out"]) if record.get("held_out") else None,
        "warnings": tuple(record["warnings"]),
        "remedies": {text: dict(each) for text, each in record.get("remedies", {}).items()},
    }


def _require_numbers(*groups: Any) -> None:
    """Raise TypeError for what front ends could not add up or draw."""
    for numbers in groups:
        sum(numbers)
