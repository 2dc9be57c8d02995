"""The counters that ids are drawn from. They also remember the ids of rows that were deleted."""

from collections.abc import Mapping

from sqlalchemy import Connection, Table, func, select, text, update

from headwater.catalog import numbers
from headwater.store.tables import metadata
from headwater.store.tables.catalog import arrival_counter

_SEQUENCE = "pg_get_serial_sequence(:table, 'id')"


def last_ids(connection: Connection) -> dict[str, int]:
    """By the table's name."""
    if connection.dialect.name == "sqlite":
        counter = text("SELECT seq FROM sqlite_sequence WHERE name = :table")
    else:
        counter = text(f"SELECT pg_sequence_last_value({_SEQUENCE})")
    return {arrival_counter.name: numbers.latest(connection)} | {
        table.name: max(
            connection.scalar(counter, {"table": table.name}) or 0,
            connection.scalar(select(func.max(table.c.id))) or 0,
        )
        for table in _counted_tables()
    }


def continue_after(connection: Connection, ids: Mapping[str, int]) -> None:
    connection.execute(update(arrival_counter).values(number=ids[arrival_counter.name]))
    for table in _counted_tables():
        values = {"table": table.name, "last": ids[table.name]}
        if ids[table.name] and connection.dialect.name != "sqlite":
            connection.execute(text(f"SELECT setval({_SEQUENCE}, :last)"), values)
        elif ids[table.name] and _never_reuses(table):
            connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :table"), values)
            connection.execute(text("INSERT INTO sqlite_sequence VALUES (:table, :last)"), values)


def skip_lost_ids(connection: Connection, replaced: Mapping[str, int]) -> None:
    """Moves a backup's counters past the ids that were given out after it was made, which apps remember.

    `replaced` has them if the database that is being replaced can still be read. The clock covers the rest.
    """
    ids, lowest = last_ids(connection), numbers.of_the_clock()
    for table in (arrival_counter, *filter(_never_reuses, _counted_tables())):
        ids[table.name] = max(ids[table.name], replaced.get(table.name, 0), lowest)
    continue_after(connection, ids)


def _counted_tables() -> list[Table]:
    return [
        table for table in metadata.sorted_tables if getattr(table.autoincrement_column, "name", "") == "id"
    ]


def _never_reuses(table: Table) -> bool:
    return bool(table.kwargs.get("sqlite_autoincrement"))
