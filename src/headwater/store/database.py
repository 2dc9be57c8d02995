"""The connection to SQLite or PostgreSQL. Queries are plain functions, run in threads."""

import asyncio
import sqlite3
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any, Literal, TypeVar, TypeVarTuple

from sqlalchemy import URL, Connection, Executable, Row, Table, event, exc, make_url, select, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.pool import QueuePool
from sqlalchemy.sql.dml import Insert, UpdateBase

from headwater.errors import Invalid, Unavailable
from headwater.priority import in_thread
from headwater.settings import Settings
from headwater.store.engines import postgres_engine, sqlite_engine
from headwater.store.outages import WriteOutage, cause_of
from headwater.store.shrinking import shrink
from headwater.store.tables.base import revisions

T = TypeVar("T")
Args = TypeVarTuple("Args")
Revision = Literal["credentials", "documents", "feeds"]

SQLITE_FILE = "headwater.db"
_READERS = 4
_POSTGRES_WRITERS = 4
_LOOK_SECONDS = 0.02
_ROWS_PER_STATEMENT = 500
# A machine that vanishes in mid-transaction would hold its locks until TCP gives up, hours later.
_BEGIN_POSTGRES = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '30s'"

_REVISIONS = select(revisions)
_last_look: ContextVar[tuple[object, dict[str, int]]] = ContextVar("last look at the revisions")
# A task can set this to have each of its writes rolled back, if the function raises just before the commit.
before_commit: ContextVar[Callable[[], None]] = ContextVar("before commit", default=lambda: None)


def database_url(settings: Settings) -> URL:
    if not settings.database_url:
        return URL.create("sqlite", database=str(settings.home / SQLITE_FILE))
    try:
        url = make_url(settings.database_url)
        if url.get_backend_name() in ("postgresql", "postgres"):
            return url.set(drivername="postgresql+psycopg")
    except (exc.ArgumentError, ValueError):
        pass
    raise Invalid("HEADWATER_DATABASE_URL must look like postgresql://user:password@host/database.")


def upsert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def insert_or_replace(connection: Connection, table: Table) -> Insert:
    """An INSERT of whole rows, each of which replaces the row with its primary key."""
    return _replacing(connection.dialect.name == "sqlite", table)


@cache
def _replacing(is_sqlite: bool, table: Table) -> Insert:
    adding = sqlite.insert(table) if is_sqlite else postgresql.insert(table)
    others = {column.name: adding.excluded[column.name] for column in table.c if not column.primary_key}
    return adding.on_conflict_do_update(index_elements=table.primary_key, set_=others)


def lock(connection: Connection, name: str) -> None:
    """Until this transaction ends, others that lock `name` wait. SQLite has one writer anyway."""
    if connection.dialect.name != "sqlite":
        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext(%s))", (name,))


def batches(values: Sequence[T], size: int = _ROWS_PER_STATEMENT) -> Iterator[Sequence[T]]:
    """Slices of `size`. By default each fits in one statement."""
    for start in range(0, len(values), size):
        yield values[start : start + size]


class Database:
    # This is replaced whenever this process writes a table that has a revision.
    _changes = object()

    def __init__(self, url: URL) -> None:
        self.url = url
        self.is_sqlite = url.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self.engine = sqlite_engine(url, _READERS + 2)
        else:
            self.engine = postgres_engine(url, _READERS + _POSTGRES_WRITERS)
        event.listen(self.engine, "after_execute", _note_change)
        self.outage = WriteOutage()
        self._readers = ThreadPoolExecutor(_READERS, "read")
        self._writers = ThreadPoolExecutor(1 if self.is_sqlite else _POSTGRES_WRITERS, "write")
        self._inline: sqlite3.Connection | None = None

    async def read(self, query: Callable[[Connection, *Args], T], *args: *Args) -> T:
        """Runs `query` outside a transaction: each of its statements sees what is committed by then."""

        def call() -> T:
            with self.reading() as connection:
                return query(connection, *args)

        if self.is_sqlite:
            return await in_thread(self._readers, call)
        # A reader of PostgreSQL mostly waits for it, and the event loop has that time for other requests.
        return await asyncio.wrap_future(self._readers.submit(call))

    async def read_one_moment(self, query: Callable[[Connection, *Args], T], *args: *Args) -> T:
        """Like `read`, but no statement of `query` sees what is committed after its first."""

        def call(connection: Connection) -> T:
            connection.exec_driver_sql("BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ")
            try:
                return query(connection, *args)
            finally:
                if not connection.invalidated:
                    connection.exec_driver_sql("ROLLBACK")

        return await self.read(call)

    async def write(self, change: Callable[[Connection, *Args], T], *args: *Args, flush: bool = True) -> T:
        """Runs `change` in one transaction, which is on disk when this returns.

        Without `flush` it survives a killed process, but a power cut only once a later write is flushed.
        That is for work that nobody was told is done, and that is simply done again.

        A thread cannot be cancelled. So a cancelled write that has begun is waited for, or it could commit
        after whatever its caller does next.
        """
        check = before_commit.get()

        def call() -> T:
            with self.writing(flush=flush) as connection:
                result = change(connection, *args)
                check()
                return result

        job = self._writers.submit(call)
        try:
            return await asyncio.wrap_future(job)
        except asyncio.CancelledError:
            job.cancel()
            while not job.done():
                with suppress(Exception, asyncio.CancelledError):
                    await asyncio.wrap_future(job)
            raise

    async def rows(self, query: Executable) -> Sequence[Row[*tuple[Any, ...]]]:
        return await self.read(lambda connection: connection.execute(query).all())

    async def first_row(self, query: Executable) -> Row[*tuple[Any, ...]] | None:
        return await self.read(lambda connection: connection.execute(query).first())

    async def scalar(self, query: Executable) -> Any:
        return await self.read(lambda connection: connection.scalar(query))

    async def change(self, statement: Executable, *, flush: bool = True) -> int:
        """Writes one statement, and returns how many rows it touched."""
        return await self.write(lambda connection: connection.execute(statement).rowcount, flush=flush)

    async def revision(self, name: Revision) -> int:
        """A number that rises whenever any process writes a table of that revision."""
        # One request asks many times in a row, and one look at the database serves them all.
        task = weakref.ref(asyncio.current_task() or self)
        occasion = (self, task, Database._changes, time.monotonic() // _LOOK_SECONDS)
        seen, numbers = _last_look.get((None, {}))
        if seen != occasion:
            numbers = await self._read_revisions()
            _last_look.set((occasion, numbers))
        return numbers[name]

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except exc.DBAPIError as error:
            if not (
                isinstance(error, exc.OperationalError) or error.connection_invalidated or cause_of(error)
            ):
                raise
            self.outage.failed(error)
            reason = cause_of(error) or str(error.orig).strip().partition("\n")[0]
            raise Unavailable(f"The database is not available: {reason}", retry_after=2) from error

    @contextmanager
    def writing(self, *, flush: bool = True) -> Iterator[Connection]:
        with self.reading() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql(f"PRAGMA synchronous={'FULL' if flush else 'NORMAL'}")
                self.outage.begin_sqlite(connection)
            else:
                connection.exec_driver_sql(
                    f"{_BEGIN_POSTGRES}; SET LOCAL lock_timeout = {self.outage.postgres_patience()}"
                    + "; SET LOCAL synchronous_commit = off" * (not flush)
                )
            connection.info["changed"] = changed = set[str]()
            try:
                yield connection
                # Sorting keeps two writers from waiting for each other's rows.
                for name in sorted(changed):
                    raising = update(revisions).where(revisions.c.name == name)
                    connection.execute(raising.values(number=revisions.c.number + 1))
                connection.exec_driver_sql("COMMIT")
                self.outage.succeeded(is_sqlite=self.is_sqlite)
                if changed:
                    Database._changes = object()
            except BaseException:
                # Dropping the connection rolls back, whatever state the failure left it in.
                connection.invalidate()
                raise

    def is_locked(self, seconds: float) -> bool:
        """Whether another program keeps SQLite's write lock that long. A write would wait far longer."""
        if self.is_sqlite:
            with closing(sqlite3.connect(str(self.url.database), timeout=seconds)) as probe:
                try:
                    probe.execute("BEGIN IMMEDIATE")
                except sqlite3.OperationalError as error:
                    return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
        return False

    async def shrink(self) -> None:
        def call() -> None:
            with self.reading() as connection:
                shrink(connection)

        if self.is_sqlite:
            await asyncio.get_running_loop().run_in_executor(self._writers, call)

    def empty_caches(self) -> None:
        """Each idle connection to SQLite holds up to 2 MB of pages."""
        if self.is_sqlite and isinstance(pool := self.engine.pool, QueuePool):
            with ExitStack() as taken:
                for _ in range(pool.checkedin()):
                    taken.enter_context(self.reading()).exec_driver_sql("PRAGMA shrink_memory")

    def close(self) -> None:
        self.outage.closing = True
        self._readers.shutdown()
        self._writers.shutdown()
        if self._inline:
            self._inline.close()
        self.engine.dispose()

    async def _read_revisions(self) -> dict[str, int]:
        if not self.is_sqlite:
            return await self.read(_revisions)
        # Every request begins here. A WAL reader never waits, and a thread would cost more than the query.
        self._inline = self._inline or sqlite3.connect(str(self.url.database), check_same_thread=False)
        return dict(self._inline.execute("SELECT name, number FROM revisions"))


def _revisions(connection: Connection) -> dict[str, int]:
    return dict(connection.execute(_REVISIONS).all())


def _note_change(
    connection: Connection, statement: Any, multiparams: Any, params: Any, options: Any, result: Any
) -> None:
    if isinstance(statement, UpdateBase) and (name := getattr(statement.table, "info", {}).get("revision")):
        connection.info.setdefault("changed", set()).add(name)
