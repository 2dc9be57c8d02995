"""Taking one run from its start to its end, while watching for every reason to stop it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection, Row, func, update
from sqlalchemy.exc import DBAPIError

from headwater import clock
from headwater.errors import Forbidden, HeadwaterError, Unavailable
from headwater.json_text import to_json
from headwater.markup import storable
from headwater.runs.context import Halted, Mode, RunContext, RunServices
from headwater.runs.provenance import READ_UNDER
from headwater.runs.record import ACTIVE, FEED_DELETED, INTERACTIVE_KINDS, Result, Status, end, read_row
from headwater.store.tables.runs import runs

WATCH_SECONDS = 0.4
# A run that kills its process must not go on doing so.
MAX_RESUMES = 20
# How long a mode waits each time that the database fails under it, before it starts again from the top.
OUTAGE_WAITS = (1, 2, 4, 8, 15, 30, 60)
# These write without tools, so no dispatcher checks their grant.
_KINDS_THAT_WRITE = ("sift", "digest")

log = logging.getLogger(__name__)


async def execute(services: RunServices, modes: Mapping[str, Mode], run_id: str, worker: str) -> None:
    """Ends the run, or leaves it for another worker if this task is cancelled or the database is away."""
    row = await services.db.write(_claim, run_id, worker)
    if row is None:
        return
    feed = await services.feeds.by_id(row.feed_id) if row.feed_id else None
    if feed is None:
        await services.db.write(_finish, run_id, worker, "cancelled", FEED_DELETED, {})
        return
    if row.starts > MAX_RESUMES + 1:
        outcome = "The run was interrupted too often. See the log."
        await services.db.write(_finish, run_id, worker, "failed", outcome, {})
        return
    run = RunContext(services, row, feed)
    about = {"run": run.id, "feed": feed.slug, "kind": run.kind}
    log.info("Run started", extra=about)
    status: Status
    columns: dict[str, Any] = {}
    try:
        result = await _supervised(services, run, modes[run.kind])
        status, outcome, columns = "done", result.outcome, _columns(result, run)
        if run.kind == feed.mode and feed.definition.reads_nothing:
            outcome = "This feed has nothing left to read. Edit it to give it a feed or a subscription."
    except Halted as halt:
        status, outcome = halt.status, halt.outcome
    except HeadwaterError as error:
        status, outcome = "failed", error.message
    except Exception as error:
        log.exception("Run crashed", extra=about)
        status, outcome = "failed", f"An internal error ({type(error).__name__}) ended the run. See the log."
    await services.db.write(_finish, run_id, worker, status, outcome, run.reported, columns)
    log.info("Run ended", extra={**about, "status": status})


async def _supervised(services: RunServices, run: RunContext, mode: Mode) -> Result:
    limit = services.settings.run_deadline
    deadline = time.monotonic() + limit

    async def check() -> None:
        await services.db.read(run.check)
        if not (await run.grant()).allows("catalog:write") and run.kind in _KINDS_THAT_WRITE:
            raise Forbidden(
                f"A {run.kind} run needs catalog:write, which whoever last saved the feed does not hold. "
                "Save the feed again as someone who does."
            )

    async def attempt() -> Result:
        await check()
        return await mode(run)

    task = asyncio.create_task(_through_outages(run.id, attempt))
    stored = run.reported
    try:
        while not (await asyncio.wait([task], timeout=WATCH_SECONDS))[0]:
            if time.monotonic() > deadline:
                raise Halted(
                    "failed",
                    f"The run passed its deadline of {limit:g} seconds. "
                    "The operator can raise it with HEADWATER_RUN_DEADLINE.",
                )
            try:
                await check()
                if (report := run.reported) != stored:
                    await services.db.change(run.update().values(report), flush=False)
                    stored = report
            except Unavailable:
                continue
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
    if run.halted:
        raise run.halted
    return task.result()


async def _through_outages(run_id: str, attempt: Callable[[], Awaitable[Result]]) -> Result:
    for wait in OUTAGE_WAITS:
        try:
            return await attempt()
        except Unavailable as error:
            if not isinstance(error.__cause__, DBAPIError):
                raise
            log.warning("Run waits for the database", extra={"run": run_id, "cause": error.message})
        await asyncio.sleep(wait)
    return await attempt()


def _columns(result: Result, run: RunContext) -> dict[str, Any]:
    if run.kind in INTERACTIVE_KINDS and result.detail:
        result = replace(result, detail={**result.detail, READ_UNDER: run.policies})
    return {
        "coverage": storable(result.coverage),
        "detail": None if result.detail is None else to_json(result.detail),
        "handover": None if result.handover is None else to_json(result.handover),
    }


def _claim(connection: Connection, run_id: str, worker: str) -> Row[Any] | None:
    claimed = connection.execute(
        update(runs)
        .where(runs.c.id == run_id, runs.c.status.in_(ACTIVE))
        .values(status="running", worker=worker, started_at=func.coalesce(runs.c.started_at, clock.now()))
        .values(starts=runs.c.starts + 1)
    )
    return read_row(connection, run_id) if claimed.rowcount else None


def _finish(
    connection: Connection,
    run_id: str,
    worker: str,
    status: Status,
    outcome: str,
    reported: dict[str, Any],
    result: dict[str, Any] | None = None,
) -> None:
    row = connection.execute(
        update(runs)
        .where(runs.c.id == run_id, runs.c.worker == worker)
        .values(worker=None, **reported)
        .returning(runs.c.feed_id, runs.c.kind)
    ).first()
    if row and end(connection, run_id, status, outcome) and result:
        earlier = (runs.c.feed_id == row.feed_id, runs.c.kind == row.kind, runs.c.handover.is_not(None))
        connection.execute(update(runs).where(*earlier).values(handover=None))
        connection.execute(update(runs).where(runs.c.id == run_id).values(result))
