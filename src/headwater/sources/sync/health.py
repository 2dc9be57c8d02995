"""How each synced stream is doing."""

from collections import defaultdict
from datetime import datetime

from msgspec import Struct
from sqlalchemy import Connection, func, literal_column, select

from headwater import clock
from headwater.sources.sync.leases import STANDING, PollStatus
from headwater.sources.synced_streams import SyncedStream
from headwater.store.tables.catalog import items
from headwater.store.tables.streams import streams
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
    connection: Connection, project_id: int, wanted: list[SyncedStream], addresses: bool, activity: bool
) -> list[StreamHealth]:
    now = clock.now()
    rows = connection.execute(STANDING.where(streams.c.project_id == project_id)).all()
    standings = {row[0]: PollStatus._make(row) for row in rows}
    counts = _activity(connection, project_id, now) if activity else None
    found = []
    for stream in wanted:
        if not (standing := standings.get(stream.id)):
            continue
        starting = standing.is_new and standing.held_until <= now
        kind, error = (not starting and standing.trouble(now)) or (None, None)
        next_try = max(standing.due_at, standing.held_until, now)
        found.append(
            StreamHealth(
                id=stream.id,
                source=stream.source,
                selector=stream.selector if addresses or not stream.selector else stream.alias,
                alias=stream.alias,
                title=stream.title or stream.source,
                last_success=clock.from_micros(standing.synced_at) if standing.synced_at else None,
                kind=kind,
                error=error,
                failures=standing.failures,
                next_try=clock.from_micros(next_try) if standing.polled else None,
                activity=() if counts is None else tuple(counts[stream.id]),
            )
        )
    return found


def _activity(connection: Connection, project_id: int, now: int) -> defaultdict[int, list[int]]:
    first = now // clock.DAY - ACTIVITY_DAYS + 1
    query = (
        select(items.c.stream_id, (items.c.published_at // clock.DAY).label("day"), func.count())
        .where(items.c.project_id == project_id)
        .where(items.c.published_at.between(first * clock.DAY, now))
        .group_by(items.c.stream_id, literal_column("day"))
    )
    counts: defaultdict[int, list[int]] = defaultdict(lambda: [0] * ACTIVITY_DAYS)
    for stream_id, day, count in connection.execute(query).all():
        counts[stream_id][int(day) - first] = count
    return counts
