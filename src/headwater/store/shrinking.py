"""Giving a SQLite file's free pages back to the disk. PostgreSQL looks after its own."""

import shutil

from sqlalchemy import Connection

# Writers wait while the file is written anew, so that has to be worth it.
_FREE_SHARE = 0.25
_FREE_BYTES = 2**20


def require_shrinking(connection: Connection) -> None:
    """Notes in the file that its free pages hold what must not stay. The note outlasts a kill."""
    connection.exec_driver_sql("PRAGMA user_version=1")


def shrink(connection: Connection) -> None:
    """Writes the file anew if much of it is free, or if that was required. It runs outside a transaction."""
    required, free, pages, size = (
        connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
        for name in ("user_version", "freelist_count", "page_count", "page_size")
    )
    if not (required or (free > pages * _FREE_SHARE and free * size > _FREE_BYTES)):
        return
    # The first checkpoint gives back the log's room, and the second cuts the file.
    connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    # What stays is written twice: to a temporary file, and to the log.
    if shutil.disk_usage(str(connection.engine.url.database)).free > 2 * (pages - free) * size:
        connection.exec_driver_sql("VACUUM")
        connection.exec_driver_sql("PRAGMA user_version=0")
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
