"""The form that makes a recipe, checked as it is typed."""

import shlex
from dataclasses import dataclass
from typing import Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, Vertical, VerticalGroup
from textual.message import Message
from textual.widgets import Input, Select

from toktui.engine.base.display import visible
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.recipe.checks import flag
from toktui.engine.recipe.keywords import (
    RESOURCE_FIELDS,
    changed_options,
    make_recipe,
    make_resources,
)
from toktui.engine.recipe.presets import PRESETS
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.folders import check_run_writable, named_run_path
from toktui.engine.tokenizer.patterns import REGEX_PREFIX
from toktui.tui.recipe_options import COMMON, OPTIONS, RARE, Option
from toktui.tui.text import failure, muted
from toktui.tui.widgets.controls import Action, Choice, Field, Labelled, Scroller
from toktui.tui.widgets.readout import Readout


@dataclass(frozen=True)
class Order:
    """What a valid form asks for."""

    recipe: Recipe
    resources: Resources
    name: str | None


class _RecipeField(Field):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "submit", "train")]


class RecipeForm(Vertical):
    """An empty field takes the preset's value, which it shows as its placeholder."""

    class Edited(Message):
        pass

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self.border_title = "Recipe"
        self.order: Order | None = None
        self.error: ToktuiError | None = None
        self.filled_from: Recipe | None = None
        self._sources: tuple[str, ...] = ()
        self._given: dict[str, Any] = {}
        self._hint = Readout(id="hint")
        self._rare = VerticalGroup(id="rare")
        self._rare.display = False

    def compose(self) -> ComposeResult:
        with Scroller():
            yield from map(_row, COMMON)
            yield Action("▸ More options", "more")
            yield self._rare
        yield self._hint
        yield HorizontalGroup(Action("Train", "train", primary=True), classes="actions")

    def fill(self, recipe: Recipe, resources: Resources) -> None:
        usual = vars(Resources())
        unusual = {name: value for name, value in vars(resources).items() if value != usual[name]}
        self._sources, self.filled_from = recipe.sources, recipe
        self._given = {"name": self._given.get("name")} | changed_options(recipe) | unusual
        self._show_values()
        self._check()

    def forget_name(self) -> None:
        """A name is good for one run."""
        self._given["name"] = None
        self.query_one("#name", Field).put("")
        self._check()

    async def toggle_rare(self) -> None:
        if not self._rare.children:
            await self._rare.mount_all(map(_row, RARE))
            self._show_values()
        self._rare.display = not self._rare.display
        self.query_one(".more", Action).label = f"{'▾' if self._rare.display else '▸'} More options"
        self._check()

    async def focus_error(self) -> None:
        name = getattr(self.error, "field", "")
        if name in OPTIONS:
            if OPTIONS[name] in RARE and not self._rare.display:
                await self.toggle_rare()
            self.query_one(f"#{name}").focus()

    def on_input_changed(self, event: Input.Changed) -> None:
        if not event.input.has_focus:  # a field also reports being mounted
            return
        name, value = str(event.input.id), event.value or None
        if name == "text_separator" and value:
            value = "" if value == "none" else value.replace("\\n", "\n")
        self._edit(name, value)

    def on_select_changed(self, event: Select.Changed) -> None:
        name = str(event.select.id)
        if event.value == self._text_of(name):  # a Select also reports being mounted
            return
        value = (
            {"yes": False, "no": True}[str(event.value)] if name == "no_specials" else event.value
        )
        self._edit(name, None if event.value == self._default_of(name) else value)
        if name == "preset":
            self._show_values()

    def on_descendant_focus(self, _: events.DescendantFocus) -> None:
        self._show_hint()

    def on_descendant_blur(self, _: events.DescendantBlur) -> None:
        self._show_hint()

    def _edit(self, name: str, value: Any) -> None:
        if name == "pattern" and self._rare.children:
            self._given["regex"] = None
            self.query_one("#regex", Field).put("")
        self._given[name] = value
        self._check()
        self.post_message(self.Edited())

    def _check(self) -> None:
        try:
            self.order, self.error = self._read(), None
        except ToktuiError as error:
            self.order, self.error = None, error
        for row in self.query(Labelled):
            row.set_class(row.children[-1].id == getattr(self.error, "field", ""), "-invalid")
        self._show_hint()

    def _read(self) -> Order:
        given = {name: value for name, value in self._given.items() if value is not None}
        resources = make_resources(**{n: given.pop(n) for n in RESOURCE_FIELDS if n in given})
        if name := given.pop("name", None):
            check_run_writable(named_run_path(name), force=True)
        if regex := given.pop("regex", None):
            given["pattern"] = REGEX_PREFIX + regex
        if isinstance(given.get("special"), str):
            given["special"] = _split_specials(given["special"])
        return Order(make_recipe(self._sources, **given), resources, name)

    def _show_values(self) -> None:
        if str(self._given.get("pattern")).startswith(REGEX_PREFIX):
            self._given["regex"] = self._given.pop("pattern").removeprefix(REGEX_PREFIX)
        for choice in self.query(Choice):
            name = str(choice.id)
            value = self._text_of(name)
            choice.offer(dict.fromkeys((*OPTIONS[name].choices, value)), value)
        for field in self.query(Field):
            name = str(field.id)
            given = self._given.get(name)
            field.put("" if given is None else _spell(name, given))
            field.placeholder = self._default_of(name)
        self.query_one(".row-mix").display = len(self._sources) > 1

    def _show_hint(self) -> None:
        focused = self.screen.focused
        option = OPTIONS.get(str(focused.id)) if focused else None
        if self.error:
            self._hint.show(failure(_in_form_terms(self.error)))
        elif option and option.name == "preset":
            self._hint.show(muted(f"{PRESETS[self._text_of('preset')].description}."))
        else:
            self._hint.show(muted(option.hint if option else "↓ or tab changes the recipe."))

    def _text_of(self, name: str) -> str:
        given = self._given.get(name)
        return self._default_of(name) if given is None else _spell(name, given)

    def _default_of(self, name: str) -> str:
        preset = None if name == "preset" else self._given.get("preset")
        value = vars(make_recipe(self._sources, preset=preset)).get(name)
        return _spell(name, value) if value else OPTIONS[name].unset


def _row(option: Option) -> Labelled:
    control = (
        Choice(option.choices, id=option.name) if option.choices else _RecipeField(id=option.name)
    )
    return Labelled(option.label, control, classes=f"row-{option.name}")


def _spell(name: str, value: Any) -> str:
    if name == "no_specials":
        return "no" if value else "yes"
    if isinstance(value, str):
        return visible(value) or "none"
    if name in ("special", "validation"):
        return " ".join(shlex.quote(text) if " " in text else text for text in value)
    if name == "mix":
        return ",".join(f"{share:g}" for share in value)
    return f"{value:,.15g}" if isinstance(value, float) else f"{value:,}"


def _in_form_terms(error: ToktuiError) -> ToktuiError:
    """Name the row where the engine names its flag."""
    option = OPTIONS.get(getattr(error, "field", ""))
    return ToktuiError(str(error).replace(flag(option.name), option.label)) if option else error


def _split_specials(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        raise UsageError("A quotation is not closed.", field="special") from None
