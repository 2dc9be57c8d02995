"""The setting `full_text`: each new entry's article is fetched in the background."""

import asyncio
import logging
from typing import NamedTuple

from sqlalchemy import Connection, exists, func, select, update

from headwater import clock
from headwater.catalog import numbers, rows
from headwater.catalog.enrich.sanitise import MAX_BODY_LENGTH
from headwater.catalog.service import Catalog
from headwater.config.addresses import host_of
from headwater.config.project import Project
from headwater.config.service import Config
from headwater.config.subscription import Subscription
from headwater.errors import HeadwaterError
from headwater.markup import storable
from headwater.sources.sync import leases
from headwater.sources.sync.articles import Articles, has_page
from headwater.store.database import Database, lock
from headwater.store.tables.catalog import items
from headwater.store.tables.subscriptions import host_holds, polls, subscriptions
from headwater.timeline.entry import FULL_TEXT, Entry
from headwater.timeline.policy import NO_POLICY

# A host is asked for one article at a time, with this pause between.
PAUSE_SECONDS = 1.0
# This many of the entries that were there when the setting was switched on get their articles.
FIRST_ARTICLES = 10
# Of the later entries, at most this many wait for theirs.
MOST_WAITING = 200
_HOSTS_AT_ONCE = 4
# A site that turns away requests for its pages is held under this name, so that its feed is still polled.
_ARTICLES_OF = "articles of "

_LAST_ASKED = func.coalesce(polls.c.articles_after, 0)
_BEHIND = (
    select(subscriptions.c.project_id, subscriptions.c.id)
    .join_from(subscriptions, polls)
    .where(subscriptions.c.full_text, leases.POLLED)
    .where(exists().where(items.c.subscription_id == subscriptions.c.id, items.c.id > _LAST_ASKED))
)

log = logging.getLogger(__name__)


class _Turn(NamedTuple):
    project: Project
    subscription: Subscription
    item_id: int
    entry: Entry


class FullTexts:
    def __init__(self, db: Database, config: Config, catalog: Catalog, articles: Articles) -> None:
        self._db, self._config, self._catalog, self._articles = db, config, catalog, articles
        self._slots = asyncio.Semaphore(_HOSTS_AT_ONCE)
        # By subscription: the item that was put back last. One that meets a pause twice is given up.
        self._put_back: dict[int, int] = {}

    async def fetch_waiting(self) -> None:
        while turns := await self._next_turns():
            await asyncio.gather(*(self._fetch(*turn) for turn in turns))
            await asyncio.sleep(PAUSE_SECONDS)

    async def _next_turns(self) -> list[_Turn]:
        """The longest waiting entry of each host."""
        waiting = []
        for project_id, id in await self._db.rows(_BEHIND):
            project = await self._config.of(project_id)
            if id in project.subscriptions and (found := await self._db.read(_next_entry, id)):
                waiting.append(_Turn(project, project.subscriptions[id], *found))
        newest_first = sorted(waiting, key=lambda turn: -turn.item_id)
        return list({host_of(turn.entry.url): turn for turn in newest_first}.values())

    async def _fetch(self, project: Project, subscription: Subscription, id: int, entry: Entry) -> None:
        async with self._slots:
            if not await self._db.write(_take, subscription.id, id):
                return
            is_allowed = project.policies.get(entry.source, NO_POLICY).allows(entry)
            if not (is_allowed and has_page(entry)) or FULL_TEXT in entry.extras:
                return
            try:
                article = await self._articles.fetch(project.id, subscription, entry)
            except HeadwaterError as error:
                log.info("Item %s keeps the feed's text. %s", id, error.message)
                if error.retry_after:
                    until = clock.now() + int(error.retry_after * clock.SECOND)
                    await self._db.write(leases.hold, _ARTICLES_OF + host_of(entry.url), until)
                    if self._put_back.get(subscription.id) != id:
                        self._put_back[subscription.id] = id
                        await self._db.write(_put_back, subscription.id, id)
            else:
                await self._db.write(_store, id, article)
                self._catalog.index_soon()


def _next_entry(connection: Connection, subscription_id: int) -> tuple[int, Entry] | None:
    after = connection.scalar(
        select(polls.c.articles_after).where(polls.c.subscription_id == subscription_id)
    )
    later = select(items.c.id).where(items.c.subscription_id == subscription_id, items.c.id > (after or 0))
    ids = connection.scalars(
        later.order_by(items.c.id.desc()).limit(MOST_WAITING if after else FIRST_ARTICLES)
    )
    for id, text in rows.texts_of(connection, ids.all()[-1:]).items():
        host = host_of(text.entry.url)
        held_until = select(func.max(leases.HELD_UNTIL)).where(
            host_holds.c.host.in_([host, _ARTICLES_OF + host])
        )
        if (connection.scalar(held_until) or 0) <= clock.now():
            return id, text.entry
    return None


def _take(connection: Connection, subscription_id: int, id: int) -> bool:
    """False if another process took it first."""
    lock(connection, "polls")
    taking = update(polls).where(polls.c.subscription_id == subscription_id, id > _LAST_ASKED)
    return bool(connection.execute(taking.values(articles_after=id)).rowcount)


def _put_back(connection: Connection, subscription_id: int, id: int) -> None:
    lock(connection, "polls")
    connection.execute(
        update(polls).where(polls.c.subscription_id == subscription_id).values(articles_after=id - 1)
    )


def _store(connection: Connection, id: int, article: str) -> None:
    numbers.lock_catalog(connection)
    if connection.scalar(select(items.c.id).where(items.c.id == id)):
        rows.amend_item(connection, id, 0, {FULL_TEXT: True}, storable(article[:MAX_BODY_LENGTH]))
