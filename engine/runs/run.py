"""The classes that describe a run, which is the saved result of one training or pruning.

A run's recipe is its sources and options. A mixture is a run in which each source's word counts are
scaled to a chosen share. A base is a tokenizer that the run extended or pruned.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from toktui.engine.base.errors import ToktuiError
from toktui.engine.recipe import keywords
from toktui.engine.recipe.pruning import PruningRecipe, prune_words
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs.balance_report import BalanceReport
from toktui.engine.runs.held_out import HeldOut
from toktui.engine.runs.paths import SEEN_FILE, TOKENIZER_FILE, runs_folder
from toktui.engine.runs.pruning_report import PruningReport
from toktui.engine.runs.seen import Seen
from toktui.engine.tokenizer.vocabulary import Vocabulary


@dataclass(frozen=True, kw_only=True)
class SourceReport:
    """What was read from one source of a mixture or, without a mixture, from all the sources."""

    name: str
    files: int = 0
    documents: int = 0
    chars: int = 0
    text_bytes: int = 0
    cropped_documents: int = 0
    cropped_chars: int = 0
    skipped_files: int = 0
    skipped_documents: int = 0
    repaired: int = 0
    limited: bool = False
    """Whether a limit stopped the reading before the end of the text."""
    share: float = 1.0
    """The source's share of the training bytes, after scaling."""
    scale: float = 1.0
    """The factor by which the mixture multiplied this source's counts."""
    forbidden_words: int = 0
    """How many times --forbid left a word out. `text_bytes` still includes them."""
    forbidden_bytes: int = 0


@dataclass(frozen=True, kw_only=True)
class RunFacts:
    """The fields that a run has in the same form in memory and in `run.json`."""

    created: datetime
    vocab_size: int
    first_merge_id: int
    """The id of the first token that this run learned. With `--extend`, the base's size."""
    sources: tuple[SourceReport, ...]
    distinct_words: int
    threads: int
    seconds: dict[str, float]
    """How long each phase took, in the order of the phases."""
    peak_memory: int
    memory_limit: int
    warnings: tuple[str, ...]
    remedies: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For some of the warnings, the options that would remove the cause."""
    pruning: PruningReport | None = None
    """Set for a run that `prune` made, which has no merges of its own."""
    held_out: HeldOut | None = None
    """The text that was set aside for measuring. None if an older release saved the run."""
    balance: BalanceReport | None = None
    """Set if `--balance` searched for the sources' shares. The recipe then has those it found."""
    source_times: str = ""
    """A hash of the source files' sizes and modification times, to detect later changes."""


@dataclass(frozen=True, kw_only=True)
class RunSummary(RunFacts):
    """A run without its memory curve and merge frequencies, which are slow to load."""

    path: Path
    recipe: Recipe | PruningRecipe
    """The recipe, with absolute paths."""
    merges: int = 0

    @property
    def training_recipe(self) -> Recipe | None:
        """The recipe, unless the run was made by pruning."""
        return self.recipe if isinstance(self.recipe, Recipe) else None

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def reference(self) -> str:
        """The run's name, or its path if the name would not lead to it from the current folder."""
        is_named = self.path.parent == runs_folder() and not Path(self.name).exists()
        return self.name if is_named else str(self.path)

    @property
    def documents(self) -> int:
        return sum(source.documents for source in self.sources)

    @property
    def chars(self) -> int:
        return sum(source.chars for source in self.sources)

    @property
    def text_bytes(self) -> int:
        return sum(source.text_bytes for source in self.sources)

    @property
    def total_seconds(self) -> float:
        return sum(self.seconds.values())

    def command_words(self) -> list[str]:
        """The words of the command line that makes this run again."""
        if isinstance(self.recipe, Recipe):
            return keywords.command_words(self.recipe)
        assert self.pruning
        return prune_words(self.pruning.base, self.recipe)


@dataclass(frozen=True, kw_only=True)
class Run(RunSummary):
    memory_curve: tuple[tuple[float, int], ...] = field(repr=False)
    """Samples of memory use: the seconds since the start, and the bytes of RAM."""
    frequencies: tuple[int, ...] = field(repr=False)
    """How often each merge's pair occurred when it was chosen."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "merges", len(self.frequencies))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        from toktui.engine.formats import native  # listing runs needs no format

        return native.read(self.path / TOKENIZER_FILE)

    @cached_property
    def seen(self) -> Seen:
        """The hashes of the text that this run and its bases learned from, if they were saved."""
        with suppress(OSError, ToktuiError):
            content = (self.path / SEEN_FILE).read_bytes()
            return Seen.loads(content, SEEN_FILE, self.created.timestamp())
        return Seen.not_known()

    def seen_file(self) -> bytes:
        return self.seen.dumps(self.created.timestamp())

    def keep_in_memory(self, vocabulary: Vocabulary, seen: Seen | None = None) -> "Run":
        """Set `vocabulary` and `seen`, so that they are not read from the disk. Returns the run."""
        vars(self)["vocabulary"] = vocabulary
        if seen:
            vars(self)["seen"] = seen
        return self

    def frequency_of(self, token_id: int) -> int | None:
        index = token_id - self.first_merge_id
        return self.frequencies[index] if 0 <= index < len(self.frequencies) else None
