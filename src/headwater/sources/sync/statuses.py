"""Which polled subscriptions are due or failing. Every page asks, so one answer serves for a moment."""

import asyncio

from headwater import clock
from headwater.sources.sync import leases
from headwater.sources.sync.leases import PollStatus
from headwater.store.database import Database

# What another process did to a subscription shows on pages within this time.
_LASTS = clock.SECOND


class PollStatuses:
    def __init__(self, db: Database) -> None:
        self._db = db
        # For each project: when it was asked, at which revision of the feeds, and the answer.
        self._latest: dict[int, tuple[int, int, asyncio.Task[dict[int, PollStatus]]]] = {}

    def forget(self) -> None:
        self._latest.clear()

    async def read(self, project_id: int) -> dict[int, PollStatus]:
        now, revision = clock.now(), await self._db.revision("feeds")
        latest = self._latest.get(project_id)
        if not latest or latest[1] != revision or not 0 <= now - latest[0] < _LASTS:
            task = asyncio.create_task(self._db.read(leases.unsettled, project_id))
            latest = self._latest[project_id] = (now, revision, task)
        return latest[2].result() if latest[2].done() else await asyncio.shield(latest[2])
