"""Starting runs by cron line. Each firing is claimed in the transaction that queues its run."""

from datetime import datetime
from zoneinfo import ZoneInfo

from croniter import croniter
from sqlalchemy import Connection, delete, select

from headwater import clock
from headwater.config.feed import Feed
from headwater.errors import Forbidden, TooMany
from headwater.runs.gates import why_gated
from headwater.runs.record import Status, end
from headwater.runs.runs import Runs, new_run
from headwater.store.database import lock, upsert
from headwater.store.tables.runs import runs, schedules

_STARTER = "schedule"


def next_firing(cron: str, timezone: str | None, after: int) -> int:
    """A time of day that the clocks skip fires when they have jumped; one that they repeat fires once."""
    times = croniter(cron, clock.from_micros(after).astimezone(ZoneInfo(timezone or "UTC")))
    moment = times.get_next(datetime)
    every_hour = times.expanded[1] == ["*"] or len(times.expanded[1]) == 24
    while not every_hour and _is_repeat(moment):
        moment = times.get_next(datetime)
    return clock.to_micros(moment)


async def fire_due(service: Runs) -> None:
    """Queues one run for each feed whose time has come, however many firings it has missed."""
    feeds = [feed for feed in await service.feeds.all() if feed.mode and feed.definition.schedule]
    rows = await service.db.read(lambda connection: connection.execute(select(schedules)).all())
    due = {(row.feed_id, row.rule): row.due_at for row in rows}
    for feed in feeds:
        if due.get((feed.id, _rule(feed)), 0) <= clock.now():
            try:
                await service.access.grants.for_owner(feed.project_id, feed.owner)
                refusal = None
            except Forbidden as error:
                refusal = error.message
            await service.db.write(_fire, service, feed, refusal)
            service.changed.set()
    if unscheduled := {row.feed_id for row in rows} - {feed.id for feed in feeds}:
        await service.db.write(
            Connection.execute, delete(schedules).where(schedules.c.feed_id.in_(unscheduled))
        )


def _fire(connection: Connection, service: Runs, feed: Feed, refusal: str | None) -> None:
    lock(connection, f"runs:{feed.project_id}")
    cron, timezone, kind = str(feed.definition.schedule), feed.definition.timezone, str(feed.mode)
    due_at = connection.execute(
        select(schedules.c.due_at).where(schedules.c.feed_id == feed.id, schedules.c.rule == _rule(feed))
    ).scalar() or next_firing(cron, timezone, feed.updated_at)
    if due_at <= (now := clock.now()):
        due_at = next_firing(cron, timezone, now)
        if refusal:
            _refuse(connection, feed, "failed", refusal)
        elif reason := why_gated(connection, feed.project_id, feed.id, kind):
            _refuse(connection, feed, "gated", reason)
        else:
            try:
                service.queue(connection, feed, kind, _STARTER, _STARTER)
            except TooMany as error:
                _refuse(connection, feed, "failed", error.message)
    values = {"rule": _rule(feed), "due_at": due_at}
    connection.execute(
        upsert(connection, schedules)
        .values(feed_id=feed.id, **values)
        .on_conflict_do_update(index_elements=["feed_id"], set_=values)
    )


def _refuse(connection: Connection, feed: Feed, status: Status, outcome: str) -> None:
    """Leaves one ended run that says why the schedule does nothing, rather than one for each firing."""
    latest = select(runs.c.outcome).where(runs.c.feed_id == feed.id, runs.c.kind == feed.mode)
    if connection.execute(latest.order_by(runs.c.created_at.desc()).limit(1)).scalar() != outcome:
        end(connection, new_run(connection, feed, str(feed.mode), _STARTER, _STARTER), status, outcome)


def _rule(feed: Feed) -> str:
    return f"{feed.definition.schedule} {feed.definition.timezone}"


def _is_repeat(moment: datetime) -> bool:
    return moment.utcoffset() != moment.replace(fold=0).utcoffset()
