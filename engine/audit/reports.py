"""Writes an audit's result as Markdown, as CSV, or as the values for JSON."""

import re
from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any

from toktui.engine.audit.results import TokenUse
from toktui.engine.audit.tables import Audit
from toktui.engine.base import tables

_TOKEN_FIELDS = ("id", "text", "uses", "documents", "flags", "script", "concentration")
_EXAMPLE_FIELDS = ("source", "document", "place", "copies", "snippet")


def to_record(audit: Audit) -> dict[str, Any]:
    record = {each.name: getattr(audit, each.name) for each in fields(audit)}
    del record["recipe"]
    tokens = [_token(token, token.id in audit.traced) for token in audit.tokens]
    return record | {"wasted_share": audit.wasted_share, "tokens": tokens}


def to_markdown(audit: Audit) -> str:
    """Write the tables, and the `train` command in a code block so that it can be copied."""
    sections = [tables.to_markdown(replace(audit, command=None).tables())]
    if audit.command and not audit.traced:
        fence = "``" + max(re.findall("`+", audit.command), key=len, default="`")
        sections += ["## To remove the worst", f"{fence}sh\n{audit.command}\n{fence}"]
    return "\n\n".join(sections) + "\n"


def to_csv(audit: Audit) -> str:
    """A line for each token, with its first example and its uses in each source."""
    sources = [each.name for each in audit.sources]

    def line(token: TokenUse) -> Iterator[object]:
        values = {name: getattr(token, name) for name in _TOKEN_FIELDS}
        yield from (values | {"flags": " ".join(token.flags)}).values()
        example = token.examples[0] if token.examples else None
        yield from (getattr(example, name, None) for name in _EXAMPLE_FIELDS)
        yield from (token.uses_by_source.get(name, 0) for name in sources)

    headings = [*_TOKEN_FIELDS, *_EXAMPLE_FIELDS, *(f"uses in {name}" for name in sources)]
    return tables.to_csv(headings, map(line, audit.tokens))


def _token(token: TokenUse, is_traced: bool) -> dict[str, Any]:
    names: tuple[str, ...] = (
        *_TOKEN_FIELDS,
        "weighted_uses",
        "uses_by_source",
        "part_of",
        "examples",
    )
    names += ("words",) * is_traced
    return {name: getattr(token, name) for name in names}
