"""The Audit screen's dialogs: an audit's whole summary, and what retraining changed."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, HorizontalGroup, VerticalScroll
from textual.content import Content

from toktui.engine.audit.results import Cure
from toktui.engine.audit.tables import CAVEAT, Audit
from toktui.engine.base.context import Context
from toktui.engine.base.units import format_bytes, format_duration, plural
from toktui.engine.evaluation.texts import run_texts
from toktui.engine.runs.run import Run
from toktui.engine.tokenizer.inspection import tokenize
from toktui.tui.dialogs.comparison import Side, token_table
from toktui.tui.dialogs.dialog import Dialog
from toktui.tui.text import facts, line, muted
from toktui.tui.widgets.controls import Action
from toktui.tui.widgets.figures import Figures
from toktui.tui.widgets.readout import Readout

_COSTED_CHARS = 300_000


def describe_cure(cure: Cure) -> str:
    """Name a cure's options, a word cap or forbidden texts, as the Train screen labels them."""
    cap = [f"Word cap {cure.word_cap}"] if cure.word_cap else []
    forbid = [f"Forbid {plural(len(cure.forbid), 'text')}"] if cure.forbid else []
    return ", ".join([*cap, *forbid])


def summary_panels(audit: Audit) -> list[Figures]:
    """An audit's tables as panels: wasted tokens by flag, scripts, and the documents to blame."""
    waste, *others = audit.overview()
    tables = [replace(waste, title="The waste, by flag"), *others]
    return [Figures.of(table, cursor=False) for table in tables]


class Summary(Dialog[None]):
    AUTO_FOCUS = "VerticalScroll"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter,v", "back_out", show=False)]

    def __init__(self, audit: Audit, remarks: list[Content]) -> None:
        super().__init__("Summary", "↑↓ scroll · esc close")
        self._audit, self._remarks = audit, remarks

    def body(self) -> ComposeResult:
        lines = [Content(self._audit.headline()), *self._remarks, muted(CAVEAT)]
        trials = (Figures.of(table, cursor=False) for table in self._audit.trials(describe_cure))
        panels = *summary_panels(self._audit), *trials
        yield VerticalScroll(Readout(Content("\n").join(lines)), *panels)


@dataclass(frozen=True)
class Change:
    """The difference between a run and its retraining with a word cap or forbidden words."""

    before: Side
    after: Side
    cost: float | None
    """The fraction by which the new run needs more tokens. None with no text to measure on."""
    is_held_out: bool

    @classmethod
    def between(cls, old: Run, new: Run, context: Context) -> Self:
        """Compare two runs. It reads both tokenizers and some text, so call it on a thread."""
        texts = run_texts(new, context.muted())
        held_out = [text for text in texts if text.kind == "held-out" and not text.seen_by]
        samples = [text.content[:_COSTED_CHARS] for text in held_out or texts]
        before, after = (
            sum(len(tokenize(run.vocabulary, sample)) for sample in samples) for run in (old, new)
        )
        sides = Side.against(old, new, None), Side.against(new, old, None)
        return cls(*sides, after / before - 1 if before else None, bool(held_out))


class Mended(Dialog[None]):
    AUTO_FOCUS = "Table"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "back_out", show=False)]

    def __init__(self, change: Change) -> None:
        super().__init__("What changed", "←→ table · esc close")
        self._change = change

    def body(self) -> ComposeResult:
        before, after = self._change.before, self._change.after
        words = _forbidden_words(after.run) - _forbidden_words(before.run)
        size = sum(source.forbidden_bytes for source in after.run.sources)
        size -= sum(source.forbidden_bytes for source in before.run.sources)
        how = "reading the text again" if "counting" in after.run.seconds else "counts in memory"
        pace = muted(f"  in {format_duration(after.run.total_seconds)}, from {how}")
        left_out = f"{plural(words, 'word')}, {format_bytes(size)} of the text"
        cap = after.run.training_recipe.word_cap if after.run.training_recipe else 0
        yield Readout(
            facts(
                ("New run", line(after.run.name, "bold") + pace),
                *([("Word cap", f"{cap:,}")] if cap else []),
                *([("Left out", left_out)] if words or not cap else []),
                ("Cost", self._cost()),
            )
        )
        left, came = token_table(_longest_first(before)), token_table(_longest_first(after))
        left.border_title = f"Went out: {len(before.tokens):,}"
        came.border_title = f"Came in: {len(after.tokens):,}"
        yield Horizontal(left, came)
        with HorizontalGroup(classes="actions"):
            yield Action("Close", "back_out", primary=True)

    def _cost(self) -> Content:
        if (cost := self._change.cost) is None:
            return muted("unknown: the run's text is not at hand")
        text = "held-out text" if self._change.is_held_out else "the start of the training text"
        amount = f"{abs(cost):.2%} {'more' if cost > 0 else 'fewer'} tokens"
        return line(amount, "$warning" if cost > 0 else "$success") + muted(f" on {text}")


def _longest_first(side: Side) -> Side:
    """Sort the tokens longest first, since the short ones are mostly parts of the long ones."""
    return replace(side, tokens=sorted(side.tokens, key=lambda each: -len(each.data)))


def _forbidden_words(run: Run) -> int:
    return sum(source.forbidden_words for source in run.sources)
