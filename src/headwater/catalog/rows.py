"""Writing items to their tables and reading them back."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, and_, delete, exists, func, select, update

from headwater import clock
from headwater.catalog.enrich.sanitise import decode, safe_entry
from headwater.errors import NotFound
from headwater.store.database import lock
from headwater.store.tables.catalog import clips, inbox, item_entries, item_texts, items, picks
from headwater.store.tables.streams import streams
from headwater.timeline.entry import Entry
from headwater.timeline.policy import Policies

T = TypeVar("T")

_ROWS_PER_STATEMENT = 500
_STREAM_TITLE = func.coalesce(streams.c.title, streams.c.own_title)


# True of an item that nothing points to.
UNKEPT: ColumnElement[bool] = and_(
    *(~exists().where(pointers.c.item_id == items.c.id) for pointers in (picks, clips, inbox))
)


def encode(entry: Entry) -> str:
    return msgspec.json.encode(entry).decode()


def lock_catalog(connection: Connection) -> None:
    """Every change starts here. With one writer at a time, numbers commit in the order they were drawn."""
    lock(connection, "catalog")


def batches(values: Sequence[T]) -> Iterator[Sequence[T]]:
    for start in range(0, len(values), _ROWS_PER_STATEMENT):
        yield values[start : start + _ROWS_PER_STATEMENT]


def insert_rows(
    connection: Connection, into: str, rows: Sequence[Sequence[Any]], tail: str = ""
) -> list[int]:
    """Inserts many rows with few statements, since FTS5 writes a segment for each. `tail` may return ids."""
    mark = "?" if connection.dialect.name == "sqlite" else "%s"
    returned: list[int] = []
    for batch in batches(rows):
        values = ",".join([f"({','.join([mark] * len(batch[0]))})"] * len(batch))
        result = connection.exec_driver_sql(
            f"INSERT INTO {into} VALUES {values} {tail}", tuple(chain.from_iterable(batch))
        )
        if result.returns_rows:
            returned += result.scalars()
    return returned


def add_items(
    connection: Connection, project_id: int, stream_id: int | None, new: Sequence[tuple[str, str, Entry]]
) -> list[int]:
    """Stores (key, fingerprint, entry) as stale items, numbered in that order."""
    lock_catalog(connection)
    numbers = insert_rows(
        connection,
        "items (project_id, stream_id, published_at, origin, kind, key, fingerprint, url, title)",
        [
            (
                project_id,
                stream_id,
                clock.to_micros(e.published_at),
                e.origin,
                e.kind,
                key,
                mark,
                e.url,
                e.title,
            )
            for key, mark, e in new
        ],
        "RETURNING id",
    )
    numbers.sort()
    now = clock.now()
    insert_rows(
        connection,
        "item_entries (item_id, stale_since, entry)",
        [(number, now, encode(entry)) for number, (_, _, entry) in zip(numbers, new, strict=True)],
    )
    return numbers


def stored_entry(connection: Connection, number: int) -> Entry | None:
    """The entry as it is stored, perhaps not sanitised yet. For `rewrite`."""
    lock_catalog(connection)
    stored = connection.scalar(select(item_entries.c.entry).where(item_entries.c.item_id == number))
    return decode(stored) if stored else None


def rewrite(connection: Connection, number: int, entry: Entry) -> None:
    connection.execute(delete(item_texts).where(item_texts.c.item_id == number))
    connection.execute(
        update(item_entries)
        .where(item_entries.c.item_id == number)
        .values(entry=encode(entry), stale_since=clock.now())
    )


def load(connection: Connection, project_id: int, numbers: Collection[int]) -> dict[int, Entry]:
    """Those of the items that exist in the project, ready to show."""
    found = {}
    for batch in batches(list(numbers)):
        query = (
            select(
                items.c.id,
                items.c.project_id,
                item_entries.c.stale_since,
                item_entries.c.entry,
                _STREAM_TITLE,
            )
            .join_from(items, item_entries)
            .outerjoin(streams)
            .where(items.c.id.in_(batch))
        )
        for number, project, stale_since, stored, stream_title in connection.execute(query).all():
            # Compared here, because in the query it tempts SQLite to scan the project.
            if project == project_id:
                entry = decode(stored)
                entry = replace(
                    entry, id=str(number), selector="", stream_title=stream_title or entry.stream_title
                )
                found[number] = entry if stale_since is None else safe_entry(entry)
    return found


def stream_titles(connection: Connection, project_id: int) -> dict[str, str | None]:
    """By a stream's id, as the selector of its stored entries spells it."""
    query = select(streams.c.id, _STREAM_TITLE).where(streams.c.project_id == project_id)
    return {str(id): title for id, title in connection.execute(query)}


def number_of(item_id: str | int) -> int:
    """The number that an id spells. No item has the number 0, which stands for any other text."""
    text = str(item_id).strip()
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 19 else 0


def load_one(connection: Connection, project_id: int, item_id: str | int) -> Entry:
    for entry in load(connection, project_id, [number_of(item_id)]).values():
        return entry
    raise no_such_item(item_id)


def no_such_item(item_id: str | int) -> NotFound:
    return NotFound(f"There is no item {str(item_id)[:40]!r} in this project.")


def require_item(connection: Connection, project_id: int, item_id: str | int) -> int:
    number = number_of(item_id)
    if connection.scalar(select(items.c.project_id).where(items.c.id == number)) != project_id:
        raise no_such_item(item_id)
    return number


def allowed(policies: Policies, entry: Entry) -> bool:
    policy = policies.get(entry.source)
    return policy is None or policy.allows(entry)
