"""Calls for runs, for the gates and the budget that limit them, and for the audit trail."""

from typing import Annotated

from msgspec import Meta, Struct

from headwater.access.audit import MAX_ROWS, AuditRow
from headwater.access.grant import Grant
from headwater.app import App
from headwater.errors import Invalid
from headwater.runs.budgets import Budget
from headwater.runs.gates import ClosedGates
from headwater.runs.record import Run, Turn
from headwater.runs.service import MAX_LISTED
from headwater.web.api.calls import Calls

call = Calls("Runs")

Words = Annotated[str, Meta(pattern=r"\S")]


class Question(Struct, rename="camel", forbid_unknown_fields=True):
    question: Words
    source_id: str | None = None
    item_id: str | None = None


class Sentence(Struct, forbid_unknown_fields=True):
    prompt: Words


class RunQuery(Struct):
    feed: str | None = None
    limit: Annotated[int, Meta(ge=1, le=MAX_LISTED)] = 20


class RunList(Struct):
    runs: list[Run]


class TurnQuery(Struct):
    after: Annotated[int, Meta(ge=0)] = 0


class TurnList(Struct):
    turns: list[Turn]


class Gate(Struct, forbid_unknown_fields=True):
    closed: bool


class AuditQuery(Struct):
    run: str | None = None
    before: int | None = None
    limit: Annotated[int, Meta(ge=1, le=MAX_ROWS)] = 100


class AuditTrail(Struct):
    rows: list[AuditRow]


@call("POST", "feeds/{slug}/runs", "runs:write", status=202)
async def start_run(app: App, grant: Grant, slug: str) -> Run:
    """Starts a run of a prompt feed, or answers with the one that is under way."""
    return await app.runs.start(grant, slug)


@call("POST", "feeds/{slug}/preview", "runs:write", status=202)
async def preview(app: App, grant: Grant, slug: str, body: Sentence) -> Run:
    """Tries an edited sentence without saving it. Once done, the run's `detail` has before and after."""
    return await app.runs.start(grant, slug, "preview", {"prompt": body.prompt})


@call("POST", "feeds/{slug}/ask", "feeds:read", status=202, audited=True)
async def ask(app: App, grant: Grant, slug: str, body: Question) -> Run:
    """Asks about a feed or one of its entries, read-only. Once done, `detail.answer` is safe HTML."""
    if body.item_id and not body.source_id:
        raise Invalid.at("sourceId", "an itemId needs the entry's source.")
    about = {"source": body.source_id, "entry_id": body.item_id} if body.item_id else {}
    return await app.runs.start(grant, slug, "ask", {"question": body.question, **about})


@call("GET", "runs", "feeds:read")
async def list_runs(app: App, grant: Grant, query: RunQuery) -> RunList:
    """The latest runs, without their turns."""
    return RunList(await app.runs.list(grant, query.feed, query.limit))


@call("GET", "runs/{id}", "feeds:read")
async def get_run(app: App, grant: Grant, id: str) -> Run:
    """A run with its first 200 turns."""
    return await app.runs.get(grant, id)


@call("GET", "runs/{id}/turns", "feeds:read")
async def list_turns(app: App, grant: Grant, id: str, query: TurnQuery) -> TurnList:
    """The next 200 turns after the one with this number."""
    return TurnList(await app.runs.turns(grant, id, query.after))


@call("POST", "runs/{id}/cancel", "runs:write")
async def cancel_run(app: App, grant: Grant, id: str) -> Run:
    """Cancels a run. One that has ended stays as it is."""
    run = await app.runs.cancel(grant, id)
    return await app.runs.get(grant, id) if grant.allows("feeds:read") else run


@call("GET", "gates", "feeds:read")
async def list_gates(app: App, grant: Grant) -> ClosedGates:
    """The kinds of run, and the feeds, whose gates are closed."""
    return await app.runs.gates.closed(grant)


@call("PUT", "feeds/{slug}/gate", "runs:write")
async def set_feed_gate(app: App, grant: Grant, slug: str, body: Gate) -> None:
    """Closes or opens the gate for one feed's runs."""
    await app.runs.gates.set_feed(grant, slug, closed=body.closed)


@call("PUT", "gates/{kind}", "admin")
async def set_kind_gate(app: App, grant: Grant, kind: str, body: Gate) -> None:
    """Closes or opens the gate for one kind of run."""
    await app.runs.gates.set_kind(grant, kind, closed=body.closed)


@call("GET", "budget", "feeds:read")
async def get_budget(app: App, grant: Grant) -> Budget:
    """The runs and model tokens spent today, and their limits."""
    return await app.runs.budget(grant)


@call("GET", "audit", "admin")
async def read_audit(app: App, grant: Grant, query: AuditQuery) -> AuditTrail:
    """Changes, refusals and tool calls, newest first. `before` is the id of the last row seen."""
    rows = await app.access.audit.list(grant, run_id=query.run, before=query.before, limit=query.limit)
    return AuditTrail(rows)
