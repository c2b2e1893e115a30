"""`toktui audit`."""

from functools import partial
from typing import Any

from toktui.cli import options
from toktui.cli.flags import with_flags
from toktui.cli.output import Printer
from toktui.cli.report import Format, check_format, write_report
from toktui.engine.audit import AuditRequest
from toktui.engine.audit.reports import to_csv, to_markdown, to_record
from toktui.engine.recipe.reading import Limits, ReadOptions
from toktui.engine.runs.paths import LATEST
from toktui.engine.workflows import audit as engine


@with_flags(AuditRequest, Limits, ReadOptions, "threads", "max_memory", "offline")
def audit(
    tokenizer: options.TokenizerArgument = LATEST,
    format: Format = None,
    json: options.Json = False,
    **flags: Any,
) -> None:
    """Show how a corpus really uses each token, and where the suspect ones come from.

    It then trains and audits some cures, and ends with the command of the one that helps.
    Limits apply to each source.
    """
    check_format(format, json)
    request = AuditRequest.of(tokenizer, flags | {"no_cure": True} if format == "csv" else flags)
    out = Printer(json)
    found = out.follow(request.resources.job(partial(engine.audit, request)))
    if format:
        write_report({"markdown": to_markdown, "csv": to_csv}[format](found))
    elif json:
        out.result(to_record(found), lambda: None)
    else:
        from toktui.cli.audit_view import print_audit

        print_audit(out.console, found)
