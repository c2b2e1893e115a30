"""The runs as a leaderboard: a row for each, with its scores on the text that all of them share."""

import math
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from toktui.engine.base.tables import NO_VALUE, number
from toktui.engine.comparing import Entry, Leaderboard, recipes
from toktui.engine.comparing.leaderboard import behind_cell, rate_cell, runtimes
from toktui.engine.runs.run import RunSummary
from toktui.tui.session import Session
from toktui.tui.text import line, muted
from toktui.tui.widgets.columns import Cell, Column
from toktui.tui.widgets.figures import toned
from toktui.tui.widgets.table import Table

ORDERS = {
    "best": "the fewest tokens first",
    "newest": "the latest training first",
    "name": "from A to Z",
    "size": "the smallest vocabulary first",
    "bigram": "by size, and within a size the fewest bigram bits first",
}

_MOST_RANKED = 30
"""How many of the newest runs are ranked. It is limited because each one encodes the text."""
_WIDEST_NAME = 26


class RunList(Table[RunSummary]):
    def __init__(self, session: Session) -> None:
        super().__init__((), self._cells, empty="No run matches the filter.", id="list")
        self._session = session
        self.runs: Sequence[RunSummary] = ()
        """Every run, newest first."""
        self.board: Leaderboard | None = None
        self.is_ranking = False
        self.order, self.filter = "best", ""
        self._differences: dict[str, str] = {}

    @property
    def matching(self) -> list[RunSummary]:
        """The runs that have every word of the filter, and none of its words after a minus."""

        def matches(run: RunSummary) -> bool:
            text = f"{run.name} {run.vocab_size} {self._differences[str(run.path)]}".casefold()
            return all(
                word[1:] not in text if word[0] == "-" and word[1:] else word in text
                for word in self.filter.casefold().split()
            )

        return list(filter(matches, self.runs))

    @property
    def to_rank(self) -> list[RunSummary]:
        return self.matching[:_MOST_RANKED]

    def entry(self, run: RunSummary) -> Entry | None:
        entries = self.board.ranking if self.board else ()
        return next((entry for entry in entries if entry.tokenizer == str(run.path)), None)

    def list_runs(self, runs: Sequence[RunSummary]) -> None:
        self.runs = runs
        differences = recipes.differences({str(run.path): run for run in runs})
        self._differences = {path: recipes.describe(each) for path, each in differences.items()}
        self.reorder()

    def reorder(self) -> None:
        """Filter and sort the rows. The cursor stays on its run."""
        under_cursor = self.current and self.current.path
        runs = sorted(self.matching, key=self._sort_key())
        names = max((line(run.name).cell_length for run in runs), default=0)
        self.columns = (
            Column("  Name", min(max(names, 4), _WIDEST_NAME) + 2),
            Column("Size", 7, right=True),
            Column("Bytes/token", 11, right=True),
            Column("Behind", 6, right=True),
            Column("Bigram", 6, right=True, optional=1),
            Column("Runs in", 12, optional=2),
            Column("Differs by", 14, grow=1),
            Column("Made", 12, optional=3),
        )
        paths = [run.path for run in runs]
        self.show(runs, cursor=paths.index(under_cursor) if under_cursor in paths else None)
        self.styles.height = max(len(runs), 3) + 3
        shown = f"{len(runs)} of {len(self.runs)} runs with “{self.filter}”"
        scope = f" on {self.board.scope}" if self.board else ""
        self.border_title = line((shown if self.filter else "Runs") + scope)
        limit = f" · the newest {_MOST_RANKED} are ranked" if len(runs) > _MOST_RANKED else ""
        order = "newest" if self.order == "best" and not self.board else self.order
        self.border_subtitle = muted(f"● current · ◆ compared · sorted by {order}{limit}")

    def _sort_key(self) -> Callable[[RunSummary], Any]:
        """The key for the chosen order. Runs that tie, or have no score, stay newest first."""
        ranks = {
            each.tokenizer: at for at, each in enumerate(self.board.ranking if self.board else ())
        }

        def bigram(run: RunSummary) -> tuple[int, float]:
            entry = self.entry(run)
            return run.vocab_size, (entry and entry.bigram_bpb) or math.inf

        keys: dict[str, Callable[[RunSummary], Any]] = {
            "best": lambda run: ranks.get(str(run.path), math.inf),
            "newest": lambda _: 0,
            "name": lambda run: run.name.casefold(),
            "size": lambda run: run.vocab_size,
            "bigram": bigram,
        }
        return keys[self.order]

    def _cells(self, run: RunSummary) -> list[Cell]:
        session = self._session
        rival = line("◆ " if session.is_rival(run) else "  ", "$accent")
        return [
            (line("● ", "$primary") if session.is_current(run) else rival) + line(run.name),
            f"{run.vocab_size:,}",
            *self._score_cells(run),
            muted(self._differences[str(run.path)]),
            muted(_when(run.created)),
        ]

    def _score_cells(self, run: RunSummary) -> list[Cell]:
        if not (self.board and (entry := self.entry(run))):
            return [muted("…") if self.is_ranking else toned(NO_VALUE), "", "", ""]
        behind = behind_cell(entry, self.board.ranking[0])
        figures = (rate_cell(entry), behind, number(entry.bigram_bpb, ".3f"))
        return [*map(toned, figures), runtimes(entry)]


def _when(made: datetime) -> str:
    return f"{made:%b %d %H:%M}" if made.year == datetime.now().year else f"{made:%Y-%m-%d}"
