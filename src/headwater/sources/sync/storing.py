"""Bringing a stream's items in line with what a poll found."""

from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import Connection, bindparam, delete, select

from headwater import clock
from headwater.catalog import synced
from headwater.catalog.rows import batches
from headwater.catalog.synced import Known
from headwater.sources.sync.leases import Claim
from headwater.sources.sync.matching import Arrival, guid_of, match, stated_time
from headwater.store.tables.streams import expired_entries

_EXPIRED = select(*(expired_entries.c[name] for name in Known._fields)).where(
    expired_entries.c.stream_id == bindparam("stream")
)


def store_feed(
    connection: Connection, claim: Claim, arrived: Sequence[Arrival], keep_days: float | None
) -> list[int]:
    """Entries that left the feed stay. Returns the times of the entries that it lists."""
    now, known = clock.now(), synced.known(connection, claim.id)
    # An expired entry goes by its negative id, so that it cannot be taken for an item.
    rows = connection.execute(_EXPIRED, {"stream": claim.id}).all() if claim.synced_at else ()
    expired = [Known(-id, *rest) for id, *rest in rows]
    pairs = match(arrived, expired + known)
    still_listed = {one.id for one in pairs.values()}
    for batch in batches([-one.id for one in expired if one.id not in still_listed]):
        connection.execute(delete(expired_entries).where(expired_entries.c.id.in_(batch)))
    return _apply(connection, claim, arrived, pairs, now - keep_days * clock.DAY if keep_days else 0)


def store_mirror(
    connection: Connection, claim: Claim, arrived: Sequence[Arrival], present: frozenset[str]
) -> None:
    known = {guid_of(one.key): one for one in synced.known(connection, claim.id)}
    pairs = {n: known[id] for n, new in enumerate(arrived) if (id := new.entry.id) in known}
    _apply(connection, claim, arrived, pairs, 0)
    synced.remove(connection, (one.id for id, one in known.items() if id not in present))


def _apply(
    connection: Connection, claim: Claim, arrived: Sequence[Arrival], pairs: dict[int, Known], oldest: float
) -> list[int]:
    now, new, times = clock.now(), [], []
    for n, arrival in enumerate(arrived):
        key, fingerprint, entry = arrival
        if old := pairs.get(n):
            at = old.published_at
            if old.id > 0 and (old.key, old.fingerprint) != (key, fingerprint):
                synced.update(
                    connection, old.id, key, fingerprint, replace(entry, published_at=clock.from_micros(at))
                )
        else:
            at = stated_time(key)
            if not 0 < at <= now:
                at, arrival = (
                    now,
                    Arrival(key, fingerprint, replace(entry, published_at=clock.from_micros(now))),
                )
            if at >= oldest:
                new.append(arrival)
        times.append(at)
    # Among equal times the highest number comes first, so this keeps the document's order.
    synced.insert(connection, claim.project_id, claim.id, claim.source, new[::-1])
    return times
