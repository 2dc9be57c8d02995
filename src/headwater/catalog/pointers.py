"""Picks and clips, and the items that exist only because of one. These run inside a transaction."""

import hashlib
from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, delete, insert, literal_column, select

from headwater.access.grant import Grant
from headwater.catalog import rows
from headwater.catalog.enrich.sanitise import ENTRY_ID, safe_entry, without_claims
from headwater.errors import Forbidden, NotFound
from headwater.store.tables.catalog import clips, items, picks
from headwater.store.tables.feeds import feeds
from headwater.timeline.entry import Entry
from headwater.timeline.policy import Policies

# Spelt out, so that the planner can match the partial index.
_NOT_SYNCED: ColumnElement[bool] = items.c.origin != literal_column("'synced'")


def key_of(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def live_key(entry: Entry) -> str:
    return key_of("clipped", entry.source, entry.id)


def as_clipped(entry: Entry) -> Entry:
    entry = safe_entry(without_claims(entry))
    extras = entry.extras | {ENTRY_ID: entry.id}
    return replace(entry, id="", cursor=None, selector="", origin="clipped", kind="entry", extras=extras)


def store_once(connection: Connection, project_id: int, key: str, entry: Entry) -> int:
    """The item with this key. If it exists, it stays as it is."""
    rows.lock_catalog(connection)
    existing = select(items.c.id).where(items.c.project_id == project_id, items.c.key == key, _NOT_SYNCED)
    return connection.scalar(existing) or rows.add_items(connection, project_id, None, [(key, "", entry)])[0]


def slug_of(connection: Connection, project_id: int, feed_id: int) -> str:
    query = select(feeds.c.slug).where(feeds.c.id == feed_id, feeds.c.project_id == project_id)
    slug: str | None = connection.scalar(query.with_for_update(read=True, key_share=True))
    if slug is None:
        raise NotFound("The feed was deleted.")
    return slug


def add_pick(
    connection: Connection, project_id: int, feed_id: int, slug: str, run: str | None, number: int
) -> None:
    if not connection.scalar(select(picks.c.id).where(picks.c.feed_id == feed_id, picks.c.item_id == number)):
        values = {"project_id": project_id, "feed_id": feed_id, "item_id": number, "feed": slug, "run": run}
        connection.execute(insert(picks).values(values))


def pick(connection: Connection, project_id: int, feed_id: int, run_id: str | None, entry: Entry) -> int:
    rows.lock_catalog(connection)
    slug = slug_of(connection, project_id, feed_id)
    if entry.origin:
        number = rows.require_item(connection, project_id, entry.id)
    else:
        stored = replace(as_clipped(entry), feed=slug, run=run_id)
        number = store_once(connection, project_id, live_key(entry), stored)
    add_pick(connection, project_id, feed_id, slug, run_id, number)
    return number


def unpick(connection: Connection, project_id: int, feed_id: int, number: int) -> None:
    rows.lock_catalog(connection)
    connection.execute(
        delete(picks).where(
            picks.c.project_id == project_id, picks.c.feed_id == feed_id, picks.c.item_id == number
        )
    )


def clip(connection: Connection, grant: Grant, policies: Policies, number: int) -> Entry:
    if grant.run_id:
        raise Forbidden("A clip is a person's. A run adds an item to its own feed.")
    rows.lock_catalog(connection)
    item = rows.load_one(connection, grant.project_id, number)
    if not rows.allowed(policies, item):
        raise NotFound("The content policy of its source hides this entry.")
    if not connection.scalar(
        select(clips.c.id).where(clips.c.item_id == number, clips.c.user_id == grant.user_id)
    ):
        connection.execute(
            insert(clips).values(project_id=grant.project_id, user_id=grant.user_id, item_id=number)
        )
    return item


def unclip(connection: Connection, project_id: int, user_id: int | None, number: int) -> None:
    rows.lock_catalog(connection)
    rows.require_item(connection, project_id, number)
    # A clip whose user is gone belongs to the project.
    own = (clips.c.user_id == user_id) | clips.c.user_id.is_(None)
    connection.execute(delete(clips).where(clips.c.item_id == number, own))


def clipped_by(connection: Connection, project_id: int, user_id: int | None) -> dict[str, str]:
    """The ids of the user's clips, by id and, for a stored live entry, by key."""
    query = (
        select(items.c.id, items.c.origin, items.c.key)
        .join_from(clips, items)
        .where(clips.c.project_id == project_id, (clips.c.user_id == user_id) | clips.c.user_id.is_(None))
    )
    found = {}
    for number, origin, key in connection.execute(query).all():
        found[str(number)] = str(number)
        if origin == "clipped":
            found[key] = str(number)
    return found


def is_picked(connection: Connection, number: int) -> bool:
    query = select(picks.c.id).where(picks.c.item_id == number, picks.c.feed_id.is_not(None))
    return connection.scalar(query.limit(1)) is not None


def known_urls(connection: Connection, project_id: int, urls: Sequence[str]) -> set[str]:
    query = select(items.c.url).where(items.c.project_id == project_id, items.c.origin != "minted")
    return {
        url for batch in rows.batches(urls) for url in connection.scalars(query.where(items.c.url.in_(batch)))
    }


def delete_orphans(connection: Connection) -> int:
    """Deletes a batch of the items that lost their stream or their last pointer, and returns its size."""
    rows.lock_catalog(connection)
    query = select(items.c.id).where(items.c.stream_id.is_(None), items.c.origin != "minted", rows.UNKEPT)
    return connection.execute(delete(items).where(items.c.id.in_(query.limit(500)))).rowcount
