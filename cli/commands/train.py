"""`toktui train`."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from toktui.cli import options
from toktui.cli.flags import with_flags
from toktui.cli.options import option
from toktui.cli.output import Printer
from toktui.cli.recipes import choose_recipe
from toktui.cli.run_summary import run_json
from toktui.cli.terminal import is_terminal, say
from toktui.engine.base import shell
from toktui.engine.base.context import Context
from toktui.engine.base.display import visible
from toktui.engine.base.progress import Progress
from toktui.engine.base.units import format_bytes, format_count, format_duration, plural
from toktui.engine.counting.counter import CountDetail
from toktui.engine.recipe.keywords import make_resources
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.folders import list_runs
from toktui.engine.runs.run import Run
from toktui.engine.runs.summary import run_facts
from toktui.engine.tokenizer.chat import NANOCHAT_SPECIALS
from toktui.engine.training.progress import MergeDetail
from toktui.engine.workflows.train import Trained, TrainRequest

_SHOWN_TOKEN_BYTES = 32
_MOST_RIVALS = 3


@with_flags(Recipe, Resources)
def train(
    sources: options.OptionalSources = None,
    recipe_file: options.RecipeFile = None,
    headless: Annotated[bool, option("--headless", help="Train here, not in the app.")] = False,
    name: options.RunName = None,
    out: options.RunFolder = None,
    export: Annotated[
        list[str] | None,
        option(
            "--export",
            help="Also export it, by default into the run's folder. Repeatable.",
            metavar="FORMAT[=PATH]",
        ),
    ] = None,
    encode: Annotated[
        Path | None,
        option("--encode", help="Also encode the sources, to .npy, .bin or .ds.", metavar="FILE"),
    ] = None,
    force: options.Force = False,
    json: options.Json = False,
    **flags: Any,
) -> None:
    """Train a tokenizer, and save it as a run."""
    output = Printer(json)
    recipe = choose_recipe(sources, recipe_file, flags, output)
    resources = make_resources(**flags)
    request = TrainRequest(
        recipe, resources, name=name, out=out, force=force, exports=export or (), encode=encode
    )
    if headless or json or not _can_open_app(recipe.sources):
        job = request.job()
        context = job.context
        trained = output.follow(job, partial(_detail, context), fields=partial(_fields, context))
    else:
        request.check()  # a mistake is easier to read here than in the app
        from toktui.tui import launch

        job = launch(request) or request.job()
        output.notices(job.notices)
        if job.state == "waiting":
            job.cancel()
        trained = job.result()
    output.result(_result(trained), lambda: _show(output, trained))


def _can_open_app(sources: tuple[str, ...]) -> bool:
    return "-" not in sources and is_terminal(sys.stdin) and is_terminal(sys.stdout)


def _detail(context: Context, progress: Progress) -> str:
    ram = f"RAM {format_bytes(context.memory.current)}"
    counted, merged = progress.detail(CountDetail), progress.detail(MergeDetail)
    if progress.phase in ("merging", "saving") and merged and merged.latest:
        count = "" if progress.phase == "merging" else f"{plural(merged.merges_done, 'merge')}, "
        last = merged.latest[-1]
        token = visible(last.token[:_SHOWN_TOKEN_BYTES], whitespace=True)
        return f"{count}last merge {token} (frequency {last.frequency:,}), {ram}"
    if progress.phase in ("counting", "indexing") and counted and counted.documents:
        words = format_count(counted.distinct_words)
        return f"{plural(counted.documents, 'document')}, {words} distinct words, {ram}"
    return ""


def _fields(context: Context, progress: Progress) -> dict[str, Any]:
    """The fields that training adds to a `--json` progress event. They are there in every phase."""
    memory, merged = context.memory, progress.detail(MergeDetail) or MergeDetail()
    last_merge = None
    for last in merged.latest[-1:]:
        halves = {"left": last.left[:_SHOWN_TOKEN_BYTES], "right": last.right[:_SHOWN_TOKEN_BYTES]}
        last_merge = {"id": last.id, **halves, "frequency": last.frequency}
    return {
        **vars(progress.detail(CountDetail) or CountDetail()),
        "merges_done": merged.merges_done,
        "merges_total": merged.merges_total,
        "memory": memory.current,
        "peak_memory": memory.peak,
        "memory_limit": memory.limit,
        "last_merge": last_merge,
    }


def _result(trained: Trained) -> dict[str, Any]:
    result: dict[str, Any] = {**run_json(trained.run), "exports": [], "encoded": trained.encoded}
    if trained.exports:
        from toktui.cli.commands.export import exported_json

        result["exports"] = [exported_json(exported) for exported in trained.exports]
    return result


def _show(output: Printer, trained: Trained) -> None:
    run = trained.run
    headline = (
        f"Trained {run.name}: {run.vocab_size:,} tokens in {format_duration(run.total_seconds)}"
    )
    output.summary(headline, run_facts(run))
    for exported in trained.exports:
        from toktui.cli.commands.export import show_exported

        say()
        show_exported(exported)
    if trained.encoded:
        from toktui.cli.commands.encode import show_encoded

        say()
        show_encoded(output, trained.encoded)
    output.next_steps(_next_steps(trained))


def _comparison(run: Run) -> str | None:
    """The `toktui compare` command for this run and the latest others, or None if there are none.

    Runs with the same held-out text are preferred, since none of them has trained on that text.
    """
    others = [each for each in list_runs() if each.path.resolve() != run.path.resolve()]
    if not others:
        return None
    holds_out = run.held_out and (run.held_out.share or run.held_out.files)
    alike = [each for each in others if holds_out and each.held_out == run.held_out]
    names = [shell.as_argument(each.reference) for each in (run, *(alike or others)[:_MOST_RIVALS])]
    return shell.command_line(
        ["toktui", "compare", *names, *([] if alike else ["--data", "SOURCE"])]
    )


def _next_steps(trained: Trained) -> Iterator[tuple[str, str]]:
    from toktui.engine.formats import hf
    from toktui.engine.formats.base import needs_bytes

    run = shell.quote(trained.run.reference)
    if comparison := _comparison(trained.run):
        yield "Compare it:", comparison
    yield "Measure it:", f"toktui eval {run}"
    vocabulary = trained.vocabulary
    exported = {each.format for each in trained.exports}
    if not exported and vocabulary.lineage and vocabulary.lineage.parameters_per_id:
        yield "Export the model:", f"toktui export {run} --format model --out DIR"
    elif not exported:
        fits_hf = not hf.FORMAT.obstacle(vocabulary)
        yield "Export it:", f"toktui export {run} --format {'hf' if fits_hf else 'FORMAT'}"
    has_specials = vocabulary.specials.keys() >= set(NANOCHAT_SPECIALS)
    if "nanochat" not in exported and has_specials and not needs_bytes(vocabulary):
        yield "Use it in nanochat:", f"toktui export {run} --format nanochat"
