"""The items that no poll stored: live entries that were clipped or picked, and what a model wrote."""

import hashlib

from msgspec.structs import replace
from sqlalchemy import Connection, select

from headwater.catalog import numbers, rows
from headwater.catalog.enrich.sanitise import safe_entry, without_claims
from headwater.config.project import Project
from headwater.store.tables.catalog import items
from headwater.timeline.entry import ENTRY_ID, Entry

_DELETED_AT_ONCE = 500


def key_of(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def live_key(entry: Entry) -> str:
    return key_of("clipped", entry.source, entry.id)


def as_clipped(entry: Entry) -> Entry:
    entry = safe_entry(without_claims(entry))
    extras = entry.extras | {ENTRY_ID: entry.id}
    return replace(entry, id="", cursor=None, selector="", origin="clipped", kind="entry", extras=extras)


def store_once(
    connection: Connection, project: Project, key: str, entry: Entry, *, backlog: bool = False
) -> int:
    """The id of the item with this key. If it exists, it stays as it is."""
    numbers.lock_catalog(connection)
    existing = select(items.c.id).where(items.c.subscription_id == project.loose.id, items.c.key == key)
    new = [rows.NewItem(entry, key)]
    return (
        connection.scalar(existing)
        or rows.add_items(connection, project.id, project.loose.id, new, backlog=backlog)[0]
    )


def delete_unkept(connection: Connection, project: Project) -> int:
    """Deletes a batch of those that lost their last pick or clip, and returns its size."""
    unkept = (items.c.subscription_id == project.loose.id, items.c.origin != "minted", rows.NOBODY_KEEPS)
    ids = connection.scalars(select(items.c.id).where(*unkept).limit(_DELETED_AT_ONCE)).all()
    return len(rows.delete_items(connection, ids))
