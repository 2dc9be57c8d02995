"""Which polled subscriptions are due or failing. Every page asks, so one answer serves for a moment."""

from typing import NamedTuple

from headwater import clock
from headwater.shared_call import SharedCall
from headwater.sources.sync import leases
from headwater.sources.sync.leases import PollStatus
from headwater.store.database import Database

# What another process did to a subscription shows on pages within this time.
_LASTS = clock.SECOND


class _Answer(NamedTuple):
    asked_at: int
    feeds_revision: int
    statuses: SharedCall[dict[int, PollStatus]]


class PollStatuses:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._latest: dict[int, _Answer] = {}

    def forget(self) -> None:
        self._latest.clear()

    async def read(self, project_id: int) -> dict[int, PollStatus]:
        now, revision = clock.now(), await self._db.revision("feeds")
        latest = self._latest.get(project_id)
        if not latest or latest.feeds_revision != revision or not 0 <= now - latest.asked_at < _LASTS:
            statuses = SharedCall(self._db.read(leases.unsettled, project_id))
            latest = self._latest[project_id] = _Answer(now, revision, statuses)
        return await latest.statuses.result()
