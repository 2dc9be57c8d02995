"""How each synced stream is doing."""

from collections import defaultdict
from datetime import datetime

from msgspec import Struct
from sqlalchemy import Connection, func, literal_column, select

from headwater import clock
from headwater.access.grant import Grant
from headwater.config.subscription import Subscription
from headwater.sources.sync.leases import STATUS, PollStatus
from headwater.store.tables.catalog import items
from headwater.store.tables.subscriptions import subscriptions
from headwater.timeline.contract import NoteKind

ACTIVITY_DAYS = 30


class StreamHealth(Struct, frozen=True, kw_only=True, rename="camel"):
    id: int
    source: str
    # The alias, unless the caller may see addresses.
    selector: str
    alias: str
    title: str
    # None until its first sync.
    last_success: datetime | None
    # Both None while all is well, and while the first sync is under way.
    kind: NoteKind | None
    error: str | None
    # Polls that failed since the last success.
    failures: int
    # None if no saved feed uses it, so that it is fetched only when it is read.
    next_try: datetime | None
    # Entries published on each of the last days, in UTC, ending with today.
    activity: tuple[int, ...] = ()


def read_health(
    connection: Connection, grant: Grant, wanted: list[Subscription], activity: bool
) -> list[StreamHealth]:
    now, project_id = clock.now(), grant.project_id
    rows = connection.execute(STATUS.where(subscriptions.c.project_id == project_id)).all()
    statuses = {row[0]: PollStatus._make(row) for row in rows}
    counts = _activity(connection, project_id, now) if activity else None
    found = []
    for stream in wanted:
        if not (status := statuses.get(stream.id)):
            continue
        starting = status.is_new and status.held_until <= now
        kind, error = (not starting and status.problem(now)) or (None, None)
        next_try = max(status.due_at, status.held_until, now)
        found.append(
            StreamHealth(
                id=stream.id,
                source=stream.source,
                selector=stream.selector_for(grant),
                alias=stream.alias,
                title=stream.title,
                last_success=clock.from_micros(status.synced_at) if status.synced_at else None,
                kind=kind,
                error=error,
                failures=status.failures,
                next_try=clock.from_micros(next_try) if status.polled else None,
                activity=() if counts is None else tuple(counts[stream.id]),
            )
        )
    return found


def _activity(connection: Connection, project_id: int, now: int) -> defaultdict[int, list[int]]:
    first = now // clock.DAY - ACTIVITY_DAYS + 1
    query = (
        select(items.c.subscription_id, (items.c.published_at // clock.DAY).label("day"), func.count())
        .where(items.c.project_id == project_id)
        .where(items.c.published_at.between(first * clock.DAY, now))
        .group_by(items.c.subscription_id, literal_column("day"))
    )
    counts: defaultdict[int, list[int]] = defaultdict(lambda: [0] * ACTIVITY_DAYS)
    for subscription_id, day, count in connection.execute(query).all():
        counts[subscription_id][int(day) - first] = count
    return counts
