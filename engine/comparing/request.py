"""The options of a comparison."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from toktui.engine.evaluation.request import TextOptions
from toktui.engine.recipe.checks import invalid
from toktui.engine.recipe.kinds import MEGABYTES, NAMES, SHARES, SWITCH
from toktui.engine.recipe.options import build, option, read_options
from toktui.engine.recipe.reading import ReadOptions
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.loaded import Loaded

RECENT_RUNS = 10
_MB_OF_EACH_TEXT = 30
_MB_OF_ALL_TEXTS = 150
_MEGABYTES_OR_NONE = MEGABYTES._replace(fault=lambda size: MEGABYTES.fault(size or 0))


@dataclass(frozen=True, kw_only=True)
class CompareRequest(TextOptions):
    tokenizers: Sequence[str | Loaded] = ()
    """The tokenizers to compare. If this is empty, the most recent runs are compared."""
    data: Sequence[str] = option(
        (), NAMES, "Options", "Data", "A text to score on, or its held-out part if it has one.",
        metavar="SOURCE", unset="the runs' held-out text",
    )  # fmt: skip
    mix: tuple[float, ...] = option(
        (), SHARES, "Options", "Mix", "The weight of each --data, as in 70,30.", unset="equal"
    )
    equal_size: bool = option(
        False, SWITCH, "Options", "Equal size", "Cut every tokenizer to the smallest one's size."
    )
    sample_mb: float | None = option(
        None, _MEGABYTES_OR_NONE, "Limits", "Sample, MB",
        "Read only this many million bytes of each text, or all of it with 0.",
        unset=f"{_MB_OF_EACH_TEXT}, and {_MB_OF_ALL_TEXTS} of all together",
    )  # fmt: skip
    resources: Resources = field(default_factory=Resources)
    skip_missing: bool = False
    """Whether a tokenizer that does not load is left out with a warning, instead of an error."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mix and not self.data:
            raise invalid("mix", "weighs the --data texts, and there are none.", "Give --data.")
        if not all(share > 0 for share in self.mix) or not math.isfinite(sum(self.mix)):
            raise invalid("mix", "needs weights above 0.", "To drop a text, leave it out.")

    @classmethod
    def of(cls, tokenizers: Sequence[str | Loaded], given: Mapping[str, Any]) -> Self:
        """Make a request from flags or Python keywords.

        If no tokenizers are named, a recent run that fails to load is skipped.
        """
        return cls(
            tokenizers=tokenizers,
            reading=build(ReadOptions, given),
            resources=build(Resources, given),
            skip_missing=not tokenizers,
            **read_options(cls, given),
        )

    def sample_mb_of_each(self, texts: int) -> float:
        if self.sample_mb is not None:
            return self.sample_mb
        return min(_MB_OF_EACH_TEXT, _MB_OF_ALL_TEXTS / texts)
