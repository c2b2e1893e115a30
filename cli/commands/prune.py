"""`toktui prune`."""

from pathlib import Path
from typing import Annotated, Any

from toktui.cli import options
from toktui.cli.flags import with_flags
from toktui.cli.options import count_option, option
from toktui.cli.output import Output
from toktui.cli.run_summary import run_json
from toktui.cli.terminal import paint, say
from toktui.engine.base import shell
from toktui.engine.base.display import visible
from toktui.engine.base.units import format_duration
from toktui.engine.recipe.keywords import make_resources
from toktui.engine.recipe.pruning import TEXT_OPTIONS, make_pruning_recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.loaded import LoadOptions
from toktui.engine.runs.summary import run_facts
from toktui.engine.workflows.prune import Pruned, PruneRequest


@with_flags(LoadOptions, *TEXT_OPTIONS, Resources)
def prune(
    tokenizer: options.TokenizerArgument,
    sources: options.SourcesArgument,
    vocab_size: Annotated[
        int, count_option("--vocab-size", "-v", help="How many ids to keep, specials included.")
    ],
    name: Annotated[str | None, option("--name", help="The run's name.", metavar="NAME")] = None,
    out: Annotated[
        Path | None, option("--out", "-o", help="Save the run in this folder.", metavar="DIR")
    ] = None,
    force: options.Force = False,
    json: options.Json = False,
    **flags: Any,
) -> None:
    """Keep the ids of a tokenizer that your text needs most, and save them as a run.

      toktui prune gpt4 code/ -v 32000

    Bytes, specials and added tokens stay, so any text that could be encoded still can.
    """
    recipe = make_pruning_recipe(sources, vocab_size=vocab_size, **flags)
    resources = make_resources(**flags)
    request = PruneRequest(tokenizer, recipe, resources, name=name, out=out, force=force)
    output = Output(json)
    pruned = output.follow(request.job())
    output.result(run_json(pruned.run), lambda: _show(output, pruned))


def _show(output: Output, pruned: Pruned) -> None:
    run, took = pruned.run, format_duration(pruned.run.total_seconds)
    output.summary(f"Pruned to {run.name}: {run.vocab_size:,} tokens in {took}", run_facts(run))
    say()
    steps = {"Compare it:": ["eval", run.reference, "--against", pruned.base]}
    if pruned.parameters_saved is None:
        steps["Export it:"] = ["export", run.reference, "--format", "FORMAT"]
    else:
        steps["Export the model:"] = ["export", run.reference, "--format", "model", "--out", "DIR"]
    for purpose, words in steps.items():
        command = visible(shell.command_line(["toktui", *words]))
        say(f"{paint(purpose.ljust(19), 'dim')} {paint(command, 'cyan')}")
