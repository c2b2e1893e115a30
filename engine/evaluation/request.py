"""The options of an evaluation."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from toktui.engine.recipe.checks import invalid
from toktui.engine.recipe.kinds import MEGABYTES, NAME, NAMES, SWITCH
from toktui.engine.recipe.options import build, check_options, option, read_options
from toktui.engine.recipe.reading import ReadOptions
from toktui.engine.runs.loaded import Loaded, LoadOptions
from toktui.engine.runs.paths import LATEST

DEFAULT_BASELINES = ("gpt2", "gpt4")

_TOKENIZERS = NAMES._replace(
    read=lambda many: tuple(each if isinstance(each, Loaded) else os.fspath(each) for each in many),
    metavar="TOKENIZER",
)


@dataclass(frozen=True, kw_only=True)
class TextOptions(LoadOptions):
    """The options that `eval` and `compare` share."""

    data: Sequence[str] = ()
    """The sources of text. Each command declares this option in its own words."""
    each_file: bool = option(
        False, SWITCH, "Options", "Each file", "Make each file of --data a text of its own."
    )
    parallel: str | None = option(
        None, NAME, "Options", "Parallel text",
        "Translations of one text, a file for each language; or ntrex, or ntrex:eng,hin,tam.",
        metavar="FOLDER",
    )  # fmt: skip
    reading: ReadOptions = field(default_factory=ReadOptions)
    """How the sources in `data` are read."""

    def __post_init__(self) -> None:
        check_options(self)
        if self.each_file and not self.data:
            raise invalid(
                "each_file", "divides the --data sources, and there are none.", "Give one."
            )


@dataclass(frozen=True, kw_only=True)
class EvaluateRequest(TextOptions):
    tokenizers: Sequence[str | Loaded] = (LATEST,)
    against: Sequence[str | Loaded] = option(
        DEFAULT_BASELINES, _TOKENIZERS, "Options", "Against", "A baseline.",
        unset=f"{', '.join(DEFAULT_BASELINES)} and an extension's base",
    )  # fmt: skip
    file: Sequence[str] = option(
        (), NAMES, "Options", "File", "Add a row for a text file, read whole.", metavar="FILE"
    )
    data: Sequence[str] = option(
        (), NAMES, "Options", "Data", "Add a row for a corpus, or its held-out part if it has one.",
        metavar="SOURCE",
    )  # fmt: skip
    sample_mb: float = option(
        20, MEGABYTES, "Limits", "Sample, MB",
        "Read only this many million bytes of each --data text, or all of it with 0.",
    )  # fmt: skip
    skip_missing: bool = False
    """Whether a baseline that does not load is left out with a warning, instead of an error."""
    against_base: bool = False
    """Whether the tokenizer that an evaluated one extends is added as the first baseline."""

    @classmethod
    def of(cls, tokenizers: Sequence[str | Loaded], given: Mapping[str, Any]) -> Self:
        """Make a request from flags or Python keywords.

        A default baseline that fails to load is skipped, but one that was named is not.
        """
        return cls(
            tokenizers=tokenizers or (LATEST,),
            reading=build(ReadOptions, given),
            skip_missing=given.get("against") is None,
            against_base=given.get("against") is None,
            **read_options(cls, given),
        )
