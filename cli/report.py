"""`--format`, for the commands whose result can go into a report."""

import sys
from typing import Annotated, Literal

from toktui.cli.options import option
from toktui.engine.base.errors import UsageError

Format = Annotated[
    Literal["markdown", "csv"] | None,
    option("--format", help="Write markdown or csv, for a report.", metavar="FORMAT"),
]


def check_format(format: Format, json: bool) -> None:
    if json and format:
        raise UsageError("--json and --format both choose the output.", "Give only one.")


def write_report(report: str) -> None:
    """Write the report to standard output in UTF-8, whatever the terminal's encoding."""
    sys.stdout.buffer.write(report.encode())
    sys.stdout.buffer.flush()
