"""Where each person stood in each feed at their last visit: one position, not a state for each entry."""

from cachetools import LRUCache
from sqlalchemy import Connection, select

from headwater import clock
from headwater.store.database import Database, upsert
from headwater.store.tables.feeds import visits

# Looks that are closer together are one visit, so a reload does not move the line.
VISIT_GAP = 30 * clock.MINUTE

_NEVER = (0, None, 0)


class Visits:
    def __init__(self, db: Database) -> None:
        self._db = db
        # (position, previous, visited_at). While it is this recent, no other process can have moved the line.
        self._recent: LRUCache[tuple[int, int], tuple[int, int | None, int]] = LRUCache(4096)

    async def visit(self, user_id: int, feed_id: int, newest: int | None) -> int | None:
        now, key = clock.now(), (user_id, feed_id)
        # An entry dated in the future would otherwise hold the line above all that arrives until then.
        newest = min(newest or 0, now)
        position, previous, visited_at = self._recent.get(key, _NEVER)
        if newest <= position and now - visited_at < clock.MINUTE:
            return previous
        position, previous, visited_at = await self._db.read(_last, user_id, feed_id)
        if now - visited_at > VISIT_GAP:
            previous = position or None
        position = max(position, newest)
        values = {"position": position, "previous": previous, "visited_at": now}
        await self._db.write(_record, user_id, feed_id, values, flush=False)
        self._recent[key] = (position, previous, now)
        return previous


def _last(connection: Connection, user_id: int, feed_id: int) -> tuple[int, int | None, int]:
    query = select(visits.c.position, visits.c.previous, visits.c.visited_at)
    row = connection.execute(query.where(visits.c.user_id == user_id, visits.c.feed_id == feed_id)).first()
    return (row.position, row.previous, row.visited_at) if row else _NEVER


def _record(connection: Connection, user_id: int, feed_id: int, values: dict[str, int | None]) -> None:
    connection.execute(
        upsert(connection, visits)
        .values(user_id=user_id, feed_id=feed_id, **values)
        .on_conflict_do_update(index_elements=["feed_id", "user_id"], set_=values)
    )
