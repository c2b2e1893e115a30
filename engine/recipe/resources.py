"""The cores, memory, cluster and network that a job may use. They never change its result."""

from collections.abc import Callable
from dataclasses import dataclass

from toktui.engine.base.context import Context
from toktui.engine.base.jobs import Job, Result
from toktui.engine.recipe.checks import invalid
from toktui.engine.recipe.kinds import COUNT, NAME, SIZE, SWITCH
from toktui.engine.recipe.options import check_options, option

_MOST_THREADS = 4096


@dataclass(frozen=True, kw_only=True)
class Resources:
    threads: int = option(
        0, COUNT, "Resources", "Threads", "How many cores to use. The result is the same.",
        unset="all",
    )  # fmt: skip
    max_memory: int = option(
        0, SIZE, "Resources", "Max memory", "Stop with advice rather than use more, as in 8GB.",
        unset="most of what is free",
    )  # fmt: skip
    ray: str | None = option(
        None, NAME, "Resources", "Ray", "Work on a Ray cluster: auto, local or its address.",
        metavar="ADDRESS",
    )  # fmt: skip
    offline: bool = option(False, SWITCH, "Resources", "Offline", "Never use the network.")

    def __post_init__(self) -> None:
        check_options(self)
        if self.threads > _MOST_THREADS:
            raise invalid("threads", f"cannot be {self.threads}.", "Give 0 to use every core.")

    def job(self, operation: Callable[[Context], Result], title: str = "") -> Job[Result]:
        """A job that keeps the operation to this memory limit, and offline if that was asked."""
        return Job(operation, title=title, offline=self.offline, max_memory=self.max_memory)
