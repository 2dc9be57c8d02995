"""A database that can be read but not written: its disk is full, or another program holds its lock."""

import asyncio
import os
import shutil
import time
from collections.abc import Awaitable
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, exc

from headwater.errors import Unavailable

BUSY_SECONDS = 60
# A lock counts as an outage after the first time, and writes stop waiting for it after the second.
NOTICE_SECONDS = 2.0
PATIENCE_SECONDS = 30.0
_TRY_MILLISECONDS = 200
# On a nearly full disk small writes succeed between the failures, so one success proves nothing.
_FULL_SECONDS = 20

_RESERVE_FILE = "reserve"
_RESERVE_BYTES = 2**20
_BYTES_TO_OPEN = 2**16

_LOCKED = "another program has locked the database"
_FULL = "the server's disk is full"
_READ_ONLY = "the database is set to be read-only"
_UNWRITABLE = "the server's disk is full or cannot be written"


class WriteOutage:
    """What this process's latest writes have shown."""

    def __init__(self) -> None:
        self.closing = False
        # Why nothing can be stored now, as the end of a sentence that any reader may see.
        self.cause: str | None = None
        self._seen_at = 0.0
        self._locked_since = 0.0
        self._attempts: set[asyncio.Task[bool]] = set()

    async def attempt(self, write: Awaitable[object]) -> bool:
        """For a write that reading can do without: whether it was done soon. It may still be done later."""

        async def succeeds() -> bool:
            with suppress(Unavailable):
                await write
                return True
            return False

        task = asyncio.create_task(succeeds())
        self._attempts.add(task)
        task.add_done_callback(self._attempts.discard)
        await asyncio.wait([task], timeout=0 if self.cause else NOTICE_SECONDS)
        return task.done() and task.result()

    def begin_sqlite(self, connection: Connection) -> None:
        """Takes the write lock. All writes share one wait for it, or a queue of them would wait for hours."""
        if self.cause != _LOCKED or time.monotonic() > self._seen_at + PATIENCE_SECONDS:
            self._locked_since = time.monotonic()
        connection.exec_driver_sql(f"PRAGMA busy_timeout={_TRY_MILLISECONDS}")
        try:
            while True:
                try:
                    # IMMEDIATE waits for the write lock now; taking it later can fail without waiting.
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                    return
                except exc.OperationalError as error:
                    waited = time.monotonic() - self._locked_since
                    if cause_of(error) != _LOCKED or waited > PATIENCE_SECONDS or self.closing:
                        raise
                    if waited > NOTICE_SECONDS:
                        self.failed(error)
        finally:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}")

    def postgres_patience(self) -> str:
        """How long a write waits for a lock. Once one has given up, those behind it do not wait as long."""
        return f"'{NOTICE_SECONDS if self.cause == _LOCKED else PATIENCE_SECONDS}s'"

    def failed(self, error: exc.DBAPIError) -> None:
        if cause := cause_of(error):
            self.cause, self._seen_at = cause, time.monotonic()

    def succeeded(self, *, is_sqlite: bool) -> None:
        # SQLite has one lock. In PostgreSQL, another table may still be locked.
        if (is_sqlite and self.cause == _LOCKED) or time.monotonic() > self._seen_at + _FULL_SECONDS:
            self.cause = None


def cause_of(error: exc.DBAPIError) -> str | None:
    code = getattr(error.orig, "sqlite_errorname", None) or getattr(error.orig, "sqlstate", None) or ""
    if code.startswith(("SQLITE_BUSY", "55P03")):
        return _LOCKED
    if code == "25006":
        return _READ_ONLY
    if code in ("SQLITE_FULL", "53100"):
        return _FULL
    return _UNWRITABLE if code.startswith(("SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN")) else None


def keep_reserve(home: Path) -> None:
    """Holds some room back, since even to read its file SQLite must first write an index beside it."""
    with suppress(OSError), (home / _RESERVE_FILE).open("ab") as reserve:
        if shutil.disk_usage(home).free > 2 * _RESERVE_BYTES:
            # The bytes are random because some file systems compress.
            reserve.write(os.urandom(max(_RESERVE_BYTES - reserve.tell(), 0)))


def spend_reserve_if_full(home: Path) -> None:
    """It spends only what one start needs, because whatever filled the disk may take that too."""
    with suppress(OSError):
        if shutil.disk_usage(home).free < _BYTES_TO_OPEN:
            reserve = home / _RESERVE_FILE
            os.truncate(reserve, max(reserve.stat().st_size - _BYTES_TO_OPEN, 0))
