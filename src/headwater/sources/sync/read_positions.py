"""Carrying what each person has read across a change of `keep`.

A live subscription has a position in time, and a kept copy has marks and exceptions.
"""

from sqlalchemy import Connection, func, insert, select, true, union

from headwater.catalog.conditions import is_read
from headwater.store.database import insert_or_replace
from headwater.store.tables.catalog import items
from headwater.store.tables.reading import live_positions, read_exceptions, read_marks


def mark_copies_read(connection: Connection, subscription_id: int, after: int) -> None:
    """Each copy above that arrival number is read for whoever had passed its entry while it was live."""
    passed = select(items.c.id, live_positions.c.user_id, items.c.subscription_id, true()).where(
        items.c.subscription_id == subscription_id,
        items.c.id > after,
        live_positions.c.subscription_id == subscription_id,
        items.c.published_at <= live_positions.c.published_at,
    )
    connection.execute(
        insert(read_exceptions).from_select(["item_id", "user_id", "subscription_id", "read"], passed)
    )


def set_positions_from_copies(connection: Connection, subscription_id: int) -> None:
    """Each person's position moves to the last copy that they have read with none unread below it."""
    people = (
        select(table.c.user_id).where(table.c.subscription_id == subscription_id)
        for table in (read_marks, read_exceptions)
    )
    own, time = items.c.subscription_id == subscription_id, items.c.published_at
    for user_id in connection.scalars(union(*people)).all():
        unread = connection.scalar(select(func.min(time)).where(own, ~is_read(user_id)))
        below = true() if unread is None else time < unread
        if last := connection.scalar(select(func.max(time)).where(own, below)):
            row = {"user_id": user_id, "subscription_id": subscription_id, "published_at": last}
            connection.execute(insert_or_replace(connection, live_positions), row)
