"""A loaded tokenizer, with where it came from.

This is separate from `loading`, which is slow to import. TOKENIZER is the argument by which a user
names a tokenizer: a path, a run's name, a built-in name such as gpt2, or `hf:OWNER/NAME`. A run is
the saved result of one training or pruning.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from toktui.engine.base.context import Notice
from toktui.engine.base.errors import ToktuiError
from toktui.engine.hub import HUB_PREFIX
from toktui.engine.recipe.kinds import NAME
from toktui.engine.recipe.options import option
from toktui.engine.runs.paths import RUN_FILES
from toktui.engine.tokenizer.vocabulary import Vocabulary

if TYPE_CHECKING:
    from toktui.engine.runs.run import Run
    from toktui.engine.runs.seen import Seen


@dataclass(frozen=True, kw_only=True)
class LoadOptions:
    """The options of every operation that loads a TOKENIZER."""

    pattern: str | None = option(
        None, NAME, "Options", "Pattern", "The split pattern of a TOKENIZER whose file stores none."
    )


@dataclass(frozen=True)
class Loaded:
    vocabulary: Vocabulary
    label: str
    """The TOKENIZER as it was given; for `latest`, that run's name."""
    run: "Run | None" = None
    path: Path | None = None
    notices: tuple[Notice, ...] = ()

    @classmethod
    def from_run(cls, run: "Run", *, saved: bool = True) -> Self:
        return cls(run.vocabulary, run.name, run, run.path if saved else None)

    @property
    def seen(self) -> "Seen":
        """The hashes of the text that the tokenizer was trained on. Only a run knows them."""
        from toktui.engine.runs.seen import Seen

        return self.run.seen if self.run else Seen.not_known()

    @property
    def reference(self) -> str:
        """A name or absolute path for this tokenizer that is safe to store.

        It depends neither on the working folder nor on which run is `latest`.
        """
        # An unsaved run does not own its name, so another run may take it.
        if self.run and self.path is None:
            return f"{self.label} (not saved)"
        if self.run and self.label == self.run.name:
            return self.run.reference
        if self.path is None or self.label.startswith(HUB_PREFIX):
            return self.label
        return str(self.path.absolute())

    @property
    def files(self) -> tuple[Path, ...]:
        """The files that the tokenizer was read from, which no output may replace."""
        if self.run:
            return tuple(self.run.path / name for name in RUN_FILES)
        from toktui.engine.formats import detection

        with suppress(ToktuiError):
            return detection.files_of(self.path) if self.path else ()
        return ()
