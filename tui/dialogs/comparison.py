"""Two runs side by side: where their recipes differ, and the tokens that only one has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from toktui.engine.base.shell import as_argument, command_line
from toktui.engine.base.tables import number
from toktui.engine.base.units import format_bytes, format_count
from toktui.engine.runs.comparison import OwnToken, differing_options, own_tokens
from toktui.engine.runs.run import Run
from toktui.tui.dialogs.dialog import Dialog
from toktui.tui.option_text import spell
from toktui.tui.text import line, muted, short_path, token
from toktui.tui.widgets.columns import Cell, Column
from toktui.tui.widgets.readout import Readout
from toktui.tui.widgets.table import Table

_TOKEN_COLUMNS = (Column("Id", 6, True), Column("Token", 10, grow=1), Column("Freq.", 6, True))
_MOST_FACTS = 8


@dataclass(frozen=True)
class Side:
    """One of the two runs, with the tokens that only it has."""

    run: Run
    tokens: Sequence[OwnToken]
    bytes_per_token: float | None
    """The run's compression of the text that the runs are ranked on."""

    @classmethod
    def against(cls, run: Run, other: Run, bytes_per_token: float | None) -> Self:
        """Find the tokens of `run` that `other` lacks. It loads both, so call it on a thread."""
        return cls(run, own_tokens(run.vocabulary, other.vocabulary), bytes_per_token)


class Comparison(Dialog[None]):
    AUTO_FOCUS = "Horizontal Table"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "back_out", show=False),
        Binding("c", "copy_command", show=False),
    ]

    def __init__(self, first: Side, second: Side) -> None:
        super().__init__("Two runs", "←→ table · c copy · esc close")
        self._sides = first, second
        references = (as_argument(side.run.reference) for side in self._sides)
        self._command = command_line(["toktui", "compare", *references])

    def body(self) -> ComposeResult:
        rows = self._facts()
        names = (Column(line(side.run.name).plain, 12, grow=1) for side in self._sides)
        facts: Table[Sequence[str]] = Table(
            [Column("", 16), *names],
            lambda row: [muted(row[0]), *map(line, row[1:])],
            cursor=len(rows) > _MOST_FACTS,
            id="differences",
        )
        facts.styles.height = min(len(rows), _MOST_FACTS) + 1
        facts.show(rows)
        yield facts
        yield Horizontal(*map(token_table, self._sides))
        yield Readout(muted(f"$ {self._command}"))

    def action_copy_command(self) -> None:
        self.app.copy_to_clipboard(self._command)
        self.notify(self._command, title="Copied", markup=False)

    def _facts(self) -> list[Sequence[str]]:
        """The table's rows: the options that differ, then the text read and the score."""
        runs = first, second = self._sides[0].run, self._sides[1].run
        rows: list[Sequence[str]] = [
            ["Data", *(" + ".join(map(short_path, run.recipe.sources)) for run in runs)],
            ["Pruned from", *(run.pruning.base if run.pruning else "none" for run in runs)],
        ]
        for option in differing_options(first, second):
            values = (getattr(run.recipe, option.name) for run in runs)
            texts = (spell(option, value, is_default=value == option.default) for value in values)
            rows.append([option.label, *texts])
        scores = (number(side.bytes_per_token, ".3f").text for side in self._sides)
        return [
            *([row for row in rows if row[1] != row[2]] or [["Recipe", "the same", "the same"]]),
            ["Text read", *(format_bytes(run.text_bytes) for run in runs)],
            ["Bytes/token", *scores],
        ]


def token_table(side: Side) -> Table[OwnToken]:
    def cells(own: OwnToken) -> list[Cell]:
        frequency = side.run.frequency_of(own.id)
        return [muted(str(own.id)), token(own.data), format_count(frequency) if frequency else ""]

    table = Table(_TOKEN_COLUMNS, cells, empty="The other has all of its tokens.")
    table.border_title = line(f"{len(side.tokens):,} only in {side.run.name}")
    table.marks_idle_cursor = False
    table.show(side.tokens)
    return table
