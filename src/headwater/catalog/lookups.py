"""Looking items up by a value that a publisher may have given to every one of them."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from sqlalchemy import Column, Connection, Row, Select, bindparam

from headwater.store.database import batches
from headwater.store.lists import one_of

# Of the rows that share one value, a lookup reads about this many.
CROWD = 64


def rows_with(
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    column: Column[Any],
    values: Sequence[object],
    **given: object,
) -> list[Row[*tuple[Any, ...]]]:
    """The rows that have one of these values. Where over `CROWD` share a value, some may be left out."""
    found: list[Row[*tuple[Any, ...]]] = []
    waiting = list(batches(values))
    while waiting:
        batch = waiting.pop()
        limit = CROWD + 2 * len(batch)
        rows = connection.execute(_limited(query, column), {**given, "values": batch, "limit": limit}).all()
        if len(rows) < limit or len(batch) == 1:
            found += rows
        else:
            waiting += (batch[: len(batch) // 2], batch[len(batch) // 2 :])
    return found


# Building the statement costs more than running it, so `query` must be a constant.
@cache
def _limited(query: Select[*tuple[Any, ...]], column: Column[Any]) -> Select[*tuple[Any, ...]]:
    return query.where(one_of(column, "values")).limit(bindparam("limit"))
