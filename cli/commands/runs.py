"""`toktui runs`."""

from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from toktui.cli import options
from toktui.cli.output import Printer
from toktui.cli.run_summary import run_json
from toktui.cli.terminal import paint, say
from toktui.engine.base.display import visible
from toktui.engine.base.units import format_bytes, format_duration
from toktui.engine.runs.folders import list_runs
from toktui.engine.runs.paths import LATEST, find_run_path, runs_folder
from toktui.engine.runs.run import RunSummary

if TYPE_CHECKING:
    from toktui.engine.base.errors import ToktuiError


def runs(json: options.Json = False) -> None:
    """List the tokenizers trained so far, newest first."""
    output = Printer(json)
    problems: list[ToktuiError] = []
    found = list_runs(problems)
    for problem in problems:
        output.warn(str(problem))
    output.result(_as_json(found) if json else {}, lambda: _show(found))


def _as_json(found: list[RunSummary]) -> dict[str, Any]:
    latest = find_run_path(LATEST)
    return {"runs": [{**run_json(run), "latest": run.path == latest} for run in found]}


def _show(found: list[RunSummary]) -> None:
    """Print the runs. They are aligned here, since Rich takes most of a second for 500 rows."""
    if not found:
        say("There is no run yet. Make one with `toktui train`.")
        return
    from rich.cells import cell_len

    home = runs_folder()
    rows = [("Name", "Trained", "Tokens", "Text", "Time", "Sources")]
    rows += [
        (
            visible(run.name if run.path.parent == home else run.path),
            f"{run.created:%Y-%m-%d %H:%M}",
            f"{run.vocab_size:,}",
            format_bytes(run.text_bytes),
            format_duration(run.total_seconds),
            visible(_sources(run)),
        )
        for run in found
    ]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for number, (name, trained, *figures, sources) in enumerate(rows):
        padded = name + " " * (widths[0] - cell_len(name))
        aligned = map(str.rjust, figures, widths[2:])
        line = "  ".join([padded, trained.ljust(widths[1]), *aligned, sources])
        say(line if number else paint(line, "bold"))
    say(paint(f"\nNamed runs are in {visible(home)}", "dim"))


def _sources(run: RunSummary) -> str:
    names = [PurePath(source).name or source for source in run.recipe.sources]
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if names[3:] else "")
