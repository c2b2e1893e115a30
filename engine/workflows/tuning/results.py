"""What tuning finds, as plain values that any front end can draw."""

from dataclasses import dataclass, replace

from toktui.engine.base.tables import ReportTable, Tabular
from toktui.engine.recipe.keywords import command_line
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.workflows.tuning.tables import tuning_tables


@dataclass(frozen=True, kw_only=True)
class SamplePoint:
    """A training on the beginning of the text. Its time and memory are estimates."""

    text_bytes: int
    """The bytes read. Fewer than `sample_mb` if a source has less text than its share of that."""
    sample_mb: float
    """The `--sample-mb` that reads this sample, or 0 for all of the text."""
    words: int
    """Distinct words."""
    seconds: float
    memory: int
    """The peak of a headless `train`, whatever program is tuning."""
    fits: bool
    bytes_per_token: float | None = None
    """Measured on held-out text. None for a forecast."""
    by_source: tuple[float, ...] = ()
    """Bytes per token for each source of a mixture."""
    overlap: float | None = None
    """The fraction of its tokens that the largest sample also learned. None for a forecast."""
    whole: bool = False
    """Whether this is all of the text that the recipe reads."""

    @property
    def forecast(self) -> bool:
        """Whether the figures are extrapolated, because this size was not run."""
        return self.bytes_per_token is None


@dataclass(frozen=True)
class VocabularyPoint:
    vocab_size: int
    bytes_per_token: float
    by_source: tuple[float, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Tuning(Tabular):
    recipe: Recipe
    source_names: tuple[str, ...] = ()
    """The sources of a mixture, in the order of each point's `by_source`. Otherwise empty."""
    samples: tuple[SamplePoint, ...] = ()
    """The sample sizes in ascending order: those that were trained on, then the forecasts."""
    vocabulary_sizes: tuple[VocabularyPoint, ...] = ()
    """Compression by vocabulary size, from the largest sample that was run."""
    recommended: SamplePoint | None = None
    """The sample size to train on, or None until tuning ends."""
    reason: str = ""
    held_out_bytes: int = 0
    dropped: int = 0
    """Held-out documents that were not scored, because the training text has them too."""
    unseen: bool = True
    """False if a source had no held-out text that was new, and was scored on seen text."""
    set_aside: bool = False
    """Whether the held-out text was taken from the sources. The sizes then leave it out."""
    memory_limit: int = 0

    @property
    def command(self) -> str:
        """The command that trains the recommended size."""
        return command_line(self.recipe_for(self.recommended)) if self.recommended else ""

    def tables(self) -> list[ReportTable]:
        return tuning_tables(self)

    def recipe_for(self, point: SamplePoint, vocab_size: int | None = None) -> Recipe:
        recipe = replace(self.recipe, sample_mb=point.sample_mb)
        if vocab_size is None:
            return recipe
        superword_from = recipe.superword_from
        if superword_from >= vocab_size - len(recipe.specials):
            superword_from = 0
        return replace(recipe, vocab_size=vocab_size, add=0, superword_from=superword_from)


@dataclass(frozen=True)
class TuningSoFar:
    """The results so far, which a running tuning gives to front ends after each sample."""

    tuning: Tuning
