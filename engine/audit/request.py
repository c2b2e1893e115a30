"""The options of an audit."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from toktui.engine.recipe.checks import invalid
from toktui.engine.recipe.kinds import NAMES, SHARES, SWITCH
from toktui.engine.recipe.options import build, check_options, option, read_options
from toktui.engine.recipe.reading import NO_LIMITS, Limits, ReadOptions
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.loaded import Loaded, LoadOptions
from toktui.engine.runs.paths import LATEST


def _read_tokens(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def _token_fault(tokens: Sequence[object]) -> str:
    wrong = (each for each in tokens if each == "" or not isinstance(each, str | int))
    return next((f"cannot be {each!r:.60}." for each in wrong), "")


_TEXTS_OR_IDS = NAMES._replace(
    read=_read_tokens, fault=_token_fault, remedy="Give a token's text, or #ID."
)


@dataclass(frozen=True, kw_only=True)
class AuditRequest(LoadOptions):
    tokenizer: str | Loaded = LATEST
    data: Sequence[str] = option(
        (), NAMES, "Options", "Data", "The text.", metavar="SOURCE", unset="the run's sources"
    )
    mix: Sequence[float] = option(
        (), SHARES, "Options", "Mix", "Weigh the sources by these shares, as in 60,30,10.",
        unset="as the run does",
    )  # fmt: skip
    no_cure: bool = option(
        False, SWITCH, "Options", "No cure", "Do not train again to find what removes the worst."
    )
    token: Sequence[str | int] = option(
        (), _TEXTS_OR_IDS, "Options", "Token", "Trace a token, by its text or as #ID.",
        metavar="TEXT",
    )  # fmt: skip
    reading: ReadOptions = field(default_factory=ReadOptions)
    limits: Limits = NO_LIMITS
    """How much to read of each source."""
    resources: Resources = field(default_factory=Resources)

    def __post_init__(self) -> None:
        check_options(self)
        if not all(share > 0 for share in self.mix) or not math.isfinite(sum(self.mix)):
            raise invalid("mix", "needs shares above 0.", "To drop a source, leave it out.")

    @classmethod
    def of(cls, tokenizer: str | Loaded, given: Mapping[str, Any]) -> Self:
        """Make a request from `given`, the values of command-line flags or Python keywords."""
        return cls(
            tokenizer=tokenizer,
            reading=build(ReadOptions, given),
            limits=build(Limits, given),
            resources=build(Resources, given),
            **read_options(cls, given),
        )
