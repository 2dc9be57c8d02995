"""Removing synced entries: by `keepDays`, and those of addresses that were only ever looked at."""

from sqlalchemy import Connection, delete, exists, insert, select, update

from headwater import clock
from headwater.catalog import synced
from headwater.sources.sync.leases import POLLED
from headwater.sources.sync.matching import stated_time
from headwater.store.database import lock
from headwater.store.tables.catalog import items
from headwater.store.tables.streams import expired_entries, host_holds, polls, streams

KEEP_UNSAVED = clock.DAY


def expire(connection: Connection, stream_id: int, before: int) -> None:
    lock(connection, "polls")
    old = [one for one in synced.known(connection, stream_id) if one.published_at < before]
    if not old:
        return
    synced.expire(connection, stream_id, before)
    kept = {one.id for one in synced.known(connection, stream_id)}
    # An entry that states an old date is left out by that date. The others have to be remembered.
    rows = [one._asdict() for one in old if one.id not in kept and not 0 < stated_time(one.key) < before]
    for row in rows:
        row["stream_id"] = stream_id
        del row["id"]
    if rows:
        connection.execute(insert(expired_entries), rows)


def forget_unsaved(connection: Connection) -> None:
    """A day after it was last read, an address that no feed ever used is forgotten, with its entries."""
    lock(connection, "polls")
    now = clock.now()
    connection.execute(delete(host_holds).where(host_holds.c.until < now))
    idle = (
        select(polls.c.stream_id)
        .join_from(polls, streams)
        .where(
            ~polls.c.saved,
            ~POLLED,
            polls.c.turn_at.between(1, now - KEEP_UNSAVED),
            polls.c.claimed_until < now,
        )
    )
    for id in connection.scalars(idle).all():
        synced.expire(connection, id)
        if connection.scalar(select(exists().where(items.c.stream_id == id))):
            # Clipped entries keep their stream. Its next reader fetches it afresh.
            afresh = {"state": "{}", "synced_at": None, "turn_at": 0, "due_at": 0}
            connection.execute(update(polls).where(polls.c.stream_id == id).values(afresh))
        else:
            connection.execute(delete(streams).where(streams.c.id == id))
