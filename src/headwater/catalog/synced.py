"""The items of synced streams. These functions run inside the caller's transaction."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sqlalchemy
from msgspec.structs import replace
from sqlalchemy import Connection, bindparam, delete, select

from headwater import clock
from headwater.catalog import rows
from headwater.catalog.enrich.sanitise import MODEL_SUMMARY, SUMMARY_MODEL, without_claims
from headwater.markup import storable
from headwater.store.tables.catalog import items
from headwater.timeline.entry import Entry


class Known(NamedTuple):
    id: int
    key: str
    url: str
    title: str
    # In microseconds.
    published_at: int
    fingerprint: str


_KNOWN = select(*(items.c[name] for name in Known._fields)).where(items.c.stream_id == bindparam("stream"))


def known(connection: Connection, stream_id: int) -> list[Known]:
    """The stream's items, in the order they arrived."""
    return sorted(map(Known._make, connection.execute(_KNOWN, {"stream": stream_id}).all()))


def insert(
    connection: Connection,
    project_id: int,
    stream_id: int,
    source: str,
    entries: Sequence[tuple[str, str, Entry]],
) -> list[int]:
    """Stores (key, fingerprint, entry), numbered in that order. Call `Catalog.index_soon` afterwards."""
    selector = str(stream_id)
    new = [
        (storable(key), fingerprint, _as_item(entry, source, selector)) for key, fingerprint, entry in entries
    ]
    return rows.add_items(connection, project_id, stream_id, new) if new else []


def update(connection: Connection, id: int, key: str, fingerprint: str, entry: Entry) -> None:
    """An edit. The item keeps its number, its provenance and a model's summary."""
    before = rows.stored_entry(connection, id)
    if before is None or before.origin != "synced":
        return
    entry = _as_item(entry, before.source, before.selector)
    kept = {name: before.extras[name] for name in (MODEL_SUMMARY, SUMMARY_MODEL) if name in before.extras}
    rows.rewrite(connection, id, replace(entry, extras=entry.extras | kept))
    connection.execute(
        sqlalchemy.update(items)
        .where(items.c.id == id)
        .values(
            key=storable(key),
            fingerprint=fingerprint,
            published_at=clock.to_micros(entry.published_at),
            kind=entry.kind,
            url=entry.url,
            title=entry.title,
        )
    )


def remove(connection: Connection, ids: Iterable[int]) -> None:
    """Deletes these items, except those that are picked or clipped."""
    for batch in rows.batches(list(ids)):
        rows.lock_catalog(connection)
        connection.execute(delete(items).where(items.c.id.in_(batch), rows.UNKEPT))


def expire(connection: Connection, stream_id: int, before: int | None = None) -> None:
    """Deletes the stream's items published before then, or all, except those that are picked or clipped."""
    rows.lock_catalog(connection)
    doomed = delete(items).where(items.c.stream_id == stream_id, rows.UNKEPT)
    connection.execute(doomed if before is None else doomed.where(items.c.published_at < before))


def _as_item(entry: Entry, source: str, selector: str) -> Entry:
    return replace(
        without_claims(entry), id="", cursor=None, origin="synced", source=source, selector=selector
    )
