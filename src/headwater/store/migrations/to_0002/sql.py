"""Plain SQL that reads alike on both databases, for the steps that carry rows over."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op


def is_sqlite() -> bool:
    return op.get_bind().dialect.name == "sqlite"


def run(statement: str, **values: Any) -> sa.CursorResult[*tuple[Any, ...]]:
    return op.get_bind().execute(sa.text(statement), values)


def insert(table: str, rows: Sequence[Mapping[str, Any]]) -> None:
    if rows:
        places = ", ".join(f":{name}" if is_sqlite() else f"%({name})s" for name in rows[0])
        names = ", ".join(f'"{name}"' for name in rows[0])
        op.get_bind().exec_driver_sql(f"INSERT INTO {table} ({names}) VALUES ({places})", list(rows))


def last_id(table: str) -> int:
    """The highest id that the table ever gave out, also to a row that was deleted."""
    if is_sqlite():
        counter = "SELECT seq FROM sqlite_sequence WHERE name = :table"
    else:
        counter = "SELECT pg_sequence_last_value(pg_get_serial_sequence(:table, 'id'))"
    return max(run(counter, table=table).scalar() or 0, run(f"SELECT max(id) FROM {table}").scalar() or 0)


def continue_ids(table: str, last: int) -> None:
    if last and is_sqlite():
        run("DELETE FROM sqlite_sequence WHERE name = :table", table=table)
        run("INSERT INTO sqlite_sequence VALUES (:table, :last)", table=table, last=last)
    elif last:
        run("SELECT setval(pg_get_serial_sequence(:table, 'id'), :last)", table=table, last=last)
