"""Streams that fail together, as when the network is down, and catch up together."""

from collections.abc import Sequence

from sqlalchemy import Connection, func, select, update

from headwater import clock
from headwater.sources.sync.leases import POLLED, Claim
from headwater.sources.sync.pacing import LONGEST_INTERVAL
from headwater.store.database import lock
from headwater.store.tables.subscriptions import polls, subscriptions

UNREACHABLE = ("FAILED", "TIMEOUT", "COOLDOWN")
# No stream is tried more often than this for the sake of the others.
PROBE_EVERY = 45 * clock.SECOND
_PROBES = 3
# A stream that has not worked for this long says nothing about the network.
_GIVEN_UP = 30 * clock.DAY
# This many failures in a row are more than a hiccup.
_MANY_FAILURES = 5

_FAILING = polls.c.note_kind.in_(UNREACHABLE)
_REMOTE = (
    select(polls.c.subscription_id, polls.c.turn_at, polls.c.synced_at)
    .join_from(polls, subscriptions)
    .where(polls.c.host != "", POLLED)
)


def probes(connection: Connection) -> list[int]:
    """The streams to try now, if most of those that were asked lately have failed and none was just tried."""
    now = clock.now()
    failing = connection.execute(_REMOTE.where(_FAILING, polls.c.synced_at > now - _GIVEN_UP)).all()
    if len(failing) < 2 or now - max(row.turn_at for row in failing) < PROBE_EVERY:
        return []
    last_worked = max(row.synced_at for row in failing)
    working = _REMOTE.where(polls.c.failures == 0, polls.c.synced_at > last_worked)
    if connection.execute(select(func.count()).select_from(working.subquery())).scalar_one() >= len(failing):
        return []
    return [row.subscription_id for row in sorted(failing, key=lambda row: row.turn_at)[:_PROBES]]


def make_due(connection: Connection, ids: Sequence[int]) -> None:
    lock(connection, "polls")
    connection.execute(update(polls).where(polls.c.subscription_id.in_(ids)).values(due_at=clock.now()))


def retry_together(connection: Connection, succeeded: Sequence[Claim]) -> None:
    """When a failing stream works again, those that stopped working with it or after it are tried soon."""
    recovered = [one for one in succeeded if one.host and one.note_kind in UNREACHABLE]
    if not recovered:
        return
    since = min(one.synced_at or clock.now() for one in recovered) - 2 * LONGEST_INTERVAL
    with_it = polls.c.synced_at > since
    if any(one.failures >= _MANY_FAILURES for one in recovered):
        with_it |= polls.c.synced_at.is_(None)
    soon = polls.c.turn_at + PROBE_EVERY
    connection.execute(update(polls).where(_FAILING, with_it, polls.c.due_at > soon).values(due_at=soon))
