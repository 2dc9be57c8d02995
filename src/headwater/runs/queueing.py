"""Writing the row of a new run, within the gates and the day's budget."""

import hashlib
import secrets

from sqlalchemy import Connection, insert, select, update

from headwater import clock
from headwater.config.feed import Feed
from headwater.errors import TooMany
from headwater.json_text import to_json
from headwater.runs.budgets import read_budget, spend
from headwater.runs.gates import why_gated
from headwater.runs.record import ACTIVE, INTERACTIVE_KINDS, SELECT_RUNS, end
from headwater.settings import Settings
from headwater.store.database import lock
from headwater.store.tables.runs import runs

# Who starts a sift that nobody asked for.
ON_ARRIVAL = "arrival"
MAX_INTERACTIVE_EACH = 5


def queue(
    connection: Connection,
    settings: Settings,
    feed: Feed,
    kind: str,
    started_by: str,
    starter: str,
    input: str = "{}",
) -> str:
    """The id of the new run, or of the feed's own if that is under way with the same task."""
    lock(connection, f"runs:{feed.project_id}")
    active = SELECT_RUNS.where(runs.c.project_id == feed.project_id, runs.c.status.in_(ACTIVE))
    current = None
    if kind in INTERACTIVE_KINDS:
        waiting = connection.execute(
            active.where(runs.c.starter == starter, runs.c.kind.in_(INTERACTIVE_KINDS))
        )
        if len(waiting.all()) >= MAX_INTERACTIVE_EACH:
            raise TooMany(
                f"You have {MAX_INTERACTIVE_EACH} questions or previews under way. Wait, or cancel one."
            )
    else:
        own = active.where(runs.c.feed_id == feed.id, runs.c.kind.not_in(INTERACTIVE_KINDS))
        current = connection.execute(own).first()
        if current and current.task == _task_hash(feed):
            return str(current.id)
    gated = why_gated(connection, feed.project_id, feed.id, kind)
    # Sift paces these runs itself. Counting them would use up the budget that people's own runs need.
    if not gated and started_by != ON_ARRIVAL:
        read_budget(connection, settings, feed.project_id).require_run()
        spend(connection, feed.project_id, runs=1)
    if current:
        end(connection, current.id, "cancelled", "The feed was edited, and a new run took over.")
    run_id = _insert(connection, feed, kind, started_by, starter, input)
    if gated:
        end(connection, run_id, "gated", gated)
    return run_id


def queue_unasked(
    connection: Connection, settings: Settings, feed: Feed, started_by: str, refusal: str | None
) -> str | None:
    """Nobody is there to be told of a refusal, so it is stored as an ended run, and this gives None."""
    lock(connection, f"runs:{feed.project_id}")
    kind = str(feed.mode)
    gated = None if refusal else why_gated(connection, feed.project_id, feed.id, kind)
    if not (outcome := refusal or gated):
        try:
            return queue(connection, settings, feed, kind, started_by, started_by)
        except TooMany as error:
            outcome = error.message
    # One ended run says why nothing happens, rather than one for each try.
    latest = select(runs.c.outcome).where(runs.c.feed_id == feed.id, runs.c.kind == kind)
    if connection.scalar(latest.order_by(runs.c.created_at.desc()).limit(1)) != outcome:
        run_id = _insert(connection, feed, kind, started_by, started_by)
        end(connection, run_id, "gated" if gated else "failed", outcome)
    return None


def _insert(
    connection: Connection, feed: Feed, kind: str, started_by: str, starter: str, input: str = "{}"
) -> str:
    run_id, now = secrets.token_hex(8), clock.now()
    # A run made while the clock was ahead would otherwise pass for the latest until that date.
    misdated = update(runs).where(runs.c.feed_id == feed.id, runs.c.created_at > now)
    connection.execute(misdated.values(created_at=now - 1))
    connection.execute(
        insert(runs).values(
            id=run_id,
            project_id=feed.project_id,
            feed_id=feed.id,
            feed=feed.slug,
            kind=kind,
            status="queued",
            started_by=started_by,
            starter=starter,
            task=_task_hash(feed),
            input=input,
            created_at=now,
        )
    )
    return run_id


def _task_hash(feed: Feed) -> str:
    given = feed.definition
    return hashlib.sha256(
        to_json([given.prompt, feed.mode, given.streams, feed.included_ids, given.filter]).encode()
    ).hexdigest()
