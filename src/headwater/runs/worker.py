"""Runs as jobs. Starting a run only writes its row, and a worker in any process hands that to the queue."""

import time
from collections.abc import Mapping

from sqlalchemy import select

from headwater.jobs.kinds import JobKind, Routine
from headwater.jobs.service import Jobs
from headwater.runs.context import Mode, RunServices
from headwater.runs.execution import execute
from headwater.runs.record import ACTIVE
from headwater.runs.service import FEED_QUEUE, INTERACTIVE_QUEUE, Runs
from headwater.store.tables.runs import runs

LOOK_SECONDS = 1.0
# A run that is still active is asked for again this often, in case an outage or a restore lost its job.
ASK_AGAIN_SECONDS = 15.0

# An ORDER BY would have SQLite read every run instead of the index of statuses.
_ACTIVE_RUNS = select(runs.c.id, runs.c.feed_id, runs.c.kind).where(runs.c.status.in_(ACTIVE))


class RunWorker:
    def __init__(self, services: RunServices, service: Runs, jobs: Jobs, modes: Mapping[str, Mode]) -> None:
        self.kinds = [JobKind(name, self._execute) for name in (FEED_QUEUE, INTERACTIVE_QUEUE)]
        self.routine = Routine(self._enqueue_active, LOOK_SECONDS)
        self._services, self._runs, self._jobs, self._modes = services, service, jobs, modes
        self._asked_at: dict[str, float] = {}

    async def _execute(self, run_id: str) -> None:
        await execute(self._services, self._modes, run_id, self._jobs.worker_id)

    async def _enqueue_active(self) -> None:
        rows = await self._services.db.rows(_ACTIVE_RUNS)
        now = time.monotonic()
        self._asked_at = {id: at for id, at in self._asked_at.items() if now < at + ASK_AGAIN_SECONDS}
        for row in rows:
            if row.id not in self._asked_at:
                self._asked_at[row.id] = now
                self._runs.enqueue(row.id, row.feed_id, row.kind)
