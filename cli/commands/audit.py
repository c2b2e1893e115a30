"""`toktui audit`."""

from typing import Annotated, Any

from toktui.cli import options
from toktui.cli.flags import with_flags
from toktui.cli.options import option
from toktui.cli.output import Output
from toktui.cli.report import Format, check_format, write_report
from toktui.engine.audit import AuditJob
from toktui.engine.audit.reports import to_csv, to_markdown, to_record
from toktui.engine.recipe.options import build
from toktui.engine.recipe.reading import Limits, ReadOptions
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.folders import LATEST

Data = Annotated[
    list[str] | None,
    option("--data", help="The text; repeatable. Default: the run's sources.", metavar="SOURCE"),
]
Tokens = Annotated[
    list[str] | None,
    option("--token", help="Trace a token, by its text or as #ID; repeatable.", metavar="TEXT"),
]


@with_flags(Limits, ReadOptions, "threads", "offline")
def audit(
    tokenizer: options.TokenizerArgument = LATEST,
    data: Data = None,
    token: Tokens = None,
    format: Format = None,
    pattern: options.RankPattern = None,
    json: options.Json = False,
    **flags: Any,
) -> None:
    """Show how a corpus really uses each token, and where the suspect ones come from.

    It ends with the command that trains without the worst. Limits apply to each source.
    """
    check_format(format, json)
    job = AuditJob(
        tokenizer,
        data or (),
        token or (),
        build(Resources, flags),
        reading=build(ReadOptions, flags),
        limits=build(Limits, flags),
        pattern=pattern,
    )
    out = Output(json)
    found = out.follow(job)
    if format:
        write_report({"markdown": to_markdown, "csv": to_csv}[format](found))
    elif json:
        out.result(to_record(found), lambda: None)
    else:
        from toktui.cli.audit_view import print_audit

        print_audit(out.console, found)
