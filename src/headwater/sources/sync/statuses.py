"""Which synced streams are due or troubled. Every page asks, so one reading serves many."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass

from headwater import clock
from headwater.sources.sync import leases as polls
from headwater.sources.sync.leases import PollStatus
from headwater.store.database import Database

# What another process did to a stream shows on pages within this time.
_LASTS = clock.SECOND
# During an import a reading is long and slow, and pages of other streams make do with the one before.
_LASTS_IN_AN_IMPORT = 3 * clock.SECOND


@dataclass
class _Reading:
    at: int
    task: asyncio.Task[dict[int, PollStatus]]
    # This process has recorded a poll since.
    outdated: bool = False
    before: "_Reading | None" = None

    def succeeded(self) -> bool:
        return self.task.done() and not self.task.cancelled() and not self.task.exception()


class Standings:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._readings: dict[int, _Reading] = {}

    def outdate(self) -> None:
        for reading in self._readings.values():
            reading.outdated = True

    def forget(self, project_id: int) -> None:
        self._readings.pop(project_id, None)

    async def read(self, project_id: int) -> dict[int, PollStatus]:
        task = self._current(project_id).task
        return task.result() if task.done() else await asyncio.shield(task)

    def spare(self, project_id: int, ids: Collection[int]) -> bool:
        """Whether a recent reading found nothing to do for these streams, so that they need not wait."""
        reading = self._readings.get(project_id)
        if reading and not reading.succeeded():
            reading = reading.before
        if not reading or not 0 <= (age := clock.now() - reading.at) < _LASTS_IN_AN_IMPORT:
            return False
        if age >= _LASTS and reading.task is self._readings[project_id].task:
            self._current(project_id)
        return reading.task.result().keys().isdisjoint(ids)

    def _current(self, project_id: int) -> _Reading:
        now, last = clock.now(), self._readings.get(project_id)
        if last is None or last.outdated or not 0 <= now - last.at < _LASTS:
            before = last and (_Reading(last.at, last.task) if last.succeeded() else last.before)
            task = asyncio.create_task(self._db.read(polls.unsettled, project_id))
            last = self._readings[project_id] = _Reading(now, task, before=before)
        return last
