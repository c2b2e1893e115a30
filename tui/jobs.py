"""The app's jobs: started here, awaited by a screen, and all stopped before the app ends."""

import asyncio
from collections.abc import Callable
from typing import TypeVar
from weakref import WeakSet

from toktui.engine.base.context import Context
from toktui.engine.base.jobs import AnyJob, Job

Result = TypeVar("Result")

_FIRST_WAKE_SECONDS = 0.004
_LONGEST_WAKE_SECONDS = 0.05
_NICENESS = 7
"""How far a job's priority is lowered. It uses every core, and would slow the keys' handling."""


class Jobs:
    def __init__(self, is_offline: Callable[[], bool]) -> None:
        self._is_offline = is_offline
        self._started: list[AnyJob] = []
        self._hidden: WeakSet[AnyJob] = WeakSet()

    @property
    def running(self) -> list[AnyJob]:
        """The jobs that the header shows, oldest first. Short loading steps are left out."""
        return [job for job in self._unfinished() if job not in self._hidden]

    @property
    def idle(self) -> bool:
        return not self._unfinished()

    async def finish(self, job: Job[Result]) -> Result | Exception:
        """Run a job, and return its result or its error. Cancelling the wait cancels the job."""
        job.niceness = _NICENESS
        if job not in self._hidden:
            job.context.memory.is_hosted = True
            for other in self.running:
                job.context.memory.has_company = other.context.memory.has_company = True
        self._started = [*self._unfinished(), job.start()]
        try:
            while not job.wait(0):
                await asyncio.sleep(
                    min(_FIRST_WAKE_SECONDS + job.seconds / 8, _LONGEST_WAKE_SECONDS)
                )
        except asyncio.CancelledError:
            job.cancel()
            raise
        if job.error is None:
            return job.result()
        return job.error if isinstance(job.error, Exception) else RuntimeError(job.error)

    async def fetch(self, work: Callable[[Context], Result]) -> Result | Exception:
        """Do a short piece of blocking work, such as loading a file, without showing it."""
        job = Job(work, title="Loading", offline=self._is_offline())
        self._hidden.add(job)
        return await self.finish(job)

    def cancel_all(self) -> None:
        for job in self._unfinished():
            job.cancel()

    def stop_all(self) -> None:
        """Cancel every job, and wait until each has cleaned up."""
        self.cancel_all()
        for job in self._unfinished():
            job.wait()

    def _unfinished(self) -> list[AnyJob]:
        return [job for job in self._started if not job.wait(0)]
