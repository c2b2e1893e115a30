"""`toktui tune`."""

from typing import TYPE_CHECKING, Any

from toktui.cli import options
from toktui.cli.default_source import sources_or_default
from toktui.cli.events import plain
from toktui.cli.flags import with_flags
from toktui.cli.output import Output
from toktui.cli.terminal import paint, say
from toktui.engine.base.display import visible
from toktui.engine.base.units import format_bytes, format_count, format_duration
from toktui.engine.recipe.keywords import command_line, make_recipe, make_resources
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.workflows.tuning.job import TuneJob
from toktui.engine.workflows.tuning.results import SamplePoint, TuneProgress, Tuning

if TYPE_CHECKING:
    from rich.table import Table


@with_flags(Recipe, Resources, without={"ray"})
def tune(sources: options.OptionalSources = None, json: options.Json = False, **flags: Any) -> None:
    """Measure how much text is enough, and what each vocabulary size gains.

    It reads the text once, trains at doubling sample sizes, and scores each on held-out text.
    --sample-mb bounds the sizes that are run; larger ones are forecast.
    """
    output = Output(json)
    recipe = make_recipe(sources_or_default(sources, output), **flags)
    job = TuneJob(recipe, make_resources(**flags))
    tuning = output.follow(
        job, _detail, fields=lambda progress: {"tuning": _curves(progress.tuning)}
    )
    output.result(_result(tuning), lambda: _show(output, tuning))


def _detail(progress: TuneProgress) -> str:
    run = [point for point in progress.tuning.samples if not point.forecast]
    if not run:
        return ""
    return f"{run[-1].bytes_per_token:.3f} bytes a token from {format_bytes(run[-1].text_bytes)}"


def _curves(tuning: Tuning) -> dict[str, Any]:
    samples = [{**plain(point), "forecast": point.forecast} for point in tuning.samples]
    return {"samples": samples, "vocabulary_sizes": tuning.vocabulary_sizes}


def _result(tuning: Tuning) -> dict[str, Any]:
    assert tuning.recommended
    recipe = tuning.recipe_for(tuning.recommended)
    return {
        **_curves(tuning),
        "recommended": {**plain(tuning.recommended), "sample_mb": recipe.sample_mb},
        "reason": tuning.reason,
        "command": command_line(recipe),
        "held_out_bytes": tuning.held_out_bytes,
        "set_aside": tuning.set_aside,
        "memory_limit": tuning.memory_limit,
    }


def _show(output: Output, tuning: Tuning) -> None:
    choice = tuning.recommended
    assert choice
    largest = [point for point in tuning.samples if not point.forecast][-1]
    held_out = format_bytes(tuning.held_out_bytes)
    origin = "set aside from the source" if tuning.set_aside else "of held-out text"
    say(paint("How much text", "bold") + paint(f"  scored on {held_out} {origin}", "dim"))
    output.console.print(_sample_table(tuning))
    limit = format_bytes(tuning.memory_limit)
    say(
        paint(
            f"Shared: its tokens that the {format_bytes(largest.text_bytes)} training has too.",
            "dim",
        )
    )
    say(paint(f"~ Estimated from stage timings and table sizes. RAM limit: {limit}.\n", "dim"))
    say(
        paint("Which vocabulary size", "bold")
        + paint(f"  trained on {format_bytes(largest.text_bytes)}", "dim")
    )
    output.console.print(_vocabulary_table(tuning))
    amount = "all of the text" if choice.whole else format_bytes(choice.text_bytes)
    say(f"\n{paint(f'Recommended: {amount}.', 'green')} {tuning.reason}")
    say(f"  {paint(visible(command_line(tuning.recipe_for(choice))), 'cyan')}")


def _sample_table(tuning: Tuning) -> "Table":
    table = _table("Sample", "Words", "Bytes/token", "Gain", "Shared", "Time", "Peak RAM")
    table.add_column()
    before = None
    for point in tuning.samples:
        score, chosen = point.bytes_per_token, point == tuning.recommended
        table.add_row(
            ("all " if point.whole else "") + format_bytes(point.text_bytes),
            ("~" if point.forecast else "") + format_count(point.words),
            f"{score:.3f}" if score else "",
            _gain(before, score),
            "" if point.overlap is None else f"{point.overlap:.0%}",
            f"~{format_duration(point.seconds)}",
            f"~{format_bytes(point.memory)}",
            "recommended" if chosen else _remark(point),
            style="bold green" if chosen else "dim" if point.forecast else "",
        )
        before = score
    return table


def _vocabulary_table(tuning: Tuning) -> "Table":
    table = _table("Tokens", "Bytes/token", "Gain")
    before = None
    for point in tuning.vocabulary_sizes:
        score = point.bytes_per_token
        table.add_row(f"{point.vocab_size:,}", f"{score:.3f}", _gain(before, score))
        before = score
    return table


def _table(*headings: str) -> "Table":
    from rich.table import Column, Table

    columns = (Column(heading, justify="right", no_wrap=True) for heading in headings)
    return Table(*columns, box=None, pad_edge=False, header_style="dim")


def _gain(before: float | None, score: float | None) -> str:
    return f"{score / before - 1:+.1%}" if before and score else ""


def _remark(point: SamplePoint) -> str:
    remarks = ("forecast" if point.forecast else "", "" if point.fits else "does not fit")
    return ", ".join(filter(None, remarks))
