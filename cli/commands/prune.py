"""`toktui prune`."""

from typing import Any

from toktui.cli import options
from toktui.cli.flags import with_flags
from toktui.cli.output import Printer
from toktui.cli.run_summary import run_json
from toktui.engine.base import shell
from toktui.engine.base.units import format_duration
from toktui.engine.recipe.keywords import make_resources
from toktui.engine.recipe.pruning import PruningRecipe, make_pruning_recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.loaded import LoadOptions
from toktui.engine.runs.summary import run_facts
from toktui.engine.workflows.prune import Pruned, PruneRequest


@with_flags(PruningRecipe, LoadOptions, Resources)
def prune(
    tokenizer: options.TokenizerArgument,
    sources: options.SourcesArgument,
    name: options.RunName = None,
    out: options.RunFolder = None,
    force: options.Force = False,
    json: options.Json = False,
    **flags: Any,
) -> None:
    """Keep the ids of a tokenizer that your text needs most, and save them as a run.

      toktui prune gpt4 code/ -v 32000

    Bytes, specials and added tokens stay, so any text that could be encoded still can.
    """
    recipe = make_pruning_recipe(sources, **flags)
    resources = make_resources(**flags)
    request = PruneRequest(tokenizer, recipe, resources, name=name, out=out, force=force)
    output = Printer(json)
    pruned = output.follow(request.job())
    output.result(run_json(pruned.run), lambda: _show(output, pruned))


def _show(output: Printer, pruned: Pruned) -> None:
    run, took = pruned.run, format_duration(pruned.run.total_seconds)
    output.summary(f"Pruned to {run.name}: {run.vocab_size:,} tokens in {took}", run_facts(run))
    steps = {"Compare it:": ["eval", run.reference, "--against", pruned.base]}
    if pruned.parameters_saved is None:
        steps["Export it:"] = ["export", run.reference, "--format", "FORMAT"]
    else:
        steps["Export the model:"] = ["export", run.reference, "--format", "model", "--out", "DIR"]
    output.next_steps((why, shell.command_line(["toktui", *words])) for why, words in steps.items())
