"""What the screens share: the recipe being prepared, the current run, and the jobs."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.jobs import Job
from toktui.engine.base.shell import as_argument
from toktui.engine.hub import datasets
from toktui.engine.recipe.keywords import changed_options, command_words, make_recipe
from toktui.engine.recipe.options import flag_words
from toktui.engine.recipe.origin import Origin
from toktui.engine.recipe.pruning import TEXT_OPTIONS
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.run import Run, RunSummary
from toktui.engine.sources import ReadOptions
from toktui.engine.workflows.kept_counts import KeptCounts
from toktui.engine.workflows.remix import RemixRequest, can_remix
from toktui.engine.workflows.train import Trained, TrainRequest
from toktui.tui.holdout import suggest_holdout
from toktui.tui.jobs import Jobs
from toktui.tui.routes import Route
from toktui.tui.settings import Settings
from toktui.tui.text import short_path

USUAL_ADDITION = 4096
"""How many tokens the app offers to add to a model."""


def text_options(recipe: Recipe) -> dict[str, Any]:
    """The options that say which text is read, and not what is learned from it."""
    return {name: value for name, value in changed_options(recipe).items() if name in TEXT_OPTIONS}


@dataclass
class Session:
    recipe: Recipe = field(default_factory=lambda: make_recipe(datasets.default_source()))
    resources: Resources = field(default_factory=Resources)
    run: Run | None = None
    rivals: tuple[Run, ...] = ()
    """The earlier runs that the user chose to compare with, on the Train and Evaluate screens."""
    kept: KeptCounts | None = None
    """The word counts of the last training, or None if there was no memory to keep them."""
    origin: Origin | None = None
    """The recipe file last opened, so that a training can say if it repeats that file's result."""
    last_remix: Job[Trained] | None = None
    route: Route | None = None
    """The task that the user chose on the Start screen. None again once its last screen is left."""
    audited: Loaded | None = None
    """A tokenizer chosen on the Start screen, which Audit examines in place of the current run."""
    suggested_holdout: float = 0.0
    """The `--holdout` that the app filled in, kept to tell it from one that the user typed."""
    settings: Settings = field(default_factory=Settings)
    jobs: Jobs = field(init=False)

    def __post_init__(self) -> None:
        self.jobs = Jobs(lambda: self.resources.offline)
        self._lacking_holdout: tuple[str, ...] | None = None

    @property
    def compared(self) -> tuple[Run, ...]:
        return tuple(run for run in self.rivals if not self.is_current(run))

    @property
    def reading(self) -> ReadOptions:
        return self.recipe.reading

    @property
    def baselines(self) -> tuple[str, ...]:
        return tuple(map(short_path, self.settings.baselines))

    def remember(self, **choices: Any) -> None:
        """Change some settings and save them.

        The file's other settings are left as they are, since another window may have changed them.
        """
        stored = self.settings = replace(self.settings, **choices)
        with suppress(ToktuiError):
            stored = replace(Settings.load(), **choices)
        stored.save()

    def evaluation_command(self) -> list[str]:
        runs = (self.run, *self.compared) if self.run else ()
        words = ["toktui", "eval", *(as_argument(run.reference) for run in runs)]
        if self.baselines == Settings.baselines:
            return words
        return [*words, *(w for name in self.baselines for w in ("--against", as_argument(name)))]

    def command(self, verb: str) -> list[str]:
        """The headless command that does `verb` with this recipe and these resources."""
        return [*command_words(self.recipe, verb), *flag_words(self.resources)]

    def can_remix(self, recipe: Recipe) -> bool:
        """Whether this recipe can be trained from the counts in memory."""
        return self.kept is not None and can_remix(self.kept, recipe)

    def training_job(
        self, recipe: Recipe, *, name: str | None = None, force: bool = False
    ) -> Job[Trained]:
        """A job that trains from the word counts in memory if they fit, or else reads the text.

        In that case it keeps its new counts for the next training.
        """
        kept, resources = self.kept, self.resources
        recipe = replace(recipe, origin=self.origin)
        if kept and can_remix(kept, recipe) and not kept.is_stale():
            self.last_remix = RemixRequest(kept, recipe, resources, name=name, force=force).job()
            return self.last_remix
        request = TrainRequest(recipe, resources, name=name, force=force, keep_counts=True)
        request.check()
        self.kept = self.last_remix = None  # the new counts need their room
        return request.job()

    def adopt(self, trained: Trained) -> None:
        """Make a new run the current one, and clear the choices of runs to compare and to audit."""
        self.run, self.kept = trained.run, trained.kept
        self.rivals, self.audited = (), None

    def is_current(self, run: RunSummary) -> bool:
        return self.run is not None and self.run.path == run.path

    def is_rival(self, run: RunSummary) -> bool:
        return any(rival.path == run.path for rival in self.rivals)

    def choose_sources(self, sources: tuple[str, ...]) -> None:
        """Change the recipe's sources, and drop the options that were chosen for the old ones."""
        options = changed_options(self.recipe) | {"mix": None, "searched_on": None}
        if len(sources) < 2:
            options |= {"temperature": None, "balance": None}
        self.origin = None
        if not set(sources) & set(self.recipe.sources):
            options["text_column"] = None
        if self.recipe.holdout == self.suggested_holdout:
            options["holdout"] = None
        self.recipe = make_recipe(sources, **options)
        self.suggested_holdout, self._lacking_holdout = 0.0, sources

    async def fill_holdout(self) -> bool:
        """Give newly chosen sources a small `--holdout`, if they need one. True if it did."""
        while self._lacks_holdout:
            recipe = self.recipe
            share = await self.jobs.fetch(partial(suggest_holdout, recipe))
            if isinstance(share, Exception):  # training will say why, or download the text
                return False
            if self._lacks_holdout and self.recipe.sources == recipe.sources:
                self._lacking_holdout, self.suggested_holdout = None, share
                self.recipe = replace(self.recipe, holdout=share)
                return True
        return False

    @property
    def _lacks_holdout(self) -> bool:
        recipe = self.recipe
        is_decided = recipe.holdout or recipe.validation or recipe.preset not in (None, "none")
        return recipe.sources == self._lacking_holdout and not is_decided

    def choose_base(self, base: Loaded | None) -> None:
        """Begin a recipe that extends this tokenizer or, with None, one that extends nothing."""
        if base or self.recipe.extend:
            extension = (
                {"extend": short_path(base.reference), "add": USUAL_ADDITION} if base else {}
            )
            self.recipe = make_recipe(self.recipe.sources, **text_options(self.recipe), **extension)

    def choose_column(self, column: str) -> None:
        self.recipe = replace(self.recipe, text_column=(column,))

    def toggle_rival(self, run: Run) -> None:
        others = tuple(rival for rival in self.rivals if rival.path != run.path)
        self.rivals = others if self.is_rival(run) else (*others, run)

    def replace_run(self, old: RunSummary, new: Run | None) -> None:
        """Update the session after a run was renamed or, if `new` is None, deleted."""
        if self.is_current(old):
            self.run = new
        rivals = (new if rival.path == old.path else rival for rival in self.rivals)
        self.rivals = tuple(rival for rival in rivals if rival)
