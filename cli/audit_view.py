"""Prints an audit: its tables, then each suspect token with excerpts of the text that uses it."""

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from toktui.cli.tables import print_table
from toktui.engine.audit import Audit, Example, TokenUse
from toktui.engine.audit.tables import CAVEAT, describe_use, token_label
from toktui.engine.base.display import visible
from toktui.engine.base.units import plural

_INDENT = 4
_EXAMPLES_OF_THE_WORST = 3
_NARROWEST_SNIPPET = 40


def print_audit(console: Console, audit: Audit) -> None:
    if audit.traced:
        for token in audit.highlights():
            _print_token(console, audit, token, len(token.examples))
            console.print()
            for table in audit.word_and_source_tables(token):
                print_table(console, table)
        return
    for table in audit.overview():
        print_table(console, table)
    if shown := audit.highlights():
        console.print(Text(f"{len(shown):,} of {plural(len(audit.tokens), 'suspect')}", "bold"))
        for rank, token in enumerate(shown):
            _print_token(console, audit, token, examples=1 if rank else _EXAMPLES_OF_THE_WORST)
        console.print(Text(f"  {CAVEAT}\n  --token traces one. --format csv lists all.", "dim"))
    for table in audit.trials():
        console.print()
        print_table(console, table)
    if audit.command:
        console.print(Text("To remove the worst", "bold"))
        console.print(Text(f"  {audit.command}"), soft_wrap=True)


def _print_token(console: Console, audit: Audit, token: TokenUse, examples: int) -> None:
    console.print(Text.assemble("  ", (token_label(token), "bold cyan"), "  ", describe_use(token)))
    for example in token.examples[:examples]:
        place = audit.where(example)
        place += f" ({example.copies:,} copies)" if example.copies > 1 else ""
        place += f", {plural(example.uses, 'use')}" if audit.traced else ""
        room = console.width - _INDENT
        is_beside = room - cell_len(place) - 2 >= _NARROWEST_SNIPPET
        gap = "  " if is_beside else "\n" + " " * _INDENT
        snippet = _snippet(example, room - (cell_len(place) + 2) * is_beside)
        console.print(Text.assemble(" " * _INDENT, (place, "dim"), gap, snippet), soft_wrap=True)


def _snippet(example: Example, width: int) -> Text:
    """Show a token in its text. To keep the token in view, the text before it is cut first."""
    (start, end), text = example.span, example.snippet
    before, token, after = map(visible, (text[:start], text[start:end], text[end:]))
    while before and cell_len(before) > (width - cell_len(token)) // 2:
        before = before[1:]
    snippet = Text.assemble(before, (token, "bold underline"), after)
    snippet.truncate(width, overflow="ellipsis")
    return snippet
