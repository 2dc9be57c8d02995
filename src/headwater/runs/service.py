"""Starting, reading and cancelling runs. Starting only queues one: a worker executes it."""

import builtins
from collections.abc import Collection, Mapping
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Row, or_, true

from headwater import clock
from headwater.access.grant import Grant
from headwater.access.service import Access
from headwater.catalog.reader import Readers
from headwater.config.feed import Feed
from headwater.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge
from headwater.feeds.service import Feeds
from headwater.jobs.service import Jobs
from headwater.json_text import to_json
from headwater.runs.budgets import Budget, read_budget, spend
from headwater.runs.gates import Gates
from headwater.runs.provenance import shown_run
from headwater.runs.queueing import queue, queue_unasked
from headwater.runs.record import INTERACTIVE_KINDS, SELECT_RUNS, Run, Turn, end, to_run
from headwater.runs.retention import delete_old
from headwater.runs.turns import read_turns
from headwater.settings import Settings
from headwater.store.database import Database
from headwater.store.tables.runs import runs

# There are two queues, since a question must not wait behind hours of sifting.
FEED_QUEUE = "run"
INTERACTIVE_QUEUE = "interactive-run"
MAX_INPUT_BYTES = 16 * 1024
MAX_LISTED = 200
TURNS_PER_PAGE = 200


class Runs:
    def __init__(
        self, settings: Settings, db: Database, access: Access, feeds: Feeds, readers: Readers, jobs: Jobs
    ) -> None:
        self._settings = settings
        self._db = db
        self._access = access
        self._feeds = feeds
        self._readers = readers
        self.gates = Gates(db, feeds)
        self._jobs = jobs

    async def start(
        self, grant: Grant, slug: str, kind: str | None = None, input: Mapping[str, Any] | None = None
    ) -> Run:
        """Queues a run. If the feed's own run is under way and the feed is unchanged, that is the answer."""
        if grant.run_id:
            raise Forbidden("A run cannot start another run.")
        grant.require("feeds:read" if kind == "ask" else "runs:write")
        # Whoever may run a feed may know that it exists.
        feed = await self._feeds.get(
            msgspec.structs.replace(grant, scopes=grant.scopes | {"feeds:read"}), slug
        )
        kind = kind or feed.mode
        if kind is None:
            raise Conflict(f"The feed {slug} has no prompt, so there is nothing to run. Give it one.")
        if kind not in (feed.mode, *INTERACTIVE_KINDS):
            raise Invalid.at("kind", f"{slug} cannot run as {kind[:40]!r}. Change the feed's mode.")
        starter = self._access.grants.owner_of(grant)
        run_id = await self._db.write(
            queue, self._settings, feed, kind, grant.actor, starter, _encode_input(input)
        )
        self.enqueue(run_id, feed.id, kind)
        return await self._shown(grant, run_id)

    async def start_unasked(self, feed: Feed, started_by: str) -> None:
        """Starts the feed's own run for a schedule or an arrival. A refusal is left as an ended run."""
        try:
            await self._access.grants.for_owner(feed.project_id, feed.owner)
            refusal = None
        except Forbidden as error:
            refusal = error.message
        if run_id := await self._db.write(queue_unasked, self._settings, feed, started_by, refusal):
            self.enqueue(run_id, feed.id, str(feed.mode))

    def enqueue(self, run_id: str, feed_id: int | None, kind: str) -> None:
        """With the feed as its partition, a run starts only when a cancelled one has really stopped."""
        self._jobs.enqueue(
            _queue_of(kind), run_id, partition="" if kind in INTERACTIVE_KINDS else str(feed_id)
        )

    async def get(self, grant: Grant, id: str, turns: bool = True) -> Run:
        """The run, with its first `TURNS_PER_PAGE` turns. `turns()` reads the later ones."""
        grant.require("feeds:read")
        run = await self._shown(grant, id)
        if not (turns and run.turn_count):
            return run
        return msgspec.structs.replace(run, turns=await self.turns(grant, id))

    async def turns(
        self, grant: Grant, id: str, after: int = 0, limit: int = TURNS_PER_PAGE
    ) -> builtins.list[Turn]:
        """The turns whose number is above `after`. The first is number 1."""
        run = await self.get(grant, id, turns=False)
        after = min(max(after, 0), run.turn_count)
        reader = await self._readers.of(grant)
        return await self._db.read(read_turns, reader, id, after, min(max(limit, 1), TURNS_PER_PAGE))

    async def list(
        self, grant: Grant, slug: str | None = None, limit: int = 20, *, kinds: Collection[str] = ()
    ) -> builtins.list[Run]:
        """Newest first, without turns."""
        grant.require("feeds:read")
        query = SELECT_RUNS.where(runs.c.project_id == grant.project_id, self._visible(grant))
        if slug is not None:
            query = query.where(runs.c.feed_id == (await self._feeds.get(grant, slug)).id)
        if kinds:
            query = query.where(runs.c.kind.in_(kinds))
        query = query.order_by(runs.c.created_at.desc()).limit(min(max(limit, 1), MAX_LISTED))
        rows = await self._db.rows(query)
        reader = await self._readers.of(grant)
        return [shown_run(reader, to_run(row)) for row in rows]

    async def cancel(self, grant: Grant, id: str) -> Run:
        """Ends the run now. A run that has ended stays as it is."""
        row = await self._row(grant, id)
        if grant.run_id or row.kind != "ask" or row.starter != self._access.grants.owner_of(grant):
            grant.require("runs:write")
        await self._db.write(end, id, "cancelled", f"Cancelled by {grant.actor}.")
        self._jobs.cancel(_queue_of(row.kind), id)
        return await self._shown(grant, id)

    async def budget(self, grant: Grant) -> Budget:
        grant.require("feeds:read")
        return await self._db.read(read_budget, self._settings, grant.project_id)

    async def spend_tokens(self, project_id: int, count: int) -> None:
        """Counts a model call made outside any run. With 0, only checks that the budget allows one."""
        if count:
            await self._db.write(lambda connection: spend(connection, project_id, tokens=count))
        else:
            (await self._db.read(read_budget, self._settings, project_id)).require_tokens()

    async def tidy(self) -> None:
        before = max(clock.now() - self._settings.keep_runs_days * clock.DAY, 0)
        while await self._db.write(delete_old, before):
            pass

    async def _shown(self, grant: Grant, id: str) -> Run:
        return shown_run(await self._readers.of(grant), to_run(await self._row(grant, id)))

    async def _row(self, grant: Grant, id: str) -> Row[Any]:
        query = SELECT_RUNS.where(
            runs.c.id == id, runs.c.project_id == grant.project_id, self._visible(grant)
        )
        if id.isascii() and id.isalnum():
            row = await self._db.first_row(query)
            if row:
                return row
        raise NotFound(f"There is no run {id[:40]!r} in this project.")

    def _visible(self, grant: Grant) -> ColumnElement[bool]:
        """A question is private to its asker and the admins. No model reads another run's."""
        if grant.run_id:
            return or_(runs.c.kind != "ask", runs.c.id == grant.run_id)
        if grant.allows("admin"):
            return true()
        return or_(runs.c.kind != "ask", runs.c.starter == self._access.grants.owner_of(grant))


def _queue_of(kind: str) -> str:
    return INTERACTIVE_QUEUE if kind in INTERACTIVE_KINDS else FEED_QUEUE


def _encode_input(input: Mapping[str, Any] | None) -> str:
    try:
        encoded = to_json(dict(input or {}))
    except UnicodeError:
        raise Invalid.at("input", "this is not valid Unicode text.") from None
    if len(encoded.encode()) > MAX_INPUT_BYTES:
        raise TooLarge(f"input: a question or sentence may have {MAX_INPUT_BYTES // 1024} KB.", field="input")
    return encoded
