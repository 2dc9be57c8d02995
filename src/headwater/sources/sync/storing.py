"""Bringing a subscription's items in line with what a poll found."""

from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import Connection, bindparam, delete, select

from headwater import clock
from headwater.catalog import changes, rows
from headwater.catalog.changes import Known
from headwater.catalog.rows import NewItem
from headwater.sources.sync.leases import Claim
from headwater.sources.sync.matching import Listed, match
from headwater.store.database import batches
from headwater.store.tables.subscriptions import expired_entries
from headwater.timeline.window import link_number

_EXPIRED = select(*(expired_entries.c[name] for name in Known._fields)).where(
    expired_entries.c.subscription_id == bindparam("subscription")
)


def store_feed(
    connection: Connection, claim: Claim, listed: Sequence[Listed], keep_days: float | None
) -> list[int]:
    """Entries that left the feed stay. Returns the times of the entries that it lists."""
    links = [link_number(claim.project_id, one.entry.shared_url or one.entry.url) for one in listed]
    known: set[Known] = set()
    for column, values in (
        ("key", {one.key for one in listed}),
        ("link", set(links) - {None}),
        ("published_at", {one.stated_at for one in listed}),
    ):
        known.update(changes.known_by(connection, claim.id, column, values))
    # An expired entry goes by its negative id, so that it cannot be taken for an item.
    gone = connection.execute(_EXPIRED, {"subscription": claim.id}).all() if claim.synced_at else ()
    expired = [Known(-id, *rest) for id, *rest in gone]
    pairs = match(listed, links, expired + sorted(known, key=lambda one: one.id))
    still_listed = {one.id for one in pairs.values()}
    for batch in batches([-one.id for one in expired if one.id not in still_listed]):
        connection.execute(delete(expired_entries).where(expired_entries.c.id.in_(batch)))
    return _apply(connection, claim, listed, pairs, _oldest_kept(keep_days))


def store_new(
    connection: Connection, claim: Claim, listed: Sequence[Listed], keep_days: float | None
) -> None:
    """For entries with exact ids. One that comes again is left as it is stored."""
    known = {one.key for one in changes.known_by(connection, claim.id, "key", {one.key for one in listed})}
    if new := list({one.key: one for one in listed if one.key not in known}.values()):
        _apply(connection, claim, new, {}, _oldest_kept(keep_days))


def store_mirror(
    connection: Connection, claim: Claim, listed: Sequence[Listed], present: frozenset[str]
) -> None:
    known = {one.key: one for one in changes.known(connection, claim.id)}
    _apply(
        connection, claim, listed, {n: known[new.key] for n, new in enumerate(listed) if new.key in known}, 0
    )
    rows.delete_items(connection, (one.id for key, one in known.items() if key not in present))


def _oldest_kept(keep_days: float | None) -> float:
    return clock.now() - keep_days * clock.DAY if keep_days else 0


def _apply(
    connection: Connection, claim: Claim, listed: Sequence[Listed], pairs: dict[int, Known], oldest: float
) -> list[int]:
    now, new, times = clock.now(), [], []
    for n, one in enumerate(listed):
        if old := pairs.get(n):
            at = old.published_at
            if old.id > 0 and (old.key, old.stated_at, old.fingerprint) != one[1:]:
                changes.update(connection, claim.project_id, old.id, NewItem(*one))
        else:
            at = one.stated_at
            if not 0 < at <= now:
                at, one = now, one._replace(entry=replace(one.entry, published_at=clock.from_micros(now)))
            if at >= oldest:
                new.append(NewItem(*one))
        times.append(at)
    # Among equal times the highest number comes first, so this keeps the document's order.
    changes.insert(
        connection, claim.project_id, claim.id, claim.source, new[::-1], backlog=not claim.synced_at
    )
    return times
