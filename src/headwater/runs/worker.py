"""The background work of a process: executing runs and, in a server, schedules, polling and chores."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

# DBOS needs this, and while it is half imported, building a query fails in every other thread.
import sqlalchemy.orm  # noqa: F401
from sqlalchemy import Connection, or_, select, update

from headwater.errors import HeadwaterError, Unavailable
from headwater.runs.context import Mode
from headwater.runs.execution import execute
from headwater.runs.presence import BEAT_SECONDS, Presence, living
from headwater.runs.record import ACTIVE, ATTENDED, QUEUE_FILE, end
from headwater.runs.runs import Runs
from headwater.runs.schedules import fire_due
from headwater.sources.sync.service import Sync
from headwater.store.tables.runs import runs

if TYPE_CHECKING:
    from headwater.runs.durable import Durable

LOOK_SECONDS = 1.0
SCHEDULE_SECONDS = 2.0
CHORE_SECONDS = 3600.0
# Chores wait this long after a start, so that they do not compete with the first pages.
FIRST_CHORE_SECONDS = 5.0
RETRY_SECONDS = 5.0
IDLE_SECONDS = 120.0

Job = Callable[[], Awaitable[object]]

# Two indexes find these. An ORDER BY, or IS NOT NULL, would have SQLite read every run instead.
_UNSETTLED = select(
    runs.c.id, runs.c.feed_id, runs.c.kind, runs.c.status, runs.c.worker, runs.c.created_at
).where(or_(runs.c.status.in_(ACTIVE), runs.c.worker > ""))

log = logging.getLogger(__name__)


@asynccontextmanager
async def working(
    service: Runs, modes: Mapping[str, Mode], sync: Sync, chores: Sequence[Job], *, schedules: bool = True
) -> AsyncIterator[None]:
    """When the block ends, the runs under way are left for the next worker to resume."""
    worker = Worker(service, modes, serves=schedules)
    loops = [_repeat(worker.presence.beat, BEAT_SECONDS), worker.look_out()]
    if schedules:
        loops += [
            _repeat(partial(fire_due, service), SCHEDULE_SECONDS),
            _poll(sync),
            _do_chores([*chores, service.tidy, worker.presence.tidy]),
        ]
    tasks = [asyncio.create_task(loop) for loop in loops]
    try:
        yield
    finally:
        await _stop(tasks)
        await worker.close()


class Worker:
    def __init__(self, service: Runs, modes: Mapping[str, Mode], *, serves: bool) -> None:
        self.presence = Presence(service.db, service.settings.home, serves=serves)
        self._runs = service
        self._modes = modes
        self._executing: dict[str, asyncio.Task[Any]] = {}
        # DBOS polls the database, so it is launched for a run and closed when there have been none.
        self._launch: asyncio.Task[Durable] | None = None
        self._needed_at = 0.0
        self._closing = False

    async def look_out(self) -> None:
        while True:
            self._runs.changed.clear()
            pause = LOOK_SECONDS if await _attempt(self._dispatch) else RETRY_SECONDS
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._runs.changed.wait()

    async def close(self) -> None:
        self._closing = True
        await _stop(list(self._executing.values()))
        await self._rest()
        await _attempt(self.presence.leave)

    async def _dispatch(self) -> None:
        """Hands DBOS the active runs that no living process is executing."""
        db = self._runs.db
        rows = await db.read(_unsettled)
        if rows:
            self._needed_at = time.monotonic()
        elif time.monotonic() > self._needed_at + IDLE_SECONDS:
            await self._rest()
        if all(row.id in self._executing for row in rows):
            return
        others = await self.presence.alive() - {self.presence.id}
        held = {row.id: row for row in rows if row.worker in others or row.id in self._executing}
        # A cancelled run takes a moment to stop, and its feed's next run waits for that.
        busy = {row.feed_id for row in held.values() if row.kind not in ATTENDED}
        waiting = {}
        for row in rows:
            if row.id in held:
                continue
            if row.status not in ACTIVE:
                await db.write(
                    Connection.execute, update(runs).where(runs.c.id == row.id).values(worker=None)
                )
            elif row.kind in ATTENDED or row.feed_id not in busy:
                waiting[row.id] = row.kind
        if waiting:
            durable = await self._durable()
            for run_id in await asyncio.to_thread(durable.dispatch, waiting, self._alive):
                await db.write(end, run_id, "failed", "The run was interrupted too often. See the log.")

    async def _rest(self) -> None:
        if self._launch:
            with suppress(Exception):
                await asyncio.to_thread((await asyncio.shield(self._launch)).close)
            self._launch = None

    def _alive(self) -> set[str]:
        with self._runs.db.reading() as connection:
            return {self.presence.id, *living(connection, self._runs.settings.home)}

    async def _durable(self) -> Durable:
        if self._launch is None or (self._launch.done() and self._launch.exception()):
            await self.presence.beat()
            self._launch = asyncio.create_task(asyncio.to_thread(self._start, asyncio.get_running_loop()))
        # A thread cannot be cancelled, so `close` has to be able to wait for it.
        return await asyncio.shield(self._launch)

    def _start(self, loop: asyncio.AbstractEventLoop) -> Durable:
        from headwater.runs.durable import Durable

        url = self._runs.db.url
        if self._runs.db.is_sqlite:
            # In a file of its own, DBOS never holds the write lock that pages and imports need.
            url = url.set(database=str(self._runs.settings.home / QUEUE_FILE))
        return Durable(url, self.presence.id, loop, self._execute)

    async def _execute(self, run_id: str) -> None:
        task = asyncio.current_task()
        if self._closing or task is None:
            raise asyncio.CancelledError
        # A process that was taken for dead can be handed a run that it is still executing.
        if earlier := self._executing.get(run_id):
            await _stop([earlier])
        self._executing[run_id] = task
        try:
            while True:
                try:
                    return await execute(self._runs, self._modes, run_id, self.presence.id)
                except Unavailable as error:
                    log.warning("Run waits for the database", extra={"run": run_id, "cause": error.message})
                await asyncio.sleep(RETRY_SECONDS)
        finally:
            del self._executing[run_id]
            self._runs.changed.set()


def _unsettled(connection: Connection) -> Sequence[Any]:
    return sorted(connection.execute(_UNSETTLED), key=lambda row: row.created_at)


async def _attempt(job: Job) -> bool:
    """Whether the job succeeded. No failure gets past here, so none ends a loop."""
    name = getattr(getattr(job, "func", job), "__qualname__", "")
    try:
        await job()
    except HeadwaterError as error:
        log.warning("Background work failed", extra={"job": name, "cause": error.message})
    except Exception:
        log.exception("Background work crashed", extra={"job": name})
    else:
        return True
    return False


async def _repeat(job: Job, seconds: float) -> None:
    while True:
        await asyncio.sleep(seconds if await _attempt(job) else RETRY_SECONDS)


async def _poll(sync: Sync) -> None:
    async def poll() -> None:
        await asyncio.sleep(await sync.poll_due())

    await _repeat(poll, 0)


async def _do_chores(chores: Sequence[Job]) -> None:
    await asyncio.sleep(FIRST_CHORE_SECONDS)
    while True:
        for chore in chores:
            await _attempt(chore)
        await asyncio.sleep(CHORE_SECONDS)


async def _stop(tasks: Sequence[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
