"""Sanitising and indexing pending items in the background, after they are stored."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar
from weakref import WeakSet

from sqlalchemy import Connection, bindparam, delete, func, insert, literal, select

from headwater.catalog import numbers, rows
from headwater.catalog.conditions import is_pending
from headwater.catalog.enrich import findable
from headwater.catalog.enrich.versions import store_version, stored_version
from headwater.catalog.search import index
from headwater.config.project import Project
from headwater.config.service import Config
from headwater.errors import Unavailable
from headwater.priority import giving_way
from headwater.store.database import Database, insert_or_replace
from headwater.store.lists import one_of
from headwater.store.tables.catalog import item_entries, items, pending_items
from headwater.timeline import words

log = logging.getLogger(__name__)

_BATCH_ROWS = 200
# A batch holds this many bytes of packed entries, so that few large ones are in memory together.
_BATCH_BYTES = 300_000
# While items keep arriving, a first page is waiting for them and needs the processor more.
_QUIET_SECONDS = 0.2
_LONGEST_DELAY_SECONDS = 30.0
# A search waits this long for a backlog of at most this many items.
CATCH_UP_SECONDS = 10.0
CATCH_UP_ITEMS = 20_000

_PROJECT = select(items.c.project_id).where(items.c.id == pending_items.c.item_id).scalar_subquery()
_NAMED = one_of(pending_items.c.item_id, "ids")
_WAITING = select(pending_items.c.item_id, pending_items.c.stamp, pending_items.c.entry.is_not(None)).where(
    _NAMED
)
_DONE = delete(pending_items).where(_NAMED)
_BACKLOG = select(func.count()).select_from(
    select(pending_items.c.item_id)
    .where(bindparam("project") == _PROJECT)
    .limit(CATCH_UP_ITEMS + 1)
    .subquery()
)

T = TypeVar("T")
_Texts = dict[int, rows.StoredText]


class _Prepared(NamedTuple):
    id: int
    stamp: int
    entry: bytes
    terms: list[str]
    # The terms that are stored with the entry have changed, so it has to be written again.
    restated: bool


class Indexer:
    def __init__(self, db: Database, config: Config) -> None:
        self._db = db
        self._config = config
        self._followed: WeakSet[Project] = WeakSet()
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

    async def await_backlog(self, project_id: int) -> bool:
        """Waits for a small backlog, whichever process left it. True if the project has none then."""
        await self.follow_policy(await self._config.of(project_id))
        if not (backlog := await self._db.read(_backlog, project_id)):
            return True
        task = self.now()
        if backlog <= CATCH_UP_ITEMS and not self._db.outage.cause:
            await asyncio.wait([task], timeout=CATCH_UP_SECONDS)
        return not await self._db.read(_backlog, project_id)

    async def first(self, ids: list[int]) -> None:
        """Indexes these now, since a page is waiting for them, and then the rest."""
        self.start()
        await self._db.write(_store, await self._prepare(rows.texts_of, ids), flush=False)

    async def follow_policy(self, project: Project) -> None:
        """Has the project's minted items indexed again, if its content policy has changed."""
        if project in self._followed or self._db.outage.cause:
            return
        with suppress(Unavailable):
            if not await self._db.read(findable.follows_policy, project):
                await self._db.write(findable.follow_policy, project)
                self.start()
            self._followed.add(project)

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
                batch = await self._prepare(_newest, numbers.FAR)
                while batch:
                    _, batch = await asyncio.gather(
                        self._db.write(_store, batch, flush=False),
                        self._prepare(_newest, batch[0].id),
                    )
                    await self._give_way(latest)
        except Unavailable as error:
            log.warning("Indexing stopped, and resumes with the next sync or search. %s", error.message)

    async def _prepare(self, read: Callable[[Connection, T], _Texts], which: T) -> list[_Prepared]:
        texts = await self._db.read(read, which)
        # The configuration is read second, so that it is no older than the texts.
        projects = {id: await self._config.of(id) for id in {text.project_id for text in texts.values()}}
        if any(
            text.subscription_id not in projects[text.project_id].subscriptions for text in texts.values()
        ):
            # Another process has only just added the subscription, and its secrets are not known here yet.
            return await self._prepare(read, which)
        return await self._db.read(_prepared, texts, projects) if texts else []

    async def _give_way(self, latest: float) -> None:
        while not self._hurry.is_set() and (wait := min(self._quiet_at, latest) - time.monotonic()) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._hurry.wait()


def renew_if_outdated(db: Database) -> None:
    """Empties an index that another analyser made, and makes every item pending."""
    with db.reading() as connection:
        if stored_version(connection, "terms") == words.VERSION:
            return
    with db.writing() as connection:
        numbers.lock_catalog(connection)
        if stored_version(connection, "terms") != words.VERSION:
            index.clear(connection)
            indexed = select(items.c.id, literal(0)).where(~is_pending(items))
            connection.execute(insert(pending_items).from_select(["item_id", "stamp"], indexed))
            store_version(connection, "terms", words.VERSION)


def _backlog(connection: Connection, project_id: int) -> int:
    return connection.scalar(_BACKLOG, {"project": project_id}) or 0


def _newest(connection: Connection, below: int) -> _Texts:
    size = func.length(func.coalesce(pending_items.c.entry, item_entries.c.entry))
    both = pending_items.outerjoin(item_entries, item_entries.c.item_id == pending_items.c.item_id)
    query = select(pending_items.c.item_id, size).select_from(both).where(pending_items.c.item_id < below)
    ids, total = [], 0
    for id, length in connection.execute(
        query.order_by(pending_items.c.item_id.desc()).limit(_BATCH_ROWS)
    ).all():
        ids.append(id)
        if (total := total + length) > _BATCH_BYTES:
            break
    return rows.texts_of(connection, ids)


def _prepared(connection: Connection, texts: _Texts, projects: dict[int, Project]) -> list[_Prepared]:
    """In rising order, which FTS5 takes best."""
    batch = []
    for id, text in giving_way(sorted(texts.items())):
        if text.stamp is not None:
            project = projects[text.project_id]
            forms = [findable.findable(connection, project, text.subscription_id, one) for one in text.forms]
            terms = rows.terms_in(forms)
            # Taking an item out of the index needs the very terms that went in.
            kept = terms if forms != text.forms and terms != rows.terms_in(text.forms) else None
            batch.append(
                _Prepared(id, text.stamp, rows.packed(text.entry, kept), terms, kept != text.indexed_terms)
            )
    return batch


def _store(connection: Connection, batch: list[_Prepared]) -> None:
    numbers.lock_catalog(connection)
    waiting = connection.execute(_WAITING, {"ids": [item.id for item in batch]}).all()
    # Another process may have edited, deleted or indexed some of these items meanwhile.
    is_raw = {(id, stamp): raw for id, stamp, raw in waiting}
    batch = [item for item in batch if (item.id, item.stamp) in is_raw]
    if entries := [
        {"item_id": item.id, "entry": item.entry}
        for item in batch
        if item.restated or is_raw[item.id, item.stamp]
    ]:
        connection.execute(insert_or_replace(connection, item_entries), entries)
    index.add(connection, [(item.id, item.terms) for item in batch])
    connection.execute(_DONE, {"ids": [item.id for item in batch]})
