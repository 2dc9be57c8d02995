"""Deleting old runs, and the days of spending that no budget reads any more."""

from sqlalchemy import Connection, delete, exists, or_, select

from headwater import clock
from headwater.runs.record import INTERACTIVE_KINDS
from headwater.store.tables.runs import runs, spending

_BATCH = 20


def delete_old(connection: Connection, before: int) -> bool:
    """Deletes a few old runs. A feed's latest done run of each kind stays: the next continues from it."""
    later = runs.alias()
    superseded = exists().where(
        later.c.feed_id == runs.c.feed_id,
        later.c.kind == runs.c.kind,
        later.c.status == "done",
        later.c.created_at > runs.c.created_at,
    )
    old = select(runs.c.id).where(
        runs.c.finished_at < before,
        or_(
            runs.c.status != "done", runs.c.kind.in_(INTERACTIVE_KINDS), runs.c.feed_id.is_(None), superseded
        ),
    )
    ids = connection.execute(old.limit(_BATCH)).scalars().all()
    connection.execute(delete(runs).where(runs.c.id.in_(ids)))
    connection.execute(delete(spending).where(spending.c.day < before // clock.DAY))
    return bool(ids)
