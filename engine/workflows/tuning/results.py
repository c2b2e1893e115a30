"""What tuning finds, as plain values that any front end can draw."""

from dataclasses import dataclass, replace

from toktui.engine.base.progress import Progress
from toktui.engine.recipe.recipe import Recipe


@dataclass(frozen=True, kw_only=True)
class SamplePoint:
    """Training on the first `text_bytes` of the text. Time and memory are never measured whole."""

    text_bytes: int
    words: int
    """Distinct words."""
    seconds: float
    memory: int
    fits: bool
    bytes_per_token: float | None = None
    """On held-out text. None for a forecast."""
    overlap: float | None = None
    """The share of its tokens that the largest size run also has. None for a forecast."""
    whole: bool = False
    """All of the text that the recipe reads."""

    @property
    def forecast(self) -> bool:
        """This size was not run."""
        return self.bytes_per_token is None


@dataclass(frozen=True)
class VocabularyPoint:
    vocab_size: int
    bytes_per_token: float


@dataclass(frozen=True, kw_only=True)
class Tuning:
    recipe: Recipe
    samples: tuple[SamplePoint, ...] = ()
    """Ascending: the sizes that were run, then the forecasts."""
    vocabulary_sizes: tuple[VocabularyPoint, ...] = ()
    """From the largest sample that was run."""
    recommended: SamplePoint | None = None
    """None until tuning ends."""
    reason: str = ""
    held_out_bytes: int = 0
    set_aside: bool = False
    """The held-out text was taken from the sources, so the sizes leave it out."""
    memory_limit: int = 0

    def recipe_for(self, point: SamplePoint, vocab_size: int | None = None) -> Recipe:
        sample_mb = 0.0 if point.whole else point.text_bytes / 1e6
        recipe = replace(self.recipe, sample_mb=sample_mb)
        if vocab_size is None:
            return recipe
        superword_from = recipe.superword_from
        if superword_from >= vocab_size - len(recipe.specials):
            superword_from = 0
        return replace(recipe, vocab_size=vocab_size, add=0, superword_from=superword_from)


@dataclass(frozen=True, kw_only=True)
class TuneProgress(Progress):
    """`done` and `total` are bytes of text, over the whole job."""

    tuning: Tuning
    """The curves so far."""
