"""Where each person stood in each feed at their last visit: one position, not a state for each entry."""

from sqlalchemy import Connection, bindparam, select

from headwater import clock
from headwater.store.database import Database, upsert
from headwater.store.tables.feeds import visits

# Looks that are closer together are one visit, so a reload does not move the line.
VISIT_GAP = 30 * clock.MINUTE

_LAST = select(visits.c.position, visits.c.previous, visits.c.visited_at).where(
    visits.c.user_id == bindparam("user"), visits.c.feed_id == bindparam("feed")
)


async def visit(db: Database, user_id: int, feed_id: int, newest: int | None) -> int | None:
    now = clock.now()
    last = await db.read(
        lambda connection: connection.execute(_LAST, {"user": user_id, "feed": feed_id}).first()
    )
    position, previous, visited_at = last or (None, None, 0)
    if now - visited_at > VISIT_GAP:
        previous = position
    # An entry dated in the future would otherwise hold the line above all that arrives until then.
    reached = max(position or 0, min(newest or 0, now))
    if reached and (reached != position or now - visited_at > clock.MINUTE):
        await db.write(
            _record, user_id, feed_id, {"position": reached, "previous": previous, "visited_at": now}
        )
    return previous


def _record(connection: Connection, user_id: int, feed_id: int, values: dict[str, int | None]) -> None:
    connection.execute(
        upsert(connection, visits)
        .values(user_id=user_id, feed_id=feed_id, **values)
        .on_conflict_do_update(index_elements=["feed_id", "user_id"], set_=values)
    )
