"""`toktui compare`."""

from functools import partial
from typing import Annotated, Any

import typer

from toktui.cli import options
from toktui.cli.flags import with_flags
from toktui.cli.output import Printer
from toktui.cli.report import Format, check_format, write_report
from toktui.engine import comparing
from toktui.engine.comparing import CompareRequest, Leaderboard
from toktui.engine.comparing.reports import to_csv, to_markdown, to_record
from toktui.engine.comparing.request import RECENT_RUNS
from toktui.engine.recipe.reading import ReadOptions

Tokenizers = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="TOKENIZER",
        help="Runs, paths, gpt2, gpt4, o200k or hf:OWNER/NAME. "
        f"Default: the {RECENT_RUNS} latest runs.",
    ),
]
Details = Annotated[
    bool, options.option("--details", help="Also show each text, each language and the findings.")
]


@with_flags(CompareRequest, ReadOptions, "threads", "max_memory", "offline")
def compare(
    tokenizers: Tokenizers = None,
    details: Details = False,
    format: Format = None,
    json: options.Json = False,
    **flags: Any,
) -> None:
    """Rank tokenizers on the same text, and say why the best is best.

    Text that any of them was trained on is left out for all of them.
    """
    check_format(format, json)
    request = CompareRequest.of(tokenizers or (), flags)
    out = Printer(json)
    board = out.follow(request.resources.job(partial(comparing.compare, request)))
    if format:
        write_report({"markdown": to_markdown, "csv": to_csv}[format](board))
    else:
        out.result(to_record(board), lambda: _show(out, board, details))


def _show(out: Printer, board: Leaderboard, details: bool) -> None:
    from toktui.cli.leaderboard_view import print_details, print_summary

    if details:  # first, so that the answer stays on the screen
        print_details(out.console, board)
    print_summary(out.console, board, has_details=details)
