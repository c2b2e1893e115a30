"""`toktui runs`."""

from pathlib import PurePath
from typing import TYPE_CHECKING

from toktui.cli import options
from toktui.cli.output import Output
from toktui.cli.run_summary import run_json
from toktui.cli.terminal import paint, say
from toktui.engine.base.display import visible
from toktui.engine.base.units import format_bytes, format_duration
from toktui.engine.runs.folders import LATEST, find_run_path, list_runs
from toktui.engine.runs.run import RunSummary, runs_folder

if TYPE_CHECKING:
    from toktui.engine.base.errors import ToktuiError


def runs(json: options.Json = False) -> None:
    """List the tokenizers trained so far, newest first."""
    output = Output(json)
    problems: list[ToktuiError] = []
    found = list_runs(problems)
    for problem in problems:
        output.warn(str(problem))
    latest = find_run_path(LATEST)
    rows = [{**run_json(run), "latest": run.path == latest} for run in found]
    output.result({"runs": rows}, lambda: _show(output, found))


def _show(output: Output, found: list[RunSummary]) -> None:
    if not found:
        say("There is no run yet. Make one with `toktui train`.")
        return
    from rich.table import Column, Table

    figures = (Column(name, justify="right", no_wrap=True) for name in ("Tokens", "Text", "Time"))
    columns = (Column("Name", overflow="fold"), Column("Trained", no_wrap=True), *figures)
    table = Table(*columns, Column("Sources", overflow="fold"), box=None, pad_edge=False)
    for run in found:
        table.add_row(
            visible(run.name if run.path.parent == runs_folder() else run.path),
            f"{run.created:%Y-%m-%d %H:%M}",
            f"{run.vocab_size:,}",
            format_bytes(run.text_bytes),
            format_duration(run.total_seconds),
            visible(_sources(run)),
        )
    output.console.print(table)
    say(paint(f"\nNamed runs are in {visible(runs_folder())}", "dim"))


def _sources(run: RunSummary) -> str:
    names = [PurePath(source).name or source for source in run.recipe.sources]
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if names[3:] else "")
