"""Writing feeds and what they hold. These run inside a transaction that began with `lock_feeds`."""

import json
import secrets
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace
from sqlalchemy import Connection, delete, exists, func, insert, select, update

from headwater import clock
from headwater.access.granting import NOBODY
from headwater.config.feed import ALL, ALL_TITLE, CATALOG, MAX_STREAMS, Definition
from headwater.errors import Invalid
from headwater.json_text import to_json
from headwater.store.database import batches, lock, upsert
from headwater.store.tables.feeds import feed_subscriptions, feeds
from headwater.store.tables.subscriptions import subscriptions

MAX_FEEDS = 2000
# For this long, unfollowing can be undone.
UNDO_LASTS = 30 * clock.DAY

IN_A_FEED = exists().where(feed_subscriptions.c.subscription_id == subscriptions.c.id)


def lock_feeds(connection: Connection, project_id: int) -> None:
    lock(connection, f"feeds:{project_id}")


def new_alias() -> str:
    return f"address:{secrets.token_hex(6)}"


def add_defaults(connection: Connection, project_id: int) -> None:
    """Gives a new project its `/all`, and the subscription for its clipped and minted items."""
    lock_feeds(connection, project_id)
    loose = {"source": CATALOG, "selector": "", "kind": "catalog", "alias": new_alias()}
    addition = upsert(connection, subscriptions).values(
        project_id=project_id, created_at=clock.now(), **loose
    )
    connection.execute(addition.on_conflict_do_nothing())
    if feed_id_of(connection, project_id, ALL) is None:
        save_feed(connection, project_id, ALL, Definition(title=ALL_TITLE), NOBODY)


def feed_id_of(connection: Connection, project_id: int, slug: str) -> int | None:
    id: int | None = connection.scalar(
        select(feeds.c.id).where(feeds.c.project_id == project_id, feeds.c.slug == slug)
    )
    return id


def save_feed(connection: Connection, project_id: int, slug: str, definition: Definition, owner: str) -> int:
    """Stores all but the definition's streams and includes, and returns the feed's id."""
    text = to_json(replace(definition, streams=(), includes=()))
    values = {"definition": text, "owner": owner, "updated_at": clock.now()}
    if feed_id := feed_id_of(connection, project_id, slug):
        connection.execute(update(feeds).where(feeds.c.id == feed_id).values(values))
        return feed_id
    if (
        connection.execute(select(func.count()).where(feeds.c.project_id == project_id)).scalar_one()
        >= MAX_FEEDS
    ):
        raise Invalid(f"A project holds at most {MAX_FEEDS:,} feeds.")
    addition = insert(feeds).values(project_id=project_id, slug=slug, **values).returning(feeds.c.id)
    new: int = connection.execute(addition).scalar_one()
    return new


def members_of(connection: Connection, feed_id: int) -> list[int]:
    query = select(feed_subscriptions.c.subscription_id).where(feed_subscriptions.c.feed_id == feed_id)
    return list(connection.scalars(query.order_by(feed_subscriptions.c.position)))


def add_members(connection: Connection, feed_id: int, ids: Iterable[int]) -> None:
    set_members(connection, feed_id, list(dict.fromkeys((*members_of(connection, feed_id), *ids))))


def remove_members(connection: Connection, feed_id: int, ids: Collection[int]) -> None:
    set_members(connection, feed_id, [id for id in members_of(connection, feed_id) if id not in ids])


def set_members(connection: Connection, feed_id: int, ids: Sequence[int]) -> None:
    """Makes the feed hold just these subscriptions. One that this leaves in no feed is unfollowed."""
    before = members_of(connection, feed_id)
    if before == list(ids):
        return
    if len(ids) > MAX_STREAMS:
        raise Invalid.at("streams", f"a feed holds at most {MAX_STREAMS:,} streams.")
    connection.execute(delete(feed_subscriptions).where(feed_subscriptions.c.feed_id == feed_id))
    if ids:
        members = [{"feed_id": feed_id, "subscription_id": id, "position": n} for n, id in enumerate(ids)]
        connection.execute(insert(feed_subscriptions), members)
    now = clock.now()
    connection.execute(update(feeds).where(feeds.c.id == feed_id).values(updated_at=now))
    for batch in batches(list(set(ids) - set(before))):
        back = update(subscriptions).where(subscriptions.c.id.in_(batch))
        connection.execute(back.values(unfollowed_at=None, former_feeds=None))
    for batch in batches(list(set(before) - set(ids))):
        left = update(subscriptions).where(subscriptions.c.id.in_(batch), ~IN_A_FEED)
        connection.execute(left.values(unfollowed_at=now, former_feeds=json.dumps([feed_id])))
