"""Describes a run, a saved tokenizer with the record of its training, as a dict for `--json`."""

from typing import Any

from toktui.engine.base.shell import command_line
from toktui.engine.runs.run import RunSummary
from toktui.engine.runs.summary import totals


def run_json(run: RunSummary) -> dict[str, Any]:
    return {
        "name": run.name,
        "path": run.path,
        "created": run.created,
        "vocab_size": run.vocab_size,
        "merges": run.merges,
        **totals(run),
        "held_out": run.held_out,
        "distinct_words": run.distinct_words,
        "seconds": run.total_seconds,
        "seconds_by_phase": run.seconds,
        "peak_memory": run.peak_memory,
        "memory_limit": run.memory_limit,
        "threads": run.threads,
        "sources": run.sources,
        "balance": run.balance.record() if run.balance else None,
        "recipe": run.recipe.record(),
        "command": command_line(run.command_words()),
        "warnings": run.warnings,
        **(run.pruning.record() if run.pruning else {}),
    }
