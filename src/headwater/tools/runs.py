"""Tools that start, watch and cancel runs."""

from typing import Annotated

from msgspec import Meta, Struct

from headwater.errors import NotFound
from headwater.tools.feeds import Slug
from headwater.tools.results import present, short
from headwater.tools.services import RunState
from headwater.tools.tool import Fields, Invocation, Tool


class FeedRun(Struct, frozen=True):
    feed: Slug


class RunId(Struct, frozen=True):
    id: Annotated[str, Meta(description="A run's id.")]


async def feed_run(call: Invocation, given: FeedRun) -> Fields:
    return _fields(await call.services.runs.start(call.grant, given.feed.lstrip("/")))


async def run_get(call: Invocation, given: RunId) -> Fields:
    try:
        return _fields(await call.services.runs.get(call.viewer, given.id, turns=False))
    except NotFound as error:
        raise NotFound(f"id: {error.message}", field="id") from None


async def run_cancel(call: Invocation, given: RunId) -> Fields:
    try:
        return _fields(await call.services.runs.cancel(call.grant, given.id))
    except NotFound as error:
        raise NotFound(f"id: {error.message}", field="id") from None


def _fields(run: RunState) -> Fields:
    said = present({"outcome": short(run.outcome, 600), "coverage": short(run.coverage, 600)})
    return {"id": run.id, "feed": run.feed, "status": run.status, **said, "turns": run.turn_count}


FEED_RUN = Tool(
    "feed_run",
    "runs:write",
    "Starts a run of a prompt feed and returns its id at once. Follow it with run_get.",
    FeedRun,
    feed_run,
    "adds",
    outbound=True,
)
RUN_GET = Tool("run_get", "feeds:read", "A run's status, outcome and coverage.", RunId, run_get)
RUN_CANCEL = Tool(
    "run_cancel", "runs:write", "Stops a run. What it has added stays.", RunId, run_cancel, "changes"
)
