"""`toktui eval`."""

from functools import partial
from typing import Annotated, Any

import typer

from toktui.cli import options
from toktui.cli.flags import with_flags
from toktui.cli.output import Printer
from toktui.cli.report import Format, check_format, write_report
from toktui.engine.evaluation import EvaluateRequest, Evaluation, evaluate
from toktui.engine.evaluation.reports import to_csv, to_markdown, to_record
from toktui.engine.recipe.keywords import make_resources
from toktui.engine.recipe.reading import ReadOptions

Tokenizers = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="TOKENIZER",
        help="Runs, paths, gpt2, gpt4, o200k or hf:OWNER/NAME. Default: latest.",
    ),
]


@with_flags(EvaluateRequest, ReadOptions, "max_memory", "offline")
def eval(
    tokenizers: Tokenizers = None, format: Format = None, json: options.Json = False, **flags: Any
) -> None:
    """Measure a tokenizer by kind of text, by language, and by the health of its vocabulary.

    Rows are five built-in samples, then each run's training and held-out text.
    """
    check_format(format, json)
    request = EvaluateRequest.of(tokenizers or (), flags)
    out = Printer(json)
    evaluation = out.follow(make_resources(**flags).job(partial(evaluate, request)))
    if format:
        write_report({"markdown": to_markdown, "csv": to_csv}[format](evaluation))
    else:
        out.result(to_record(evaluation), lambda: _show(out, evaluation))


def _show(out: Printer, evaluation: Evaluation) -> None:
    from rich.cells import cell_len
    from rich.text import Text

    from toktui.cli.tables import print_table
    from toktui.cli.tokens import token_row

    console = out.console
    headlines = [Text(each, "bold") for each in evaluation.headlines()]
    if evaluation.subjects[1:]:
        headlines.append(Text("`toktui compare` ranks several tokenizers on one screen.", "dim"))
    console.print(*headlines, "", sep="\n")
    for table in evaluation.tables():
        print_table(console, table)
    console.print(Text("Longest tokens", "bold"))
    named = evaluation.labels
    indent = max(map(cell_len, named.values())) + 4
    for name, label in named.items():
        tokens = token_row(evaluation.health[name].longest, console.width - indent, longest=20)
        margin = " " * (indent - 2 - cell_len(label))
        console.print(Text.assemble("  ", (label, "bold cyan"), margin, tokens), soft_wrap=True)
    if console.is_terminal:  # the tables have pushed the first lines off the screen
        console.print("", *headlines, sep="\n")
