"""`toktui tune`."""

from typing import Any

from toktui.cli import options
from toktui.cli.events import plain
from toktui.cli.flags import with_flags
from toktui.cli.output import Printer
from toktui.cli.recipes import choose_recipe
from toktui.cli.terminal import paint, say
from toktui.engine.base.display import visible
from toktui.engine.base.progress import Progress
from toktui.engine.base.units import format_bytes
from toktui.engine.recipe.keywords import make_resources
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.workflows.tuning.results import Tuning, TuningSoFar
from toktui.engine.workflows.tuning.tune import TuneRequest


@with_flags(Recipe, Resources, without={"ray"})
def tune(
    sources: options.OptionalSources = None,
    recipe_file: options.RecipeFile = None,
    json: options.Json = False,
    **flags: Any,
) -> None:
    """Measure how much text is enough, and what each vocabulary size gains.

    It reads the text once, trains at doubling sample sizes, and scores each on held-out text.
    --sample-mb bounds the sizes that are run; larger ones are forecast.
    """
    output = Printer(json)
    recipe = choose_recipe(sources, recipe_file, flags, output)
    job = TuneRequest(recipe, make_resources(**flags)).job()

    def so_far(progress: Progress) -> Tuning:
        detail = progress.detail(TuningSoFar)
        return detail.tuning if detail else Tuning(recipe=recipe)

    tuning = output.follow(
        job, lambda now: _detail(so_far(now)), fields=lambda now: {"tuning": _curves(so_far(now))}
    )
    output.result(_result(tuning), lambda: _show(output, tuning))


def _detail(tuning: Tuning) -> str:
    run = [point for point in tuning.samples if not point.forecast]
    if not run:
        return ""
    return f"{run[-1].bytes_per_token:.3f} bytes per token from {format_bytes(run[-1].text_bytes)}"


def _curves(tuning: Tuning) -> dict[str, Any]:
    samples = [{**plain(point), "forecast": point.forecast} for point in tuning.samples]
    return {
        "samples": samples,
        "source_names": tuning.source_names,
        "vocabulary_sizes": tuning.vocabulary_sizes,
    }


def _result(tuning: Tuning) -> dict[str, Any]:
    return {
        **_curves(tuning),
        "recommended": tuning.recommended,
        "reason": tuning.reason,
        "command": tuning.command,
        "held_out_bytes": tuning.held_out_bytes,
        "dropped": tuning.dropped,
        "unseen": tuning.unseen,
        "set_aside": tuning.set_aside,
        "memory_limit": tuning.memory_limit,
    }


def _show(output: Printer, tuning: Tuning) -> None:
    from toktui.cli.tables import print_table

    for table in tuning.tables():
        print_table(output.console, table)
    choice = tuning.recommended
    assert choice
    amount = "all of the text" if choice.whole else format_bytes(choice.text_bytes)
    say(f"{paint(f'Recommended: {amount}.', 'green')} {tuning.reason}")
    say(f"  {paint(visible(tuning.command), 'cyan')}")
