"""`toktui eval`."""

from typing import Annotated, Any

import typer

from toktui.cli import options
from toktui.cli.flags import with_flags
from toktui.cli.options import option
from toktui.cli.output import Output
from toktui.cli.report import Format, check_format, write_report
from toktui.engine.evaluation import DEFAULT_BASELINES, Evaluation, EvaluationJob
from toktui.engine.evaluation.reports import to_csv, to_markdown, to_record
from toktui.engine.evaluation.tables import labels
from toktui.engine.recipe.options import build, read_options
from toktui.engine.recipe.reading import Limits, ReadOptions

Tokenizers = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="TOKENIZER",
        help="Runs, paths, gpt2, gpt4, o200k or hf:OWNER/NAME. Default: latest.",
    ),
]
Against = Annotated[
    list[str] | None,
    option(
        "--against", help="A baseline; repeatable. Default: gpt2 and gpt4.", metavar="TOKENIZER"
    ),
]
Files = Annotated[
    list[str] | None,
    option("--file", help="Add a row for a text file, read whole; repeatable.", metavar="FILE"),
]
Data = Annotated[
    list[str] | None,
    option(
        "--data",
        help="Add a row for a corpus: its held-out part, to 20 MB or --sample-mb; repeatable.",
        metavar="SOURCE",
    ),
]


@with_flags("sample_mb", ReadOptions)
def eval(
    tokenizers: Tokenizers = None,
    against: Against = None,
    file: Files = None,
    data: Data = None,
    format: Format = None,
    pattern: options.RankPattern = None,
    offline: options.Offline = False,
    json: options.Json = False,
    **flags: Any,
) -> None:
    """Compare tokenizers by kind of text, by language, and by the health of their vocabularies.

    Rows are five built-in samples, then each run's training and held-out text.
    """
    check_format(format, json)
    job = EvaluationJob(
        tokenizers or (),
        against or DEFAULT_BASELINES,
        file or (),
        data or (),
        offline,
        reading=build(ReadOptions, flags),
        pattern=pattern,
        skip_missing=not against,
        **read_options(Limits, flags),
    )
    out = Output(json)
    evaluation = out.follow(job)
    if format:
        write_report({"markdown": to_markdown, "csv": to_csv}[format](evaluation))
    else:
        out.result(to_record(evaluation), lambda: _show(out, evaluation))


def _show(out: Output, evaluation: Evaluation) -> None:
    from rich.cells import cell_len
    from rich.text import Text

    from toktui.cli.tables import print_table
    from toktui.cli.tokens import token_row

    console = out.console
    for table in evaluation.tables():
        print_table(console, table)
    console.print(Text("Longest tokens", "bold"))
    named = labels(evaluation)
    indent = max(map(cell_len, named.values())) + 4
    for name, label in named.items():
        tokens = token_row(evaluation.health[name].longest, console.width - indent, longest=20)
        margin = " " * (indent - 2 - cell_len(label))
        console.print(Text.assemble("  ", (label, "bold cyan"), margin, tokens), soft_wrap=True)
