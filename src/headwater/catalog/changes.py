"""The items of a polled subscription: finding those that a poll may have met again, and storing the poll."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, select

from headwater.catalog import rows
from headwater.catalog.enrich.sanitise import without_claims
from headwater.catalog.rows import NewItem
from headwater.markup import storable
from headwater.store.database import batches
from headwater.store.tables.catalog import items
from headwater.timeline.entry import FULL_TEXT, MODEL_SUMMARY, SUMMARY_MODEL, Entry


class Known(NamedTuple):
    id: int
    key: str
    link: int | None
    title: str
    # In microseconds.
    stated_at: int
    published_at: int
    fingerprint: str


_KNOWN = select(*(items.c[name] for name in Known._fields))


def known(connection: Connection, subscription_id: int, *conditions: ColumnElement[bool]) -> list[Known]:
    """In the order that they arrived."""
    query = _KNOWN.where(items.c.subscription_id == subscription_id, *conditions)
    return sorted(map(Known._make, connection.execute(query).all()))


def known_by(
    connection: Connection, subscription_id: int, column: str, values: Collection[object]
) -> list[Known]:
    """Those whose `key`, `link` or `published_at` is one of these. Each has an index."""
    found = (
        known(connection, subscription_id, items.c[column].in_(batch)) for batch in batches(list(values))
    )
    return [one for batch in found for one in batch]


def insert(
    connection: Connection,
    project_id: int,
    subscription_id: int,
    source: str,
    new: Sequence[NewItem],
    *,
    backlog: bool = False,
) -> range:
    stored = [one._replace(entry=_as_item(one.entry, source), key=storable(one.key)) for one in new]
    return rows.add_items(connection, project_id, subscription_id, stored, backlog=backlog)


def update(connection: Connection, project_id: int, id: int, edit: NewItem) -> None:
    """An edit. The item keeps its date, a model's summary, and an article that was fetched for it."""
    for before in (text.entry for text in rows.texts_of(connection, [id]).values()):
        entry = replace(_as_item(edit.entry, before.source), published_at=before.published_at)
        kept = {
            name: before.extras[name]
            for name in (MODEL_SUMMARY, SUMMARY_MODEL, FULL_TEXT)
            if name in before.extras
        }
        entry = replace(
            entry, extras=entry.extras | kept, body=before.body if FULL_TEXT in kept else entry.body
        )
        rows.edit_item(connection, project_id, id, edit._replace(entry=entry, key=storable(edit.key)))


def _as_item(entry: Entry, source: str) -> Entry:
    return replace(without_claims(entry), id="", cursor=None, origin="synced", source=source, selector="")
