"""Asking for jobs, and doing them.

A job is a kind and one string, such as an id: never a secret. What it must remember is in our own tables,
so the queue is disposable, and neither a backup nor a move copies it. Asking never waits and never fails,
and does nothing in a process that is not working on that kind, such as a short command. So each kind
comes with a routine that finds its outstanding work in the tables and asks again.
"""

from __future__ import annotations

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headwater.errors import HeadwaterError, TooMany, Unavailable
from headwater.jobs import believed_time
from headwater.jobs.kinds import JobKind, Routine, chore
from headwater.jobs.presence import BEAT_SECONDS, Presence, living
from headwater.shared_call import SharedCall
from headwater.store.database import Database, before_commit

if TYPE_CHECKING:
    from headwater.jobs.engine import Engine

# Where DBOS keeps its own tables, beside a SQLite database. On PostgreSQL it has the schema `dbos`.
QUEUE_FILE = "queue.db"
LOOK_SECONDS = 1.0
RETRY_SECONDS = 5.0
# DBOS needs about this long to record that a job has ended, and only then can the next one start.
_RECORDING_SECONDS = 0.05
# Importing DBOS would compete with a server's first answers.
_FIRST_PAGES_SECONDS = 0.3
_STOP_SECONDS = 5

log = logging.getLogger(__name__)


class Jobs:
    def __init__(self, db: Database, home: Path) -> None:
        self.worker_id = ""
        self._db = db
        self._home = home
        self._kinds: dict[str, JobKind] = {}
        # What was asked for and has not reached the engine yet, oldest first.
        self._requests: dict[tuple[str, str], Callable[[Engine], None]] = {}
        self._wake = asyncio.Event()
        self._executing: dict[tuple[str, str], asyncio.Task[Any]] = {}
        self._launch: SharedCall[Engine] | None = None

    def enqueue(self, kind: str, argument: str = "", *, partition: str = "", delay: float = 0) -> None:
        """Asks for a job, unless the same one waits or is under way.

        The jobs of one partition run one at a time. By default each argument is a partition.
        """
        self._ask(kind, argument, lambda engine: engine.enqueue(kind, argument, partition, delay))

    def debounce(
        self, kind: str, argument: str = "", *, quiet: float, at_most: float, partition: str = ""
    ) -> None:
        """Asks for a job once nobody has for `quiet` seconds, or `at_most` seconds after the first call.

        A call made while the job is under way leads to another after it, so no change is overlooked.
        """
        self._ask(kind, argument, lambda engine: engine.debounce(kind, argument, partition, quiet, at_most))

    def cancel(self, kind: str, argument: str = "") -> None:
        """Takes a job that has not started out of the queue."""
        self._ask(kind, argument, lambda engine: engine.cancel(kind, argument))

    async def are_served(self) -> bool:
        """Whether a server is running, which will do the outstanding work."""
        return any((await self._db.read(living, self._home)).values())

    @asynccontextmanager
    async def working(
        self, kinds: Iterable[JobKind], routines: Sequence[Routine] = (), *, serves: bool = True
    ) -> AsyncIterator[None]:
        """Does jobs and routines while the block lasts. Jobs under way are then left for the next worker.

        Entering needs neither disk nor database, so a server starts whatever state they are in.
        """
        # DBOS needs this, and while it is half imported, building a query fails in every other thread.
        import_module("sqlalchemy.orm")
        self.worker_id = secrets.token_hex(8)
        self._kinds = {kind.name: kind for kind in kinds}
        self._presence = presence = Presence(self._db, self._home, self.worker_id, serves=serves)
        tending = Routine(self._tend, 0, first_after_seconds=_FIRST_PAGES_SECONDS if serves else 0)
        believed = believed_time.BelievedTime(self._home)
        following = Routine(believed.follow, believed_time.LOOK_SECONDS)
        own = [Routine(presence.beat, BEAT_SECONDS), following, tending, chore(self._tidy)]
        tasks = [asyncio.create_task(_repeat(routine, believed)) for routine in (*own, *routines)]
        try:
            yield
        finally:
            self._kinds = {}
            await _stop([*tasks, *self._executing.values()])
            if self._launch:
                with suppress(Exception):
                    await asyncio.to_thread((await self._launch.result()).close)
            self._launch = None
            self._requests.clear()
            await presence.leave()

    def _ask(self, kind: str, argument: str, request: Callable[[Engine], None]) -> None:
        if kind in self._kinds:
            self._requests[kind, argument] = request
            self._wake.set()

    async def _tend(self) -> None:
        engine = await self._engine()
        self._wake.clear()
        for key, request in list(self._requests.items()):
            await asyncio.to_thread(request, engine)
            if self._requests[key] is request:
                del self._requests[key]
        await asyncio.to_thread(engine.tend, self._presence.alive)
        with suppress(TimeoutError):
            async with asyncio.timeout(LOOK_SECONDS):
                await self._wake.wait()

    async def _tidy(self) -> None:
        await self._presence.tidy()
        await asyncio.to_thread((await self._engine()).sweep)

    async def _engine(self) -> Engine:
        # Other workers would take this one's jobs back if they did not know that it lives.
        await self._presence.announced.wait()
        if self._launch is None or self._launch.failed:
            loop = asyncio.get_running_loop()
            self._launch = SharedCall(asyncio.to_thread(self._start, self._kinds, loop))
        # A thread cannot be cancelled, so `working` has to be able to wait for it.
        return await self._launch.result()

    def _start(self, kinds: dict[str, JobKind], loop: asyncio.AbstractEventLoop) -> Engine:
        from headwater.jobs.engine import Engine

        url = self._db.url
        if self._db.is_sqlite:
            # In a file of its own, DBOS never holds the write lock that pages and imports need.
            url = url.set(database=str(self._home / QUEUE_FILE))
        return Engine(url, self.worker_id, kinds, loop, self._attempt)

    async def _attempt(self, kind: str, argument: str) -> float | None:
        task = asyncio.current_task()
        # A process that was taken for dead can be handed a job that it is still doing.
        if earlier := self._executing.get((kind, argument)):
            await _stop([earlier])
        if kind not in self._kinds or task is None:
            raise asyncio.CancelledError
        self._executing[kind, argument] = task
        try:
            await self._kinds[kind].run(argument)
        except Exception as error:
            _log_failure(kind, error)
            if isinstance(error, Unavailable | TooMany):
                return error.retry_after or 0
        finally:
            del self._executing[kind, argument]
            task.get_loop().call_later(_RECORDING_SECONDS, self._wake.set)
        return None


async def _repeat(routine: Routine, believed: believed_time.BelievedTime) -> None:
    if routine.goes_by_age:
        # The clock may also leap while the routine is under way.
        before_commit.set(believed.require_caught_up)
    pause = routine.first_after_seconds
    while True:
        await asyncio.sleep(pause)
        pause = routine.pause_seconds
        if routine.goes_by_age:
            await believed.caught_up()
        try:
            await routine.run()
        except Exception as error:
            _log_failure(getattr(routine.run, "__qualname__", ""), error)
            pause = max(pause, RETRY_SECONDS)


def _log_failure(name: str, error: Exception) -> None:
    if isinstance(error, HeadwaterError):
        log.warning("Background work failed", extra={"job": name, "cause": error.message})
    else:
        log.error("Background work crashed", extra={"job": name}, exc_info=error)


async def _stop(tasks: Sequence[asyncio.Task[Any]]) -> None:
    # A library may swallow a cancellation, and a routine would then go on for ever.
    while running := [task for task in tasks if not task.done()]:
        for task in running:
            task.cancel()
        await asyncio.wait(running, timeout=_STOP_SECONDS)
    await asyncio.gather(*tasks, return_exceptions=True)
