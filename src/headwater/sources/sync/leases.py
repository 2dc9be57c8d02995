"""Who polls what: claims on streams, holds on hosts, and the streams that need attention.

A process claims a stream before it polls it, and renews its claims while it works. While two processes
hold claims on one host, those add up to no more than the host's limit.
"""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    and_,
    bindparam,
    case,
    func,
    literal,
    or_,
    select,
    update,
)

from headwater import clock
from headwater.config.rows import IN_A_FEED
from headwater.net.client import MAX_RETRY_AFTER
from headwater.sources.sync.pacing import PER_HOST
from headwater.store.database import batches, lock, upsert
from headwater.store.tables.subscriptions import host_holds, polls, subscriptions
from headwater.timeline.contract import NoteKind

CLAIM_LASTS = 20 * clock.SECOND
# A page says that entries are on their way once their poll is this late.
_LATE = 3 * clock.SECOND
# The clocks of two machines that share a database may differ by this much.
_SKEW = 5 * clock.MINUTE

# The lambda looks `clock.now` up at each query, so that a test can move the clock.
_NOW = bindparam("now", type_=BigInteger, callable_=lambda: clock.now())
_SOON = _NOW + _SKEW
_LONGEST_WAIT = _SOON + int(MAX_RETRY_AFTER * clock.SECOND)
_IS_STORED = or_(subscriptions.c.kind == "synced", subscriptions.c.keep)

# A synced stream without a selector is a mirror, which needs no feed.
POLLED: ColumnElement[bool] = and_(
    ~subscriptions.c.paused,
    or_(IN_A_FEED, (subscriptions.c.selector == "") & (subscriptions.c.kind == "synced")),
    _IS_STORED,
)
WITH_HOLDS = polls.join(subscriptions).outerjoin(host_holds, host_holds.c.host == polls.c.host)
# A time that no right clock could have written counts as past, so a clock that was ahead stops nothing.
HELD_UNTIL = case((host_holds.c.until <= _LONGEST_WAIT, host_holds.c.until), else_=0)
_CLAIMED_UNTIL = case((polls.c.claimed_until <= _SOON, polls.c.claimed_until), else_=0)
_WAS_AHEAD = or_(polls.c.turn_at > _SOON, and_(polls.c.failures > 0, polls.c.due_at > _LONGEST_WAIT))
_DUE_AT = case((_WAS_AHEAD, literal(0, BigInteger)), else_=polls.c.due_at)
_IS_WANTED = select(subscriptions.c.unfollowed_at, subscriptions.c.paused).where(
    subscriptions.c.id == bindparam("id"), _IS_STORED
)

BEING_FETCHED: tuple[NoteKind, str] = ("DELAYED", "Newer entries are still being fetched.")


class Claim(NamedTuple):
    id: int
    project_id: int
    source: str
    selector: str
    moved_to: str | None
    own_title: str | None
    site_url: str | None
    icon_url: str | None
    has_login: bool
    paused: bool
    unfollowed_at: int | None
    host: str
    interval: int
    turn_at: int
    synced_at: int | None
    failures: int
    note_kind: NoteKind | None
    state: str
    misdated_after: int | None
    clock_error: int | None


class PollStatus(NamedTuple):
    subscription_id: int
    host: str
    recheck_at: int | None
    synced_at: int | None
    note_kind: NoteKind | None
    note: str | None
    failures: int
    due_at: int
    claimed_until: int
    held_until: int
    polled: bool

    @property
    def is_new(self) -> bool:
        return self.synced_at is None and self.note is None

    def problem(self, now: int) -> tuple[NoteKind, str] | None:
        if self.note_kind and self.note:
            return self.note_kind, self.note
        if self.due_at <= now < self.held_until:
            return "DELAYED", f"{self.host} asked for a pause. This feed will be fetched when it allows."
        if self.is_new:
            return "DELAYED", "It is being fetched for the first time."
        if self.due_at + _LATE < now < self.claimed_until:
            return BEING_FETCHED
        return None


STATUS = select(
    *(polls.c[name] for name in PollStatus._fields[:-4]), _DUE_AT, _CLAIMED_UNTIL, HELD_UNTIL, POLLED
).select_from(WITH_HOLDS)
_UNSETTLED = STATUS.where(
    subscriptions.c.project_id == bindparam("project"),
    or_(_DUE_AT <= _NOW, polls.c.note.is_not(None), polls.c.recheck_at.is_not(None)),
)
_CLAIMABLE = (
    select(
        *(subscriptions.c[name] for name in Claim._fields[:11]),
        *(polls.c[name] for name in Claim._fields[11:]),
    )
    .select_from(WITH_HOLDS)
    .where(_IS_STORED, HELD_UNTIL <= _NOW, or_(_CLAIMED_UNTIL <= _NOW, polls.c.claimed_by == bindparam("me")))
)


def unsettled(connection: Connection, project_id: int) -> dict[int, PollStatus]:
    """The project's streams that are due or failing, or that a first page looks at again."""
    rows = connection.execute(_UNSETTLED, {"project": project_id})
    return {row[0]: PollStatus._make(row) for row in rows.all()}


def next_due(connection: Connection) -> int | None:
    ready_at = [_DUE_AT, _CLAIMED_UNTIL, HELD_UNTIL]
    latest = func.max(*ready_at) if connection.dialect.name == "sqlite" else func.greatest(*ready_at)
    moment: int | None = connection.scalar(select(func.min(latest)).select_from(WITH_HOLDS).where(POLLED))
    return moment


def claim(
    connection: Connection, me: str, ids: Collection[int] | None, busy: Collection[int], forced: bool
) -> list[Claim]:
    """Those of `ids`, or of all polled streams, that are due and free, the longest waiting first."""
    lock(connection, "polls")
    now = clock.now()
    if ids is None:
        queries = [_CLAIMABLE.where(POLLED, now >= _DUE_AT)]
    else:
        due = (
            _CLAIMABLE
            if forced
            else _CLAIMABLE.where(~subscriptions.c.paused, or_(now >= _DUE_AT, polls.c.recheck_at <= now))
        )
        queries = [due.where(polls.c.subscription_id.in_(batch)) for batch in batches(list(ids))]
    free = [
        Claim._make(row)
        for query in queries
        for row in connection.execute(query, {"now": now, "me": me}).all()
    ]
    live = connection.execute(select(polls.c.host, polls.c.claimed_by).where(now < _CLAIMED_UNTIL)).all()
    taken, shared = Counter(host for host, _ in live), {host for host, holder in live if holder != me}
    claimed = []
    for one in sorted(free, key=lambda one: (one.turn_at, one.id)):
        if one.id not in busy and (one.host not in shared or taken[one.host] < PER_HOST):
            taken[one.host] += 1
            claimed.append(one)
    for batch in batches([one.id for one in claimed]):
        taking = update(polls).where(polls.c.subscription_id.in_(batch))
        connection.execute(taking.values(claimed_by=me, claimed_until=now + CLAIM_LASTS))
    return claimed


def is_withdrawn(connection: Connection, claim: Claim) -> bool:
    """Whether it was unfollowed, paused or no longer kept since it was claimed."""
    row = connection.execute(_IS_WANTED, {"id": claim.id}).first()
    return row is None or bool(row.unfollowed_at and not claim.unfollowed_at) or row.paused > claim.paused


def renew(connection: Connection, me: str) -> None:
    lock(connection, "polls")
    connection.execute(
        update(polls).where(polls.c.claimed_by == me).values(claimed_until=clock.now() + CLAIM_LASTS)
    )


def release(connection: Connection, me: str) -> None:
    lock(connection, "polls")
    connection.execute(update(polls).where(polls.c.claimed_by == me).values(claimed_by=None, claimed_until=0))


def hold(connection: Connection, host: str, until: int) -> None:
    connection.execute(
        upsert(connection, host_holds)
        .values(host=host, until=until)
        .on_conflict_do_update(index_elements=["host"], set_={"until": until}, where=until > HELD_UNTIL)
    )


def held(connection: Connection) -> set[int]:
    """The streams whose host is held."""
    return set(
        connection.scalars(
            select(polls.c.subscription_id).select_from(WITH_HOLDS).where(clock.now() < HELD_UNTIL)
        )
    )


def poll_soon(connection: Connection, subscription_id: int, host: str = "") -> None:
    """Makes it due. A live subscription gets its row here, when it begins to keep a copy."""
    lock(connection, "polls")
    due = upsert(connection, polls).values(subscription_id=subscription_id, host=host, due_at=0)
    connection.execute(due.on_conflict_do_update(index_elements=["subscription_id"], set_={"due_at": 0}))
