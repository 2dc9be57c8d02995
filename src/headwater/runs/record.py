"""A run as callers see it, and its row.

    queued ──> running ──> done | failed | cancelled | gated

A queued run can also end at once. An ended run never changes its status again, so whoever ends it
first, the process executing it or a cancel from another, decides how it ended.
"""

from datetime import datetime
from typing import Any, Literal, get_args

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, Row, delete, select, update

from headwater import clock
from headwater.markup import storable
from headwater.store.tables.runs import run_steps, runs

Status = Literal["queued", "running", "done", "failed", "cancelled", "gated"]
RunKind = Literal["sift", "agent", "digest", "preview", "ask"]

KINDS: tuple[RunKind, ...] = get_args(RunKind)
ACTIVE = ("queued", "running")
# Someone waits for these, and they add nothing to the feed, so they run beside the feed's own run.
INTERACTIVE_KINDS = ("preview", "ask")
FEED_DELETED = "The feed was deleted."


class Progress(Struct, frozen=True):
    done: int
    total: int | None


class Turn(Struct, frozen=True, kw_only=True, rename="camel"):
    number: int
    role: str
    model: str
    seconds: float
    request: dict[str, Any]
    response: dict[str, Any]
    # Why the request and response are left empty for this caller.
    withheld: str | None = None


class Run(Struct, frozen=True, kw_only=True, rename="camel"):
    id: str
    feed: str
    kind: RunKind
    status: Status
    outcome: str | None
    coverage: str
    progress: Progress | None
    detail: dict[str, Any] | None
    input: dict[str, Any]
    started_by: str
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    tokens: int
    turn_count: int
    turns: list[Turn] = []

    @property
    def active(self) -> bool:
        return self.status in ACTIVE


class Result(Struct, frozen=True):
    """How a mode ended. `detail` is shown to callers; `handover` only to the feed's next run."""

    outcome: str
    coverage: str
    detail: dict[str, Any] | None = None
    handover: Any = None


SELECT_RUNS = select(*(column for column in runs.c if column.name != "handover"))


def to_run(row: Row[Any]) -> Run:
    return Run(
        id=row.id,
        feed=row.feed,
        kind=row.kind,
        status=row.status,
        outcome=row.outcome,
        coverage=row.coverage,
        progress=None if row.done is None else Progress(row.done, row.total),
        detail=row.detail and msgspec.json.decode(row.detail),
        input=msgspec.json.decode(row.input),
        started_by=row.started_by,
        created_at=clock.from_micros(row.created_at),
        started_at=row.started_at and clock.from_micros(row.started_at),
        finished_at=row.finished_at and clock.from_micros(row.finished_at),
        tokens=row.tokens,
        turn_count=row.turn_count,
    )


def read_row(connection: Connection, run_id: str) -> Row[Any] | None:
    return connection.execute(SELECT_RUNS.where(runs.c.id == run_id)).first()


def end(connection: Connection, run_id: str, status: Status, outcome: str) -> bool:
    """Ends the run, unless it has ended already."""
    ended = connection.execute(
        update(runs)
        .where(runs.c.id == run_id, runs.c.status.in_(ACTIVE))
        .values(status=status, outcome=storable(outcome), finished_at=clock.now())
    )
    connection.execute(delete(run_steps).where(run_steps.c.run_id == run_id))
    return ended.rowcount > 0
