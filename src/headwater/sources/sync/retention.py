"""Removing what is no longer wanted: entries by `keepDays`, and subscriptions that no feed uses."""

from sqlalchemy import ColumnElement, Connection, and_, delete, exists, or_, select, update

from headwater import clock
from headwater.catalog import changes, rows
from headwater.config.addresses import secrets_of
from headwater.config.rows import IN_A_FEED, UNDO_LASTS, lock_feeds
from headwater.config.subscription import Subscription
from headwater.sources.sync import expired
from headwater.store.database import batches, lock
from headwater.store.tables.access import secrets
from headwater.store.tables.catalog import items
from headwater.store.tables.subscriptions import expired_entries, host_holds, polls, subscriptions

# How long an address that was only looked at is kept after its last reading.
KEEP_UNUSED = clock.DAY
_DELETED_AT_ONCE = 500


def expire(connection: Connection, subscription_id: int, before: int) -> int:
    """Deletes a batch of the items published before then that nobody keeps, and returns its size."""
    lock(connection, "polls")
    batch = _unkept(connection, subscription_id, items.c.published_at < before)
    old = changes.known(connection, subscription_id, items.c.id.in_(batch))
    deleted = set(rows.delete_items(connection, batch))
    expired.remember(connection, subscription_id, [one for one in old if one.id in deleted])
    return len(deleted)


def release_hosts(connection: Connection) -> None:
    connection.execute(delete(host_holds).where(host_holds.c.until < clock.now()))


def to_erase(connection: Connection, project_id: int) -> list[int]:
    query = select(subscriptions.c.id).where(subscriptions.c.project_id == project_id, _is_abandoned())
    return list(connection.scalars(query))


def erase(connection: Connection, project_id: int, subscription: Subscription) -> bool:
    """Erases a batch of its unkept items and, after the last, its address. True while there is more to do."""
    lock_feeds(connection, project_id)
    lock(connection, "polls")
    this = subscriptions.c.id == subscription.id
    # Someone may have followed it again meanwhile.
    if not connection.scalar(select(subscriptions.c.id).where(this, _is_abandoned())):
        return False
    if not subscription.erased:
        # Whoever follows it again from now on has to fetch it afresh.
        afresh = update(polls).where(polls.c.subscription_id == subscription.id)
        connection.execute(afresh.values(state="{}", synced_at=None, due_at=0))
    if rows.delete_items(connection, _unkept(connection, subscription.id)):
        return True
    kept = connection.scalars(select(items.c.id).where(items.c.subscription_id == subscription.id)).all()
    if not kept:
        connection.execute(delete(subscriptions).where(this))
    elif not subscription.erased:
        for batch in batches(kept):
            rows.erase_secrets(
                connection, batch, secrets_of(subscription.selector) | secrets_of(subscription.address)
            )
        for table in (polls, expired_entries, secrets):
            connection.execute(delete(table).where(table.c.subscription_id == subscription.id))
        nameless = dict.fromkeys(("own_title", "moved_to", "site_url", "icon_url", "former_feeds"))
        blank = {
            "selector": subscription.alias,
            "title": subscription.title,
            "has_login": False,
            "keep": False,
        }
        connection.execute(update(subscriptions).where(this).values(erased=True, **nameless, **blank))
    return False


def _is_abandoned() -> ColumnElement[bool]:
    now = clock.now()
    polled = exists().where(polls.c.subscription_id == subscriptions.c.id)
    lately_read = polled.where(polls.c.turn_at > now - KEEP_UNUSED)
    never_used = and_(subscriptions.c.unfollowed_at.is_(None), subscriptions.c.created_at < now - KEEP_UNUSED)
    return and_(
        ~IN_A_FEED,
        ~polled.where(polls.c.claimed_until > now),
        # A mirror and the subscription of clipped and minted items have no selector, and need no feed.
        or_(subscriptions.c.selector != "", subscriptions.c.kind == "live"),
        or_(subscriptions.c.unfollowed_at < now - UNDO_LASTS, and_(never_used, ~lately_read)),
    )


def _unkept(connection: Connection, subscription_id: int, *conditions: ColumnElement[bool]) -> list[int]:
    query = select(items.c.id).where(
        items.c.subscription_id == subscription_id, rows.NOBODY_KEEPS, *conditions
    )
    return list(connection.scalars(query.limit(_DELETED_AT_ONCE)))
