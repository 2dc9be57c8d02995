"""Sanitising and indexing stale items in the background, after they are stored."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from headwater.catalog import rows
from headwater.catalog.enrich.sanitise import MODEL_SUMMARY, decode, safe_entry
from headwater.catalog.terms import index_terms
from headwater.errors import Unavailable
from headwater.store.database import Database
from headwater.store.tables.catalog import item_entries, items
from headwater.timeline.filter import filter_text

log = logging.getLogger(__name__)

# Batches grow while items are small, so that few large ones are ever in memory together.
_FIRST_BATCH_ROWS = 25
_BATCH_ROWS = 200
_BATCH_CHARACTERS = 1_000_000
# While items keep arriving, a first page is waiting for them and needs the processor more.
_QUIET_SECONDS = 0.2
_LONGEST_DELAY_SECONDS = 30.0
# A search waits this long for a backlog of at most this many items.
CATCH_UP_SECONDS = 10.0
CATCH_UP_ITEMS = 20_000

_STALE = item_entries.c.stale_since.is_not(None)


class _Prepared(NamedTuple):
    number: int
    stale_since: int
    entry: str
    filter_text: str
    terms: str


class Indexer:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._task: asyncio.Task[None] | None = None
        self._asked = False
        self._hurry = asyncio.Event()
        self._quiet_at = 0.0

    def after_arrivals(self) -> None:
        self._quiet_at = time.monotonic() + _QUIET_SECONDS
        self.start()

    def start(self) -> asyncio.Task[None]:
        self._asked = True
        if self._task is None or self._task.done():
            self._hurry.clear()
            self._task = asyncio.create_task(self._work())
        return self._task

    def now(self) -> asyncio.Task[None]:
        task = self.start()
        self._hurry.set()
        return task

    async def catch_up(self, project_id: int) -> bool:
        """Waits for a small backlog, whichever process left it. True if the project has none afterwards."""
        if not await self._db.read(_is_behind, project_id):
            return True
        task = self.now()
        if await self._db.read(_backlog) <= CATCH_UP_ITEMS:
            await asyncio.wait([task], timeout=CATCH_UP_SECONDS)
        return not await self._db.read(_is_behind, project_id)

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _work(self) -> None:
        latest = time.monotonic() + _LONGEST_DELAY_SECONDS
        try:
            while self._asked:
                await self._give_way(latest)
                self._asked = False
                batch = await self._db.read(_prepare)
                while batch:
                    count = min(2 * len(batch), _BATCH_ROWS)
                    _, batch = await asyncio.gather(
                        self._db.write(_store, batch, flush=False),
                        self._db.read(_prepare, batch[-1].number, count),
                    )
                    await self._give_way(latest)
        except Unavailable as error:
            log.warning("Indexing stopped, and resumes with the next sync or search. %s", error.message)

    async def _give_way(self, latest: float) -> None:
        while not self._hurry.is_set() and (wait := min(self._quiet_at, latest) - time.monotonic()) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._hurry.wait()


def _is_behind(connection: Connection, project_id: int) -> bool:
    project = select(items.c.project_id).where(items.c.id == item_entries.c.item_id).scalar_subquery()
    return (
        connection.scalar(select(item_entries.c.item_id).where(_STALE, project == project_id).limit(1))
        is not None
    )


def _backlog(connection: Connection) -> int:
    stale = select(item_entries.c.item_id).where(_STALE).limit(CATCH_UP_ITEMS + 1)
    return connection.scalar(select(func.count()).select_from(stale.subquery())) or 0


def _prepare(connection: Connection, after: int = 0, count: int = _FIRST_BATCH_ROWS) -> list[_Prepared]:
    query = (
        select(item_entries).where(_STALE, item_entries.c.item_id > after).order_by(item_entries.c.item_id)
    )
    batch, size = [], 0
    with connection.execute(query.limit(count)) as stale:
        for number, stale_since, stored in stale:
            entry = safe_entry(decode(stored))
            text = filter_text(entry)
            searched = f"{text} {entry.author or ''} {entry.extras.get(MODEL_SUMMARY, '')}"
            terms = index_terms(entry.title.casefold(), searched)
            batch.append(_Prepared(number, stale_since, rows.encode(entry), text, terms))
            size += len(stored)
            if size > _BATCH_CHARACTERS:
                break
    return batch


def _store(connection: Connection, batch: list[_Prepared]) -> None:
    rows.lock_catalog(connection)
    span = item_entries.c.item_id.between(batch[0].number, batch[-1].number)
    waiting = connection.execute(
        select(item_entries.c.item_id, item_entries.c.stale_since).where(_STALE, span)
    )
    # The others were edited, deleted or indexed by another process meanwhile.
    unchanged = {(number, stale_since) for number, stale_since in waiting.all()}
    batch = [item for item in batch if (item.number, item.stale_since) in unchanged]
    rows.insert_rows(
        connection,
        "item_entries (item_id, entry)",
        [(item.number, item.entry) for item in batch],
        "ON CONFLICT (item_id) DO UPDATE SET entry = excluded.entry, stale_since = NULL",
    )
    rows.insert_rows(
        connection,
        "item_texts (item_id, filter_text, terms)",
        [(item.number, item.filter_text, item.terms) for item in batch],
    )
