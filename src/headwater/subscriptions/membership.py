"""Moving subscriptions into and out of feeds. These run inside a transaction that began with `lock_feeds`."""

import json
from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection, select, update

from headwater import clock
from headwater.config import rows
from headwater.config.project import Project
from headwater.errors import NotFound
from headwater.store.tables.feeds import feed_subscriptions, feeds
from headwater.store.tables.subscriptions import subscriptions


def take_out(connection: Connection, ids: Sequence[int], but_not_of: Sequence[str] = ()) -> None:
    held = select(feed_subscriptions.c.subscription_id, feeds.c.id).join_from(feed_subscriptions, feeds)
    holders: dict[int, list[int]] = {}
    for id, feed_id in connection.execute(
        held.where(feed_subscriptions.c.subscription_id.in_(ids), feeds.c.slug.not_in(but_not_of))
    ).all():
        holders.setdefault(id, []).append(feed_id)
    for feed_id in {feed_id for feed_ids in holders.values() for feed_id in feed_ids}:
        rows.remove_members(connection, feed_id, set(ids))
    for id, feed_ids in holders.items():
        left = update(subscriptions).where(subscriptions.c.id == id, ~rows.IN_A_FEED)
        connection.execute(left.values(former_feeds=json.dumps(feed_ids)))


def put_back(connection: Connection, project: Project, ids: Sequence[int]) -> None:
    existing = set(connection.scalars(select(feeds.c.id).where(feeds.c.project_id == project.id)))
    members = defaultdict(list)
    for row in connection.execute(select(subscriptions).where(subscriptions.c.id.in_(ids))).all():
        if row.erased or (row.unfollowed_at and row.unfollowed_at < clock.now() - rows.UNDO_LASTS):
            raise NotFound(
                "This subscription was unfollowed more than 30 days ago. Follow its address again."
            )
        if row.unfollowed_at:
            for feed_id in existing.intersection(json.loads(row.former_feeds or "[]")) or [project.all.id]:
                members[feed_id].append(row.id)
    for feed_id, held in members.items():
        rows.add_members(connection, feed_id, held)
