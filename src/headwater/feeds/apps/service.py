"""What an app asks and does, for the person whose grant it has."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection, func, select

from headwater.access.grant import Grant
from headwater.catalog.clips import require_clipper
from headwater.catalog.listing import Listing
from headwater.catalog.reader import Reader
from headwater.catalog.service import Catalog
from headwater.config.feed import Feed
from headwater.feeds.apps import articles, lists, stars
from headwater.feeds.apps.articles import Article
from headwater.feeds.apps.lists import Asked, Cursor, Listed
from headwater.feeds.apps.outline import OTHER_CLIPS, Members, Outline, outline_of
from headwater.feeds.read_state.service import MAX_ITEMS, ReadState
from headwater.store.database import Database, batches
from headwater.store.tables.catalog import items, picks

_PICK = picks.alias("pick")
_BY_SUBSCRIPTION = select(items.c.subscription_id, func.count(), func.max(items.c.arrived_at)).group_by(
    items.c.subscription_id
)
_BY_FEED = (
    select(_PICK.c.feed_id, func.count(), func.max(_PICK.c.picked_at))
    .join_from(items, _PICK)
    .group_by(_PICK.c.feed_id)
)


class Count(NamedTuple):
    unread: int = 0
    # When the newest of them arrived.
    newest: int = 0


class Counts(NamedTuple):
    subscriptions: dict[int, Count]
    prompt_feeds: dict[int, Count]

    def of(self, members: Members) -> Count:
        counts = [self.subscriptions.get(id, Count()) for id in members.subscriptions]
        counts += (self.prompt_feeds.get(id, Count()) for id in members.prompt_feeds)
        return Count(sum(one.unread for one in counts), max((one.newest for one in counts), default=0))


class Apps:
    def __init__(self, db: Database, catalog: Catalog, read_state: ReadState) -> None:
        self._db, self._catalog, self._read_state = db, catalog, read_state

    async def of(self, grant: Grant) -> "AppView":
        grant.require("feeds:read")
        return AppView(self._db, self._catalog, self._read_state, await self._catalog.readers.of(grant))


class AppView:
    """One person's view of the project, for the length of a request."""

    def __init__(self, db: Database, catalog: Catalog, read_state: ReadState, reader: Reader) -> None:
        self._db, self._catalog, self._read_state = db, catalog, read_state
        self.reader, self.grant, self.outline = reader, reader.grant, outline_of(reader)

    async def ids(self, asked: Asked, cursor: Cursor | None = None) -> Listed:
        if not cursor:
            await self._index()
        return await self._db.read(lists.list_ids, self.reader, self.outline, asked, cursor)

    async def articles(self, app_ids: Sequence[int]) -> list[Article]:
        return await self._db.read(articles.load, self.reader, self.outline, app_ids)

    async def counts(self) -> Counts:
        await self._index()
        return await self._db.read(_counts, self.reader, self.outline)

    async def has_other_clips(self) -> bool:
        return bool((await self.ids(Asked(members=OTHER_CLIPS, limit=1))).app_ids)

    async def mark(self, app_ids: Sequence[int], read: bool) -> None:
        ids = list((await self._db.read(articles.item_numbers, app_ids)).values())
        for batch in batches(ids, MAX_ITEMS):
            await self._read_state.mark(self.grant, batch, read, strict=False)

    async def mark_all(self, members: Members, until: int) -> None:
        """Marks what had arrived before that time."""
        if members.subscriptions:
            ceiling = await self._db.read(lists.last_item_before, until)
            await self._read_state.mark_selection(self.grant, self.outline.items(members), ceiling)
        if members.prompt_feeds:
            ceiling = await self._db.read(lists.last_pick_before, members, until)
            await self._read_state.mark_selection(self.grant, members.picks, ceiling)

    async def star(self, app_ids: Sequence[int]) -> list[tuple[Feed, str]]:
        """Returns the feed and the item's id for each pick that was not starred before."""
        require_clipper(self.grant)
        wanted = await self._db.read(articles.item_numbers, app_ids)
        new = await self._db.write(stars.star, self.reader, self.outline, wanted)
        return [(self.outline.prompt_feeds[one.feed_id], str(one.item_id)) for one in new if one.feed_id]

    async def unstar(self, app_ids: Sequence[int]) -> None:
        require_clipper(self.grant)
        unwanted = await self._db.read(articles.item_numbers, app_ids)
        await self._db.write(stars.unstar, self.reader, self.outline, unwanted)
        self._catalog.index_soon()

    async def _index(self) -> None:
        """An item passes every test of words until it is indexed, and an app keeps what it once got."""
        if self.reader.viewer.mutes.words.parts or len(self.outline.whole) < len(self.outline.subscriptions):
            await self._catalog.await_index(self.grant.project_id)


def _counts(connection: Connection, reader: Reader, outline: Outline) -> Counts:
    everything = outline.everything
    subscriptions, prompt_feeds = (
        {
            id: Count(count, newest)
            for id, count, newest in Listing(connection, replace(held, unread=True), reader.viewer).run(query)
        }
        for held, query in ((outline.items(everything), _BY_SUBSCRIPTION), (everything.picks, _BY_FEED))
    )
    return Counts(subscriptions, prompt_feeds)
