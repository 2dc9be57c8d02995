"""Entries that `keepDays` removed or left out. They are remembered, lest a new date bring them back.

Each goes by its negative id, so that it cannot be taken for an item.
"""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from headwater.catalog.changes import Known, marks_of
from headwater.catalog.rows import NewItem
from headwater.store.database import batches
from headwater.store.tables.subscriptions import expired_entries

# This many are remembered beyond those that the feed lists, since a feed may leave an entry out for a while.
_UNLISTED_KEPT = 200

_EXPIRED = (
    select(*(expired_entries.c[name] for name in Known._fields))
    .where(expired_entries.c.subscription_id == bindparam("subscription"))
    .order_by(expired_entries.c.published_at)
)


def recall(connection: Connection, subscription_id: int, oldest: float) -> list[Known]:
    """The oldest first. One that `keepDays` would keep now, after a change or a wrong clock, is forgotten."""
    found = [
        Known(-id, *rest) for id, *rest in connection.execute(_EXPIRED, {"subscription": subscription_id})
    ]
    _forget(connection, [one for one in found if one.published_at >= oldest])
    return [one for one in found if one.published_at < oldest]


def remember(connection: Connection, subscription_id: int, entries: Sequence[Known]) -> None:
    rows = [
        {"subscription_id": subscription_id, **{name: getattr(one, name) for name in Known._fields[1:]}}
        for one in entries
    ]
    if rows:
        connection.execute(insert(expired_entries), rows)


def restamp(connection: Connection, listed: Mapping[int, NewItem]) -> None:
    if marks := [{"entry": -id, **marks_of(one)} for id, one in listed.items()]:
        connection.execute(update(expired_entries).where(expired_entries.c.id == bindparam("entry")), marks)


def forget_unlisted(connection: Connection, recalled: Sequence[Known], listed: Collection[Known]) -> None:
    _forget(connection, [one for one in recalled if one not in listed][:-_UNLISTED_KEPT])


def _forget(connection: Connection, entries: Sequence[Known]) -> None:
    for batch in batches([-one.id for one in entries]):
        connection.execute(delete(expired_entries).where(expired_entries.c.id.in_(batch)))
