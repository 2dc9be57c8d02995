"""Lists that go into a statement, or come out of one, as a single value.

A statement with a parameter for each member is put together anew at every call. And SQLite lets another
thread take the interpreter at each row that it is given or gives.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import msgspec
from sqlalchemy import ARRAY, JSON, ColumnElement, Connection, Table, Text, bindparam, cast, func, insert
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from headwater.store.database import batches


class _OneOf(FunctionElement[bool]):
    inherit_cache = True


@compiles(_OneOf)
def _written(test: _OneOf, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(part, **options) for part in test.clauses)
    if compiler.dialect.name == "sqlite":
        return f"({column} IN (SELECT value FROM json_each({values})))"
    return f"({column} = ANY({values}))"


def one_of(column: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
    """The statement's parameter of that name is a list."""
    return _OneOf(column, bindparam(parameter, type_=JSON().with_variant(ARRAY(column.type), "postgresql")))


def insert_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, object]]) -> None:
    """Like an INSERT of many rows, but SQLite takes them in one step. All have the same keys in one order."""
    if connection.dialect.name != "sqlite":
        connection.execute(insert(table), rows)
        return
    if rows:
        names, row = ",".join(f'"{name}"' for name in rows[0]), f"({','.join('?' * len(rows[0]))})"
        insert_values(connection, f"{table.name} ({names})", row, [one.values() for one in rows])


def insert_values(connection: Connection, into: str, row: str, rows: Sequence[Iterable[object]]) -> None:
    """Many rows to a statement. `into` and `row` are SQL, and `row` has a placeholder for each value."""
    for batch in batches(rows):
        statement = f"INSERT INTO {into} VALUES {','.join([row] * len(batch))}"
        connection.exec_driver_sql(statement, tuple(chain.from_iterable(batch)))


def gathered(column: ColumnElement[int]) -> ColumnElement[str]:
    """An aggregate, which `numbers_in` reads. Those of one query are in the same order."""
    return func.aggregate_strings(cast(column, Text), ",")


def numbers_in(text: str | None) -> list[int]:
    return msgspec.json.decode(f"[{text or ''}]", type=list[int])
