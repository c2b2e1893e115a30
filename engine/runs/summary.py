"""Describes a finished training or pruning as rows of a label and a text, for the CLI and app."""

from collections.abc import Iterator
from typing import Any

from toktui.engine.base.units import format_bytes, format_duration, plural
from toktui.engine.runs.run import Run, RunSummary, SourceReport

_TOTALS = (
    "files",
    "documents",
    "chars",
    "text_bytes",
    "cropped_documents",
    "cropped_chars",
    "skipped_files",
    "skipped_documents",
    "repaired",
    "forbidden_words",
    "forbidden_bytes",
)


def run_facts(run: Run) -> Iterator[tuple[str, str]]:
    total = SourceReport(name="", **totals(run))
    read = f"{plural(total.documents, 'document')}, {plural(total.chars, 'character')}"
    ending = ", up to the limit" if any(source.limited for source in run.sources) else ""
    yield "Read", f"{read} ({format_bytes(total.text_bytes)}){ending}"
    for index, source in enumerate(run.sources if run.recipe.is_mixture else ()):
        scale = f"{source.scale:,.0f}" if source.scale >= 100 else f"{source.scale:.3g}"
        scaled = f"{format_bytes(source.text_bytes)} × {scale}"
        yield "" if index else "Mixture", f"{source.share:.1%} {source.name} ({scaled})"
    yield from run.balance.facts() if run.balance else ()
    yield "Held out", run.held_out.describe() if run.held_out else "not recorded"
    yield "Cropped", _cropped(total)
    yield "Skipped", _skipped(total)
    yield "Repaired", plural(total.repaired, "invalid sequence") if total.repaired else ""
    yield "Word cap", describe_word_cap(run.training_recipe.word_cap if run.training_recipe else 0)
    yield (
        "Forbidden",
        _forbidden(total) if run.training_recipe and run.training_recipe.forbid else "",
    )
    yield from run.pruning.facts(other_sizes=True) if run.pruning else [("Merges", _merges(run))]
    phases = [
        (phase, spent)
        for phase, spent in run.seconds.items()
        if phase != "starting" or spent >= 0.1
    ]
    yield "Time", ", ".join(f"{phase} {format_duration(spent)}" for phase, spent in phases)
    yield "Peak RAM", f"{format_bytes(run.peak_memory)} of {format_bytes(run.memory_limit)} allowed"
    yield "Saved in", str(run.path)


def describe_word_cap(word_cap: int) -> str:
    if not word_cap:
        return ""
    times = "once" if word_cap == 1 else f"at most {word_cap:,} times"
    return f"a word counts {times} in a document, or in 64 KiB of a long one"


def totals(run: RunSummary) -> dict[str, Any]:
    """What was read from all the sources together, by the fields of `SourceReport`."""
    return {name: sum(getattr(source, name) for source in run.sources) for name in _TOTALS}


def _cropped(total: SourceReport) -> str:
    if not total.cropped_documents:
        return "nothing"
    characters = plural(total.cropped_chars, "character")
    return f"{characters} from {plural(total.cropped_documents, 'document')}"


def _skipped(total: SourceReport) -> str:
    counts = ((total.skipped_documents, "document"), (total.skipped_files, "file"))
    return ", ".join(plural(count, noun) for count, noun in counts if count) or "nothing"


def _forbidden(total: SourceReport) -> str:
    size = f"{format_bytes(total.forbidden_bytes)}, {total.forbidden_bytes / total.text_bytes:.3%}"
    return f"{plural(total.forbidden_words, 'word')} left out ({size} of the text)"


def _merges(run: Run) -> str:
    merges = f"{len(run.frequencies):,} from {plural(run.distinct_words, 'distinct word')}"
    if run.training_recipe and run.training_recipe.extend:
        merges += f", after {run.first_merge_id:,} kept ids"
    if run.frequencies:
        merges += f"; the last occurs {plural(run.frequencies[-1], 'time')}"
    return merges
