"""The options that choose the text to learn from, which training and pruning share."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self, TypeVar

from toktui.engine.base.errors import UsageError
from toktui.engine.base.units import plural
from toktui.engine.recipe.checks import invalid
from toktui.engine.recipe.kinds import FRACTION, NAMES, SHARES
from toktui.engine.recipe.options import changed_options, option, read_options
from toktui.engine.recipe.reading import Limits, ReadOptions, one_or_many

Selection = TypeVar("Selection", bound="TextSelection")


@dataclass(frozen=True, kw_only=True)
class TextSelection(ReadOptions, Limits):
    """The sources, their weights, how they are read, and the text set aside for measuring."""

    sources: tuple[str, ...] = ()
    mix: tuple[float, ...] = option(
        (), SHARES, "Mixing and extending", "Mix",
        "Each source's share of the training bytes, as in 60,30,10.", unset="by size",
    )  # fmt: skip
    validation: tuple[str, ...] = option(
        (), NAMES, "Reading", "Held-out source", "Text to measure on, not train on.",
        metavar="SOURCE", unset="a folder's last shard",
    )  # fmt: skip
    holdout: float = option(
        0.0, FRACTION, "Reading", "Hold out",
        "Keep this share of each source's documents to measure on, as in 1%.",
    )  # fmt: skip

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_sources()
        self._check_mix()

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(sources=tuple(record["sources"]), **read_options(cls, record))

    def record(self) -> dict[str, Any]:
        """The recipe as JSON, for `run.json` and `--json`."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.compare} | {
            "input_format": None if self.input_format == "auto" else self.input_format,
            "text_column": one_or_many(changed_options(self).get("text_column", ())),
            "validation": one_or_many(self.validation),
        }

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(**{each.name: getattr(self, each.name) for each in fields(ReadOptions)})

    @property
    def limits(self) -> Limits:
        return Limits(**{each.name: getattr(self, each.name) for each in fields(Limits)})

    @property
    def is_mixture(self) -> bool:
        """Whether each source's words are counted separately, and then scaled to its share."""
        return bool(self.mix)

    @property
    def shares(self) -> tuple[float, ...]:
        """Each source's share of `--mix`, scaled so that the shares add up to 1."""
        return tuple(part / sum(self.mix) for part in self.mix)

    def _check_sources(self) -> None:
        if "" in self.sources:
            raise UsageError("A source is empty.", "Give a file, a folder or a dataset.", "sources")
        if (*self.sources, *self.validation).count("-") > 1:
            raise UsageError("Standard input can be read only once.", field="sources")
        if self.holdout and self.validation:
            raise invalid("holdout", "and --validation both choose the held-out text.", "Give one.")

    def _check_mix(self) -> None:
        if not self.mix:
            return
        if len(self.mix) != (sources := max(len(self.sources), 1)):
            cause = f"has {plural(len(self.mix), 'share')} for {plural(sources, 'source')}."
            raise invalid("mix", cause, "Give one share for each source, as in 60,30,10.")
        if not all(share > 0 for share in self.mix) or not math.isfinite(sum(self.mix)):
            raise invalid("mix", "needs shares above 0.", "To drop a source, leave it out.")
