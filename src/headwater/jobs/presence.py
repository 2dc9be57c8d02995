"""Which workers are alive.

Each writes a heartbeat to the database, and holds a lock on a file in its home. The system releases
that lock when the process dies, so a neighbour need not wait for the heartbeat to grow old.
"""

import asyncio
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import Connection, delete, or_, select

from headwater import clock
from headwater.errors import Unavailable
from headwater.store.database import Database, insert_or_replace
from headwater.store.tables.runs import workers

FOLDER = "workers"
BEAT_SECONDS = 5
SILENCE_SECONDS = 25


class Presence:
    def __init__(self, db: Database, home: Path, id: str, *, serves: bool) -> None:
        self.id = id
        # This is set once a heartbeat is in the database.
        self.announced = asyncio.Event()
        self._db = db
        self._home = home
        self._serves = serves
        self._lock = FileLock(home / FOLDER / id, thread_local=False)

    async def beat(self) -> None:
        try:
            if not self._lock.is_locked:
                self._lock.acquire()
        except OSError as error:
            raise Unavailable(f"Cannot write to the home: {error.strerror}.") from None
        await self._db.write(self._beat, flush=False)
        self.announced.set()

    def alive(self) -> set[str]:
        with self._db.reading() as connection:
            return {self.id, *living(connection, self._home)}

    async def leave(self) -> None:
        self._lock.release()
        # If the row has to stay, so does the released file, which says that this worker is gone.
        with suppress(Unavailable):
            await self._db.change(delete(workers).where(workers.c.id == self.id))
            Path(self._lock.lock_file).unlink(missing_ok=True)

    def _beat(self, connection: Connection) -> None:
        now = clock.now()
        row = {"id": self.id, "serves": self._serves, "seen_at": now}
        connection.execute(insert_or_replace(connection, workers), row)

    async def tidy(self) -> None:
        """Forgets the workers that died without saying so."""
        dead = [path for path in (self._home / FOLDER).glob("*") if _released(path)]
        gone = or_(
            workers.c.id.in_([path.name for path in dead]), workers.c.seen_at < clock.now() - clock.DAY
        )
        await self._db.change(delete(workers).where(gone))
        for path in dead:
            path.unlink(missing_ok=True)


def living(connection: Connection, home: Path) -> dict[str, bool]:
    """Each living worker, and whether it is a server."""
    recent = workers.c.seen_at > clock.now() - SILENCE_SECONDS * clock.SECOND
    rows = connection.execute(select(workers.c.id, workers.c.serves).where(recent))
    return {id: serves for id, serves in rows if not _released(home / FOLDER / id)}


def any_here(home: Path) -> bool:
    """Whether a worker lives on this home, for when the database cannot say."""
    return any(not _released(path) for path in (home / FOLDER).glob("*"))


def _released(path: Path) -> bool:
    """False also for a worker on another machine, which has no file here."""
    if not path.exists():
        return False
    try:
        with FileLock(path, blocking=False):
            return True
    except Timeout:
        return False
