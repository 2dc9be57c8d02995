"""The index of terms: FTS5 on SQLite, a tsvector on PostgreSQL. All that differs between them is here."""

from collections.abc import Sequence

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Select,
    bindparam,
    cast,
    column,
    exists,
    false,
    literal,
    select,
    table,
    true,
)
from sqlalchemy.dialects.postgresql import TSQUERY

from headwater.store.lists import insert_values
from headwater.timeline.query import AllOf, AnyOf, Phrase, Query

# The lowest and highest id that a statement looks at. SQLite then reads only that part of each term's list.
LOWEST_ID, HIGHEST_ID = bindparam("lowest_id", type_=BigInteger), bindparam("highest_id", type_=BigInteger)

_FTS = table("item_search", column("rowid", BigInteger), column("item_search"))
_VECTORS = table("item_search", column("item_id", BigInteger), column("vector"))
# No text has this term.
_NO_TERM = Phrase(("||",))

Row = tuple[int, Sequence[str]]


def add(connection: Connection, rows: Sequence[Row]) -> None:
    if connection.dialect.name == "sqlite":
        _insert(connection, "(rowid, terms)", "(?, ?)", [(id, " ".join(terms)) for id, terms in rows])
    else:
        _insert(connection, "", "(%s, CAST(%s AS tsvector))", [(id, _tsvector(terms)) for id, terms in rows])


def needs_terms_to_remove(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"


def remove(connection: Connection, rows: Sequence[Row]) -> None:
    """SQLite keeps no text, so it has to be told the very terms that were added."""
    if connection.dialect.name == "sqlite":
        told = [(id, " ".join(terms)) for id, terms in rows]
        _insert(connection, "(item_search, rowid, terms)", "('delete', ?, ?)", told)
    else:
        connection.execute(_VECTORS.delete().where(_VECTORS.c.item_id.in_([id for id, _ in rows])))


def clear(connection: Connection) -> None:
    sqlite = connection.dialect.name == "sqlite"
    connection.exec_driver_sql(
        "INSERT INTO item_search (item_search) VALUES ('delete-all')" if sqlite else "TRUNCATE item_search"
    )


def hits(query: Query, sqlite: bool) -> Select[int]:
    """The ids of the indexed items that match. The query must ask for something, not only exclude."""
    if sqlite:
        return select(_FTS.c.rowid).where(_FTS.c.item_search.op("MATCH")(literal(_written(query, True))))
    return select(_VECTORS.c.item_id).where(_tsmatch(query))


def matches(
    id: ColumnElement[int], query: Query, sqlite: bool, *, seldom: bool = False
) -> ColumnElement[bool]:
    """Whether an indexed item matches. Unless it is `seldom` asked, the id lies within the bound span."""
    if isinstance(query, AllOf) and not query.parts:
        return ~matches(id, AnyOf(query.unless), sqlite, seldom=seldom) if query.unless else true()
    if isinstance(query, AnyOf) and not query.parts:
        return false()
    if not sqlite:
        own = select(_tsmatch(query)).where(_VECTORS.c.item_id == id).correlate_except(_VECTORS)
        return own.scalar_subquery().is_(true())
    if seldom:
        return exists(hits(query, sqlite).where(_FTS.c.rowid == id).correlate_except(_FTS))
    return id.in_(hits(query, sqlite).where(_FTS.c.rowid.between(LOWEST_ID, HIGHEST_ID)))


def _tsmatch(query: Query) -> ColumnElement[bool]:
    return _VECTORS.c.vector.bool_op("@@")(cast(literal(_written(query, False)), TSQUERY))


def _written(query: Query, sqlite: bool) -> str:
    """Terms hold no quote or backslash, so quoting them is enough."""
    if isinstance(query, Phrase):
        if sqlite:
            return f'"{" ".join(query.terms)}"' + "*" * query.prefix
        return "(" + " <-> ".join(f"'{term}'" for term in query.terms) + ":*" * query.prefix + ")"
    both, either, but_not = (" AND ", " OR ", " NOT ") if sqlite else (" & ", " | ", " & !")
    parts = [_written(part, sqlite) for part in query.parts or (_NO_TERM,)]
    if isinstance(query, AnyOf):
        return _joined(either, parts)
    wanted = _joined(both, parts)
    return f"({wanted}{but_not}{_written(AnyOf(query.unless), sqlite)})" if query.unless else wanted


def _joined(operator: str, parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else f"({operator.join(parts)})"


def _tsvector(terms: Sequence[str]) -> str:
    return " ".join([f"'{term}':{position}" for position, term in enumerate(terms, 1)])


def _insert(connection: Connection, columns: str, row: str, rows: Sequence[tuple[int, str]]) -> None:
    # FTS5 writes a segment for each statement, so one statement takes many rows.
    insert_values(connection, f"item_search {columns}", row, rows)
