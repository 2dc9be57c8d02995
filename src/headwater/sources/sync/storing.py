"""Bringing a subscription's items in line with what a poll found."""

from collections.abc import Sequence
from functools import cache

from msgspec.structs import replace
from sqlalchemy import Connection

from headwater import clock
from headwater.catalog import changes, rows
from headwater.catalog.changes import Known, Wording
from headwater.catalog.rows import NewItem
from headwater.markup import storable
from headwater.sources.sync import expired
from headwater.sources.sync.leases import Claim
from headwater.sources.sync.matching import match, unchanged
from headwater.timeline.entry import Entry

# How many more of the latest items are read than the feed lists.
_MARGIN = 20


def store_feed(
    connection: Connection, claim: Claim, listed: Sequence[NewItem], keep_days: float | None, *, exact: bool
) -> list[int]:
    """Entries that left the feed stay. Returns the listed ones' times. With `exact`, ids are trusted."""
    if not listed:
        return []
    oldest = clock.now() - keep_days * clock.DAY if keep_days else 0
    gone = expired.recall(connection, claim.id, oldest) if claim.synced_at else []
    if exact:
        stored = changes.known_by(connection, claim.id, "key", {one.key for one in listed})
        listed = list({one.key: one for one in listed}.values())
        pairs = _by_id(listed, gone + stored)
    else:
        pairs = _matched(connection, claim, listed, gone)
    expired.forget_unlisted(connection, gone, set(pairs.values()))
    return _apply(connection, claim, listed, pairs, oldest)


def store_mirror(
    connection: Connection, claim: Claim, listed: Sequence[NewItem], present: frozenset[str]
) -> None:
    known = changes.known(connection, claim.id)
    _apply(connection, claim, listed, _by_id(listed, known), 0)
    rows.delete_items(connection, (one.id for one in known if one.key not in present))


def _by_id(listed: Sequence[NewItem], known: Sequence[Known]) -> dict[int, Known]:
    by_key = {one.key: one for one in known}
    return {n: by_key[new.key] for n, new in enumerate(listed) if new.key in by_key}


def _matched(
    connection: Connection, claim: Claim, listed: Sequence[NewItem], gone: list[Known]
) -> dict[int, Known]:
    """A feed mostly lists the latest items, so only its other entries are looked up."""
    known = set(changes.latest(connection, claim.id, len(listed) + _MARGIN))
    if len(known) == len(listed) + _MARGIN:
        found = unchanged(listed, [*gone, *known])
        others = [one for n, one in enumerate(listed) if n not in found]
        for column, values in (
            ("key", {one.key for one in others}),
            ("link", {rows.link_of(claim.project_id, one.entry) for one in others}),
            ("published_at", {one.stated_at for one in others}),
        ):
            known.update(changes.known_by(connection, claim.id, column, list(filter(None, values))))

    @cache
    def stored_entry(id: int) -> Entry | None:
        return next((text.entry for text in rows.texts_of(connection, [id]).values()), None)

    def read_texts(entry: Entry, old: Known) -> tuple[Wording, Wording]:
        # An expired entry has no text left.
        return changes.wordings(entry, stored_entry(old.id) or replace(entry, body=None, summary=None))

    return match(claim.project_id, listed, gone + sorted(known), read_texts)


def _apply(
    connection: Connection, claim: Claim, listed: Sequence[NewItem], pairs: dict[int, Known], oldest: float
) -> list[int]:
    now, times, new, too_old = clock.now(), [], [], []
    edited: dict[int, NewItem] = {}
    restamped: dict[int, NewItem] = {}
    still_expired: dict[int, NewItem] = {}
    for n, one in enumerate(listed):
        if old := pairs.get(n):
            at = old.published_at
            if (old.key, old.stated_at, old.fingerprint) != one[1:]:
                is_edit = old.fingerprint != one.fingerprint
                (still_expired if old.id < 0 else edited if is_edit else restamped)[old.id] = one
        else:
            at = one.stated_at
            if not 0 < at <= now:
                at, one = now, one._replace(entry=replace(one.entry, published_at=clock.from_micros(now)))
            if at >= oldest:
                new.append(one)
            else:
                link, title = rows.link_of(claim.project_id, one.entry), storable(one.entry.title)
                too_old.append(Known(0, one.key, link, title, at, at, one.fingerprint))
        times.append(at)
    changes.update(connection, claim.project_id, edited)
    changes.restamp(connection, restamped)
    expired.restamp(connection, still_expired)
    expired.remember(connection, claim.id, too_old)
    # Among equal times the highest number comes first, so this keeps the document's order.
    changes.insert(
        connection, claim.project_id, claim.id, claim.source, new[::-1], backlog=not claim.synced_at
    )
    return times
