"""Copying every table from one database to another, of either kind, and checking the copy."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import blake2b
from typing import Any

from sqlalchemy import Connection, Row, Table, delete, exc, insert, select, text

from headwater.errors import Conflict
from headwater.operations.counters import continue_after, last_ids
from headwater.store.database import Database, lock
from headwater.store.tables import metadata
from headwater.store.tables.catalog import derived_versions

IN_USE = "A server or a run is using this database. Stop it first."

_BATCH = 500
# These describe the processes of one database, and mean nothing in another.
_LOCAL = ("revisions", "workers")
# What opening a new home creates by itself.
_ROWS_WHEN_NEW = {"projects": 1, "users": 1, "feeds": 1, "subscriptions": 1, "arrival_counter": 1}


@contextmanager
def snapshot(db: Database) -> Iterator[Connection]:
    """A connection that sees one moment, while others go on writing."""
    with db.reading() as connection:
        if db.is_sqlite:
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        try:
            yield connection
        finally:
            connection.invalidate()


def copy_tables(source: Connection, target: Connection) -> dict[str, int]:
    """Replaces what `target` holds, inside its transaction. Returns how many rows each table has."""
    lock(target, "schema")
    for table in reversed(_tables()):
        target.execute(delete(table))
    counts = {}
    for table in _tables():
        sent = _Tally()
        for rows in _batches(source, table):
            sent.add(rows)
            try:
                target.execute(insert(table), [row._asdict() for row in rows])
            except (exc.DataError, exc.IntegrityError) as error:
                reason = str(error.orig).partition("\n")[0]
                raise Conflict(
                    f"A row of {table.name} was refused, so nothing was copied: {reason}"
                ) from None
        arrived = _Tally()
        for rows in _batches(target, table):
            arrived.add(rows)
        if (sent.count, sent.digest) != (arrived.count, arrived.digest):
            raise Conflict(f"The copy of {table.name} differs from the original, so nothing was copied.")
        counts[table.name] = sent.count
    continue_after(target, last_ids(source))
    # The search index is not copied. Without its version, it is made again in the background.
    target.execute(delete(derived_versions).where(derived_versions.c.name == "terms"))
    if target.dialect.name != "sqlite":
        target.exec_driver_sql("ANALYZE")
    return counts


def holds_data(connection: Connection) -> bool:
    return any(
        connection.execute(
            select(text("1")).select_from(table).offset(_ROWS_WHEN_NEW.get(table.name, 0)).limit(1)
        ).first()
        for table in _tables()
        if table.name not in ("sign_in_links", "derived_versions")
    )


class _Tally:
    """Rows, summed so that their order does not matter: the two databases sort text differently."""

    def __init__(self) -> None:
        self.count = self.digest = 0

    def add(self, rows: Sequence[Row[Any]]) -> None:
        self.count += len(rows)
        self.digest += sum(int.from_bytes(blake2b(repr(tuple(row)).encode()).digest()) for row in rows)


def _tables() -> list[Table]:
    return [table for table in metadata.sorted_tables if table.name not in _LOCAL]


def _batches(connection: Connection, table: Table) -> Iterator[Sequence[Row[Any]]]:
    return connection.execute(select(table).execution_options(yield_per=_BATCH)).partitions()
