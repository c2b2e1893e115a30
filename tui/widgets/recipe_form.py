"""The form that makes a recipe, checked as it is typed. Its rows are the engine's options."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from textual.app import ComposeResult
from textual.containers import HorizontalGroup, Vertical, VerticalGroup
from textual.content import Content
from textual.message import Message

from toktui.engine.base.errors import ToktuiError
from toktui.engine.recipe import options
from toktui.engine.recipe.keywords import (
    OPTIONS,
    changed_defaults,
    changed_options,
    make_recipe,
    make_resources,
)
from toktui.engine.recipe.options import Option
from toktui.engine.recipe.presets import PRESETS
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.folders import check_run_writable, named_run_path
from toktui.tui.option_text import hint, in_form_terms, parse
from toktui.tui.text import failure, in_app_terms, line, muted
from toktui.tui.widgets.controls import Action, Scroller
from toktui.tui.widgets.option_row import OptionRow
from toktui.tui.widgets.readout import Readout

# The options whose rows show even while their group is folded.
_COMMON = frozenset({"preset", "vocab_size", "pattern", "extend", "superword_from", "sample_mb"})
_RUN_NAME = replace(
    OPTIONS["extend"],
    name="name",
    label="Name",
    help="The run's name. Left empty, it comes from the data.",
    unset="automatic",
)
_ROWS = {**OPTIONS, "name": _RUN_NAME}


@dataclass(frozen=True)
class Order:
    """The values of a valid form: the recipe, the resources and the run's name."""

    recipe: Recipe
    resources: Resources
    name: str | None


class _Group(VerticalGroup):
    """A heading and its rows. Rows are slow to make, so each is made when it is first shown."""

    def __init__(self, title: str, members: list[Option]) -> None:
        super().__init__()
        self.title, self.members = title, members
        self.is_open = False
        self.rows: dict[str, OptionRow] = {}
        self.heading = Action(title, "fold")

    def compose(self) -> ComposeResult:
        yield self.heading

    def show_rows(self, at_hand: set[str]) -> Iterator[OptionRow]:
        """Show all rows if the group is open, or else those in `at_hand`. Yield each new row."""
        previous: Action | OptionRow = self.heading
        for option in self.members:
            is_shown = self.is_open or option.name in at_hand
            if is_shown and option.name not in self.rows:
                self.rows[option.name] = OptionRow(option)
                self.mount(self.rows[option.name], after=previous)
                yield self.rows[option.name]
            if row := self.rows.get(option.name):
                row.display, previous = is_shown, row
        folded = 0 if self.is_open else sum(each.name not in at_hand for each in self.members)
        self.heading.label = Content.assemble(
            f"{'▾' if self.is_open else '▸'} {self.title}",
            (f"  +{folded}" if folded else "", "not bold"),
        )


class RecipeForm(Vertical):
    """The form for a recipe. An empty field takes the preset's value, shown as a placeholder."""

    class Edited(Message):
        pass

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self._idle_hint = ""
        self.order: Order | None = None
        self.error: ToktuiError | None = None
        self.filled_from: Recipe | None = None
        self.suggested_holdout = 0.0
        """The `--holdout` that the app filled in. Setting a preset or `--validation` clears it."""
        self.base_sizes: dict[str, int] = {}
        self._sources: tuple[str, ...] = ()
        self._given: dict[str, Any] = {}
        self._hint, self._name_row = Readout(id="hint"), OptionRow(_RUN_NAME)
        by_group = groupby(OPTIONS.values(), key=lambda option: option.group)
        self._groups = [_Group(title, list(members)) for title, members in by_group]

    def compose(self) -> ComposeResult:
        yield Scroller(*self._groups)
        yield self._hint
        yield HorizontalGroup(self._name_row, Action("Train", "train", primary=True), id="submit")

    def on_mount(self) -> None:
        self._arrange()

    def fill(self, recipe: Recipe, resources: Resources) -> None:
        self._sources, self.filled_from = recipe.sources, recipe
        self._given = {"name": self._given.get("name")}
        self._given |= changed_options(recipe) | options.changed_options(resources)
        self._arrange()
        self._check()
        self._show_values()

    def introduce(self, title: str, idle_hint: str) -> None:
        if (heading := line(title)).markup != self.border_title:
            self.border_title, self._idle_hint = heading, idle_hint
            self._show_hint()

    def learn_base(self, name: str, size: int) -> None:
        """Take note of how many ids a tokenizer to extend has, to show the total."""
        self.base_sizes[name] = size
        self._show_values()

    def forget_name(self) -> None:
        """Empty the field for the name, since the next run needs another."""
        self._given["name"] = None
        self._name_row.show(None, None)
        self._check()

    def toggle_all(self) -> None:
        is_open = not all(group.is_open for group in self._groups)
        for group in self._groups:
            group.is_open = is_open
        self._arrange()

    def focus_first(self) -> None:
        self.screen.set_focus(self._rows[next(iter(OPTIONS))].control)  # before the next key

    def focus_error(self) -> None:
        if (name := self._faulty) in _ROWS:
            self._arrange()
            self.call_after_refresh(self._rows[name].control.focus)

    def on_button_pressed(self, event: Action.Pressed) -> None:
        if isinstance(group := event.button.parent, _Group):
            event.stop()
            group.is_open = not group.is_open
            self._arrange()
            self.call_after_refresh(group.scroll_visible, animate=False)

    def on_option_row_changed(self, event: OptionRow.Changed) -> None:
        self._given[event.option.name] = event.value
        name, share = event.option.name, self.suggested_holdout
        if name in ("preset", "validation") and share and self._given.get("holdout") == share:
            self._given["holdout"] = None
        self._check()
        if name in ("preset", "extend", "add", "like", "validation"):
            self._show_values()
        if name == "extend":
            self._arrange()
        self.post_message(self.Edited())

    def on_descendant_focus(self) -> None:
        self._show_hint()

    on_descendant_blur = on_descendant_focus

    @property
    def _rows(self) -> Mapping[str, OptionRow]:
        rows = {name: row for group in self._groups for name, row in group.rows.items()}
        return rows | {"name": self._name_row}

    @property
    def _faulty(self) -> str:
        return getattr(self.error, "field", "")

    def _arrange(self) -> None:
        """Update which rows show. A folded group shows only common, set or invalid options."""
        given = {name for name, value in self._given.items() if value is not None}
        at_hand = {*_COMMON, *given, self._faulty}
        if len(self._sources) > 1:
            at_hand.add("mix")
        if "extend" in given:
            at_hand |= {"add", "join_marks", "ascii_tokens"}
        if new := [row for group in self._groups for row in group.show_rows(at_hand)]:
            self._show_values(new)
            self._mark_fault()

    def _show_values(self, rows: list[OptionRow] | None = None) -> None:
        implied = make_recipe(self._sources).preset
        preset = self._given.get("preset") or implied
        base = self._given.get("extend") or self._given.get("like")
        defaults = changed_defaults(self._sources, preset, base) | {"preset": implied}
        inherited = self._inherited()
        for row in rows or self._rows.values():
            name = row.option.name
            default = defaults.get(name, row.option.default)
            row.show(self._given.get(name), default, inherited.get(name, ""))

    def _inherited(self) -> dict[str, str]:
        """The text shown in place of the default, for options that `--extend` or `--like` sets."""
        base = self._given.get("extend")
        if not (model := base or self._given.get("like")):
            return {}
        values = dict.fromkeys(
            ("pattern", "digits", "normalize", "alphabet"), f"as {Path(model).name}"
        )
        if base and self.order and (added := self.order.recipe.add):
            size = self.base_sizes.get(base)
            values["vocab_size"] = f"{size + added:,}" if size else f"its own + {added:,}"
        return values

    def _check(self) -> None:
        try:
            self.order, self.error = self._read(), None
        except ToktuiError as error:
            self.order, self.error = None, error
        self._mark_fault()
        self._show_hint()

    def _read(self) -> Order:
        given = {name: parse(_ROWS[name], value) for name, value in self._given.items()}
        if name := given.pop("name", None):
            check_run_writable(named_run_path(name), force=True)
        return Order(make_recipe(self._sources, **given), make_resources(**given), name)

    def _mark_fault(self) -> None:
        for name, row in self._rows.items():
            row.set_class(name == self._faulty, "-invalid")

    def _show_hint(self) -> None:
        focused = self.screen.focused
        option = _ROWS.get(str(focused.id)) if focused else None
        if self.error:
            self._hint.show(failure(in_form_terms(self.error)))
        elif option and option.name == "preset" and self.order:
            self._hint.show(muted(f"{PRESETS[self.order.recipe.preset or 'none'].description}."))
        elif option:
            self._hint.show(muted(in_app_terms(hint(option))))
        elif focused and isinstance(group := focused.parent, _Group):
            self._hint.show(muted(f"{', '.join(each.label for each in group.members)}."))
        else:
            self._hint.show(muted(self._idle_hint))
