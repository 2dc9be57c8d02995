"""What a mode is given while it runs: its feed, its grant, the model, and a memory that survives a crash."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

import msgspec
from sqlalchemy import Connection, Row, Select, Update, insert, select, update

from headwater import clock
from headwater.access.grant import Grant, Scope
from headwater.access.granting import READ_SCOPES, Grants
from headwater.catalog.reader import Readers
from headwater.config.feed import Feed
from headwater.errors import Forbidden, HeadwaterError
from headwater.feeds.service import Feeds
from headwater.inference.completion import Completion, Message
from headwater.inference.model import Model
from headwater.json_text import to_json
from headwater.markup import storable
from headwater.runs.budgets import read_budget, spend
from headwater.runs.gates import why_gated
from headwater.runs.provenance import Provenance, Quoted, fingerprints
from headwater.runs.record import FEED_DELETED, SELECT_RUNS, Result, Run, Status, to_run
from headwater.runs.turns import store_turn, stored_body
from headwater.settings import Settings
from headwater.store.database import Database
from headwater.store.tables.runs import run_steps, runs
from headwater.tools.results import cost

__all__ = ["Halted", "Mode", "Result", "RunContext"]

T = TypeVar("T")

FEED_RUN_SCOPES: frozenset[Scope] = READ_SCOPES | {"catalog:write"}
_ENDED_ELSEWHERE = "The run was ended elsewhere."


class Halted(asyncio.CancelledError):
    """The run must stop. To a mode this is its task being cancelled, so no `except Exception` holds it up."""

    def __init__(self, status: Status, outcome: str) -> None:
        super().__init__(outcome)
        self.status: Status = status
        self.outcome = outcome


class RunServices(NamedTuple):
    """What executing any run needs, whatever its mode."""

    settings: Settings
    db: Database
    grants: Grants
    feeds: Feeds
    readers: Readers


class RunContext:
    def __init__(self, services: RunServices, row: Row[Any], feed: Feed) -> None:
        self.id: str = row.id
        self.kind: str = row.kind
        self.feed = feed
        self.input: dict[str, Any] = msgspec.json.decode(row.input)
        self.started_at: datetime = clock.from_micros(row.started_at)
        # The latest report, which is stored twice a second and at the end.
        self.reported: dict[str, Any] = {}
        # It is kept here because a `Halted` that leaves a task becomes a plain cancellation, without
        # its reason.
        self.halted: Halted | None = None
        self._policies: dict[str, str] | None = None
        self._services = services
        self._db = services.db
        self._starter: str = row.starter
        self._still_ours = (runs.c.id == self.id, runs.c.worker == row.worker)
        self._status = select(runs.c.status).where(*self._still_ours)

    async def grant(self) -> Grant:
        """What the run may do at this moment."""
        feed = await self._services.feeds.by_id(self.feed.id)
        if feed is None:
            raise self._halt("cancelled", FEED_DELETED)
        asking = self.kind == "ask"
        try:
            held = await self._services.grants.for_owner(
                feed.project_id, self._starter if asking else feed.owner
            )
        except Forbidden as error:
            raise self._halt("failed", "The asker has lost access." if asking else error.message) from None
        if self._policies is None:
            # A run takes its grant before it reads anything.
            self._policies = fingerprints((await self._services.readers.of(held)).project.policies)
        return held.narrowed(
            READ_SCOPES if asking else FEED_RUN_SCOPES,
            actor=held.actor if asking else f"feed:{feed.slug}",
            run_id=self.id,
            feed_id=feed.id,
        )

    async def chat(
        self,
        model: Model,
        messages: Sequence[Message],
        *,
        key: str | None = None,
        quoted: list[Quoted] | None = None,
        **options: Any,
    ) -> Completion:
        """One turn. If this run has stored a turn under `key`, that is the answer.

        With `quoted`, all the entries that the messages draw on, the turn outlives a block of others.
        """
        if stored := await self._db.read(self._before_turn, key):
            return msgspec.json.decode(stored, type=Completion)
        began = time.monotonic()

        async def store(fields: dict[str, Any], key: str | None, tokens: int) -> None:
            body = msgspec.json.encode({**fields, "provenance": Provenance(self.policies, quoted)})
            milliseconds = round((time.monotonic() - began) * 1000)
            columns = {"key": key, "role": model.role, "model": model.name, "milliseconds": milliseconds}
            await self._db.write(self._store_turn, body, tokens, columns, flush=False)

        try:
            completion = await model.chat(messages, **options)
        except HeadwaterError as error:
            failure = {"request": {"messages": messages}, "response": {"error": storable(error.message)}}
            await store(failure, None, 0)
            raise
        # A server that reports no usage must not be a way around the budget.
        counted = completion.prompt_tokens + completion.completion_tokens
        await store(msgspec.structs.asdict(completion), key, counted or cost(completion))
        return completion

    async def once(self, key: str, make: Callable[[], Awaitable[T]], type: Any = Any) -> T:
        """The result of `make()`, stored as JSON and read back as `type`, so a resumed run gets the same."""
        query = select(run_steps.c.result).where(run_steps.c.run_id == self.id, run_steps.c.key == key)
        stored = await self._db.scalar(query)
        if stored is None:
            stored = to_json(await make())
            await self._db.write(self._store_step, key, stored)
        result: T = msgspec.json.decode(stored, type=type)
        return result

    async def report(self, coverage: str, done: int | None = None, total: int | None = None) -> None:
        """Says how far the run has got. It is cheap enough to call for every entry."""
        self.reported = {"coverage": storable(coverage), "done": done, "total": total}

    async def previous(self) -> Run | None:
        """The feed's last done run of this kind."""
        query = self._last_done(SELECT_RUNS)
        row = await self._db.first_row(query)
        return to_run(row) if row else None

    async def handover(self, type: type[T]) -> T | None:
        """What that run left as its `Result.handover`."""
        query = self._last_done(select(runs.c.handover))
        stored = await self._db.scalar(query)
        return msgspec.json.decode(stored, type=type) if stored else None

    @property
    def policies(self) -> dict[str, str]:
        """The `fingerprints` of the content policies under which it has read."""
        return self._policies or {}

    def check(self, connection: Connection) -> None:
        """Raises `Halted` if the run was ended or taken over elsewhere, or a gate has closed."""
        if connection.scalar(self._status) != "running":
            raise self._halt("cancelled", _ENDED_ELSEWHERE)
        if reason := why_gated(connection, self.feed.project_id, self.feed.id, self.kind):
            raise self._halt("gated", reason)

    def update(self) -> Update:
        """Changes the run's row, unless another process has taken the run over."""
        return update(runs).where(*self._still_ours)

    def _halt(self, status: Status, outcome: str) -> Halted:
        self.halted = Halted(status, outcome)
        return self.halted

    def _last_done(self, query: Select[Any]) -> Select[Any]:
        query = query.where(runs.c.feed_id == self.feed.id, runs.c.kind == self.kind, runs.c.status == "done")
        return query.order_by(runs.c.created_at.desc()).limit(1)

    def _before_turn(self, connection: Connection, key: str | None) -> bytes | None:
        self.check(connection)
        stored = stored_body(connection, self.id, key) if key else None
        if stored is None:
            read_budget(connection, self._services.settings, self.feed.project_id).require_tokens()
        return stored

    def _store_turn(self, connection: Connection, body: bytes, tokens: int, columns: dict[str, Any]) -> None:
        # The spending's row is taken before the run's, as in `queueing.queue`, which rules out a deadlock.
        spend(connection, self.feed.project_id, tokens=tokens)
        number = connection.execute(
            self.update()
            .values(turn_count=runs.c.turn_count + 1, tokens=runs.c.tokens + tokens)
            .returning(runs.c.turn_count)
        ).scalar()
        if number is None:
            raise self._halt("cancelled", _ENDED_ELSEWHERE)
        # Two turns that were asked at once under one key are both kept; the first is the one replayed.
        if columns["key"] and stored_body(connection, self.id, columns["key"]):
            columns = {**columns, "key": None}
        store_turn(connection, self.id, number, body, **columns)

    def _store_step(self, connection: Connection, key: str, result: str) -> None:
        self.check(connection)
        connection.execute(insert(run_steps).values(run_id=self.id, key=key, result=result))


Mode = Callable[[RunContext], Awaitable[Result]]
