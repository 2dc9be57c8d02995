"""Writing down what polls found. Entries and the state that says they were fetched commit together."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, bindparam, update

from headwater import clock
from headwater.catalog import changes, numbers
from headwater.catalog.rows import NewItem
from headwater.config.addresses import split_password
from headwater.config.rows import lock_feeds
from headwater.config.subscription import safe_title
from headwater.markup import web_url
from headwater.priority import giving_way
from headwater.protocols.synced import NotAsked, Snapshot
from headwater.sources.sync import finding, leases, outages, pacing
from headwater.sources.sync.read_positions import mark_copies_read
from headwater.sources.sync.storing import store_feed, store_mirror
from headwater.store.database import lock
from headwater.store.tables import subscriptions as tables
from headwater.timeline.contract import SourceError

_RELEASED = {"claimed_by": None, "claimed_until": 0}
_SET_POLL = update(tables.polls).where(tables.polls.c.subscription_id == bindparam("stream"))
_SET_STREAM = update(tables.subscriptions).where(tables.subscriptions.c.id == bindparam("stream"))
_FREE_RETRY = clock.MINUTE
# Clocks that differ by less count as agreeing.
_CLOCK_TOLERANCE = 30 * clock.MINUTE


class Outcome(Struct, frozen=True):
    claim: leases.Claim
    # None if the stream was not asked, because its host is held or nobody wants it any more.
    result: Snapshot | SourceError | None
    listed: Sequence[NewItem] = ()
    keep_days: float | None = None


def record(connection: Connection, outcomes: Sequence[Outcome]) -> None:
    snapshots = [(one.claim, one.result) for one in outcomes if isinstance(one.result, Snapshot)]
    # Whoever needs both locks takes that of the feeds first.
    for project_id in sorted({claim.project_id for claim, snapshot in snapshots if snapshot.found}):
        lock_feeds(connection, project_id)
    lock(connection, "polls")
    now = clock.now()
    by_columns: defaultdict[tuple[str, ...], list[dict[str, Any]]] = defaultdict(list)
    names = []
    for outcome in giving_way(outcomes):
        claim, result = outcome.claim, outcome.result
        if isinstance(result, Snapshot):
            values = _compare_clocks(connection, claim, result, now) | _succeeded(
                connection, outcome, result, now
            )
            if about := _what_changed(claim, result):
                names.append({"stream": claim.id, **about})
        else:
            values = _failed(connection, claim, result, now) if result else _RELEASED
        by_columns[tuple(values)].append({"stream": claim.id, **values})
    for rows in by_columns.values():
        connection.execute(_SET_POLL, rows)
    if names:
        connection.execute(_SET_STREAM, names)
    outages.retry_together(connection, [claim for claim, _ in snapshots])
    for claim, snapshot in snapshots:
        if snapshot.found:
            finding.follow(connection, claim, snapshot.found)
        finding.make_due(connection, claim, snapshot.active)


def _what_changed(claim: leases.Claim, snapshot: Snapshot) -> dict[str, str | None] | None:
    """What the stream says about itself, if that differs from what is stored."""
    moved_to = split_password(snapshot.moved_to)[0] if snapshot.moved_to else claim.moved_to
    about = {
        "own_title": safe_title(snapshot.title, claim.selector, moved_to or "") or claim.own_title,
        "moved_to": moved_to,
        "site_url": web_url(snapshot.site_url) or claim.site_url,
        "icon_url": web_url(snapshot.icon_url) or claim.icon_url,
    }
    return about if any(getattr(claim, name) != value for name, value in about.items()) else None


def _compare_clocks(
    connection: Connection, claim: leases.Claim, snapshot: Snapshot, now: int
) -> dict[str, Any]:
    """Nothing says which of two clocks is wrong, so dates are corrected only once they agree again."""
    if snapshot.clock_error is not None and abs(snapshot.clock_error) > _CLOCK_TOLERANCE:
        after = numbers.latest(connection) if claim.misdated_after is None else claim.misdated_after
        return {"misdated_after": after, "clock_error": snapshot.clock_error}
    if snapshot.clock_error is None or claim.misdated_after is None:
        return {}
    changes.redate(connection, claim.id, claim.misdated_after, claim.clock_error or 0, now)
    return {"misdated_after": None, "clock_error": None}


def _succeeded(connection: Connection, outcome: Outcome, snapshot: Snapshot, now: int) -> dict[str, Any]:
    claim, recheck_at = outcome.claim, None
    if snapshot.present is not None:
        if snapshot.entries is not None:
            store_mirror(connection, claim, outcome.listed, snapshot.present)
        rest = pacing.mirror_rest(snapshot.cost)
        interval, recheck_at = max(rest, pacing.SHORTEST_MIRROR_INTERVAL), now + rest
    elif snapshot.next_in:
        before = numbers.latest(connection)
        store_feed(connection, claim, outcome.listed, outcome.keep_days, exact=True)
        mark_copies_read(connection, claim.id, before)
        interval = snapshot.next_in * clock.SECOND
    elif snapshot.entries is None:
        interval = pacing.interval_after_no_change(claim.interval)
    else:
        times = store_feed(connection, claim, outcome.listed, outcome.keep_days, exact=False)
        interval = pacing.interval_for(times, now)
    state = json.dumps(snapshot.state)
    if snapshot.partial:
        return {"state": state}
    return ({} if state == claim.state else {"state": state}) | {
        "host": claim.host,
        "due_at": now + pacing.wait_after_success(interval, snapshot.fresh_for),
        "recheck_at": recheck_at,
        "interval": interval,
        "turn_at": now,
        "synced_at": now,
        "failures": 0,
        "note_kind": "REFUSED" if snapshot.warning else None,
        "note": snapshot.warning,
        **_RELEASED,
    }


def _failed(connection: Connection, claim: leases.Claim, error: SourceError, now: int) -> dict[str, Any]:
    values = {"note_kind": error.kind, "note": error.message, "turn_at": now, **_RELEASED}
    if isinstance(error, NotAsked):
        return values | {"due_at": now + _FREE_RETRY, "recheck_at": now, "failures": 1}
    wait = pacing.back_off(claim.failures + 1, refused=error.kind == "REFUSED")
    if error.retry_after:
        asked = int(error.retry_after * clock.SECOND)
        leases.hold(connection, claim.host, now + asked)
        wait = max(wait, asked)
        # Whoever met the host's limit is first in line again, but only once.
        if not claim.failures:
            values["turn_at"] = claim.turn_at
    return values | {"due_at": now + wait, "recheck_at": None, "failures": claim.failures + 1}
