"""The Export screen's list of formats to tick, and its description of each format's files."""

from dataclasses import dataclass
from typing import Self

from textual.content import Content

from toktui.engine.base.errors import UsageError
from toktui.engine.base.units import format_bytes
from toktui.engine.exporting import recipe
from toktui.engine.exporting.export import Exported
from toktui.engine.exporting.request import EXPORTS, Export
from toktui.engine.formats.base import ExportSettings, Format
from toktui.engine.formats.hf.settings import template_of
from toktui.engine.formats.model.origin import model_name
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.run import Run
from toktui.tui.text import line, muted, paragraphs, short_path
from toktui.tui.widgets.columns import Cell, Column
from toktui.tui.widgets.table import Table

USUAL = ("pickle", "json", "npy")

_CLARIFIED = {"npy": " (lengths)"}
"""Text added to a format's name in the list. This .npy has tokens' lengths, not a text's ids."""
_COLUMNS = (
    Column("    Format", 17),
    Column("Read by", 22),
    Column("Holds", 29, grow=1, optional=1),
    Column("Size", 7, right=True),
    Column("", 10),
)


@dataclass(frozen=True)
class Offer:
    """The formats that one run can be exported to, and why the others cannot hold it."""

    loaded: Loaded
    formats: tuple[Format, ...]
    caveats: dict[str, str | None]
    obstacles: dict[str, list[str]]
    """For each reason why a format cannot hold the run, the names of the formats it rules out."""
    base_model: str | None
    """The model that the run was extended or pruned from, if that is known."""

    @classmethod
    def of(cls, run: Run) -> Self:
        """Find the formats that can hold a run. Some look at every token, so use a thread."""
        loaded = Loaded.from_run(run)
        vocabulary = loaded.vocabulary
        try:
            base_model = model_name(vocabulary, ExportSettings())
        except UsageError:
            base_model = None
        first = ("model", "hf", "gguf") if base_model else (*_suggest(run, False)[0], *USUAL, "hf")
        formats = []
        obstacles: dict[str, list[str]] = {}
        for name in dict.fromkeys((*first, *EXPORTS)):
            no_recipe = recipe.obstacle(loaded) if name == "recipe" else None
            if obstacle := no_recipe or EXPORTS[name].obstacle(vocabulary):
                obstacles.setdefault(obstacle, []).append(name)
            else:
                formats.append(EXPORTS[name])
        caveats = {each.name: each.caveat(vocabulary) for each in formats}
        return cls(loaded, tuple(formats), caveats, obstacles, base_model)

    @property
    def suggestion(self) -> tuple[list[str], str]:
        """The formats to tick at first, and the reason as a sentence."""
        possible = [each.name for each in self.formats]
        assert self.loaded.run
        names, reason = _suggest(self.loaded.run, bool(self.base_model))
        if set(names) <= set(possible):
            return list(names), reason
        fallback: list[str] = [name for name in ("hf", "json") if name in possible]
        return fallback[:1], "The ticked format holds the whole of this tokenizer."

    def explain_obstacles(self) -> Content:
        return Content("\n").join(
            line(", ".join(names)) + muted(f": {obstacle}.")
            for obstacle, names in self.obstacles.items()
        )

    def describe(self, export: Export, exported: Exported | None) -> Content:
        """Describe an export: its files, any result of verifying them, and how to load them."""
        chosen, vocabulary = export.format, self.loaded.vocabulary
        if exported:
            verified = exported.verification.verified
            verdict = "✓ " * verified + exported.verification.summary
            lines = [
                line(verdict, "$success" if verified else "$muted"),
                *(
                    line(short_path(file), "bold") + muted(f"  {format_bytes(size)}")
                    for file, size in exported.files.items()
                ),
            ]
        else:
            files = chosen.files(export.path, vocabulary.size)
            lines = [muted("Writes ") + line(short_path(file), "bold") for file in files]
        if chosen.build:
            base = export.settings.model or self.base_model
            lines.append(muted(f"Weights from {short_path(base) if base else 'a model to name'}."))
        if chosen.name == "hf":
            has = "It includes a" if template_of(vocabulary) else "This run has no"
            lines.append(muted(f"{has} chat template."))
        usage = exported.usage if exported else chosen.usage(export.path, vocabulary)
        caveat = [muted(text)] if (text := self.caveats[chosen.name]) else []
        parts = [Content("\n").join(lines), paragraphs(usage, "$primary"), *caveat]
        return Content("\n\n").join(parts)


def _suggest(run: Run, has_model: bool) -> tuple[tuple[str, ...], str]:
    if has_model:
        return ("model",), "This run comes from a model, so model is ticked: weights to match it."
    if run.training_recipe and run.training_recipe.preset == "nanochat":
        return ("nanochat",), "This run has nanochat's preset, so nanochat is ticked."
    if run.vocabulary.chat_template:
        return ("hf",), "This run has a chat template, so hf is ticked: it carries that too."
    return USUAL, "The ticked formats suit Python with tiktoken. For transformers, tick hf."


class FormatList(Table[Format]):
    def __init__(self) -> None:
        super().__init__(_COLUMNS[:3], self._cells, title="Formats", id="formats")
        self.ticked: set[str] = set()
        self._suggested: set[str] = set()
        self.exported: dict[str, Exported] = {}

    @property
    def chosen(self) -> list[Format]:
        return [each for each in self.items if each.name in self.ticked]

    def offer(self, offer: Offer) -> None:
        """List a run's formats. The user's ticks stay if the formats and the suggestion do."""
        suggested = set(offer.suggestion[0])
        if (offer.formats, suggested) != (self.items, self._suggested):
            self.ticked, self._suggested = set(suggested), suggested
            self.cursor = next(i for i, each in enumerate(offer.formats) if each.name in suggested)
        self.exported, self.columns = {}, _COLUMNS[:3]
        self.styles.max_height = len(offer.formats) + self.header_rows + 2
        self.show(offer.formats)

    def record(self, done: tuple[Exported, ...]) -> None:
        self.exported |= {each.format: each for each in done}
        self.columns = _COLUMNS
        self.refresh()

    def _cells(self, each: Format) -> list[Cell]:
        box = line("[✓] ", "$primary") if each.name in self.ticked else muted("[ ] ")
        cells: list[Cell] = [
            box + each.name + muted(_CLARIFIED.get(each.name, "")),
            each.readers,
            muted(each.holds),
        ]
        if not (exported := self.exported.get(each.name)):
            return [*cells, "", ""]
        verified = exported.verification.verified
        state = line("✓ verified", "$success") if verified else muted("unverified")
        return [*cells, format_bytes(sum(exported.files.values())), state]
