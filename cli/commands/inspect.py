"""`toktui inspect`."""

from typing import Annotated, Any

from toktui.cli import options
from toktui.cli.flags import with_flags
from toktui.cli.options import option
from toktui.cli.output import Printer
from toktui.engine.base.context import Context
from toktui.engine.base.display import visible
from toktui.engine.base.shell import command_line
from toktui.engine.base.units import format_bytes, format_duration, plural
from toktui.engine.runs.loaded import Loaded, LoadOptions
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.runs.paths import LATEST
from toktui.engine.tokenizer.description import describe_stages
from toktui.engine.tokenizer.inspection import Inspector, TextToken, tokenize

_MOST_SPECIALS = 24


@with_flags(LoadOptions, "offline")
def inspect(
    tokenizer: options.TokenizerArgument = LATEST,
    text: Annotated[
        str | None, option("--text", help="Show this text's tokens and their ids.", metavar="TEXT")
    ] = None,
    json: options.Json = False,
    **flags: Any,
) -> None:
    """Show a tokenizer's recipe, specials and notable tokens, or how it cuts a text."""
    out = Printer(json)
    context = Context(offline=bool(flags["offline"]))
    loaded = load_tokenizer(tokenizer, context, pattern=flags["pattern"])
    out.notices(loaded.notices)
    if text is None:
        run = loaded.run
        frequencies = dict(enumerate(run.frequencies, run.first_merge_id)) if run else None
        inspector = Inspector(loaded.vocabulary, frequencies)
        out.result(_overview(loaded, inspector), lambda: _show_overview(out, loaded, inspector))
        return
    pieces = tokenize(loaded.vocabulary, text)
    if unknown := b"".join(piece.data for piece in pieces if piece.id is None).decode():
        out.warn(f"{loaded.label} cannot encode {plural(len(unknown), 'character')} of the text.")
    record = {
        "tokenizer": tokenizer,
        "ids": [piece.id for piece in pieces],
        "tokens": [piece.data for piece in pieces],
        "bytes": sum(len(piece.data) for piece in pieces),
    }
    out.result(record, lambda: _show_pieces(out, pieces))


def _overview(loaded: Loaded, inspector: Inspector) -> dict[str, Any]:
    vocabulary = loaded.vocabulary
    return {
        "tokenizer": loaded.label,
        "vocab_size": vocabulary.size,
        "merges": len(inspector.learned_ids),
        "alphabet": vocabulary.model.alphabet,
        "matching": vocabulary.model.matching,
        "pattern": vocabulary.pattern,
        "pattern_name": vocabulary.pattern_name,
        "steps": vocabulary.stages.steps and [step._asdict() for step in vocabulary.stages.steps],
        "model": vocabulary.model.name,
        "normalize": vocabulary.stages.normalization,
        "specials": vocabulary.specials,
        "added_tokens": {token.text: token.id for token in vocabulary.stages.always_matched},
        "roles": dict(vocabulary.roles),
        "chat_template": vocabulary.chat_template,
        "path": loaded.path,
        "recipe": loaded.run.recipe if loaded.run else None,
        "notable": {
            group.title: [
                {"id": t.id, "text": t.data, "frequency": t.frequency} for t in group.tokens
            ]
            for group in inspector.notable()
        },
    }


def _facts(loaded: Loaded, inspector: Inspector) -> list[tuple[str, str]]:
    vocabulary, run = loaded.vocabulary, loaded.run
    learned = len(inspector.learned_ids)
    letters = "byte" if vocabulary.model.alphabet == "bytes" else "character"
    stand_ins = sum(rank is not None for rank in vocabulary.model.fallback.byte_ids)
    parts = [
        plural(len(vocabulary.ranks) - learned, letters),
        plural(learned, vocabulary.model.learned_noun),
        plural(len(vocabulary.specials), "special"),
    ]
    others = {
        "fallback byte": stand_ins,
        "added token": len(vocabulary.stages.always_matched),
        "unused id": vocabulary.size - len(inspector.ids),
    }
    parts += [plural(count, name) for name, count in others.items() if count]
    facts = [("Tokens", ", ".join(parts)), *describe_stages(vocabulary)]
    if run:
        text = f"{format_bytes(run.text_bytes)} in {plural(run.documents, 'document')}"
        when = f"{run.created:%Y-%m-%d %H:%M}, in {format_duration(run.total_seconds)}"
        facts += [
            ("Text", f"{text}, {plural(run.distinct_words, 'distinct word')}"),
            ("Pruned" if run.pruning else "Trained", when),
            *(run.pruning.facts() if run.pruning else ()),
            ("Recipe", command_line(run.command_words())),
        ]
    return [*facts, ("Path", str(loaded.path or ""))]


def _show_overview(out: Printer, loaded: Loaded, inspector: Inspector) -> None:
    from rich.columns import Columns
    from rich.padding import Padding
    from rich.text import Text

    from toktui.cli.tokens import token_row

    console = out.console
    headline = f"{loaded.label}: a vocabulary of {loaded.vocabulary.size:,}"
    out.summary(headline, _facts(loaded, inspector))
    if specials := inspector.specials():
        digits = len(str(specials[-1].id))
        cells = [
            Text.assemble((f"{token.id:>{digits}} ", "dim"), visible(token.data, whitespace=True))
            for token in specials[:_MOST_SPECIALS]
        ]
        if hidden := len(specials) - len(cells):
            cells.append(Text(f"and {hidden:,} more (see --json)", "dim"))
        console.print(Text("\nSpecial tokens", "bold"))
        console.print(Padding(Columns(cells, padding=(0, 2)), (0, 0, 0, 2), expand=False))
    if groups := inspector.notable(count=16):
        console.print(Text("\nNotable tokens", "bold"))
        indent = max(len(group.title) for group in groups) + 4
        for group in groups:
            tokens = token_row(group.tokens, console.width - indent)
            console.print(
                Text.assemble((f"  {group.title}".ljust(indent), "dim"), tokens), soft_wrap=True
            )


def _show_pieces(out: Printer, pieces: tuple[TextToken, ...]) -> None:
    from toktui.cli.tokens import print_pieces

    print_pieces(out.console, pieces)
    known = [piece for piece in pieces if piece.id is not None]
    size = sum(len(piece.data) for piece in known)
    totals = f"{plural(len(known), 'token')}, {plural(size, 'byte')}"
    out.console.print(f"\n{totals}, {size / len(known):.2f} bytes per token" if known else totals)
