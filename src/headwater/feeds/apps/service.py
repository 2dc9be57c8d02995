"""What an app asks and does, for the person whose grant it has."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection, func, select

from headwater.access.grant import Grant
from headwater.catalog.clips import require_clipper
from headwater.catalog.listing import Listing, Query
from headwater.catalog.reader import Reader
from headwater.catalog.selection import Selection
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
    feeds: dict[int, Count]

    def of(self, members: Members) -> Count:
        counts = [self.subscriptions.get(id, Count()) for id in members.subscriptions]
        counts += (self.feeds.get(id, Count()) for id in members.feeds)
        return _total(counts)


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
        outline = self.outline
        ceiling = await self._db.read(lists.last_item_before, until)
        for held in (outline.items(members), *outline.matches(members).values()):
            if held.parts:
                await self._read_state.mark_selection(self.grant, held, ceiling)
        if prompt_feeds := outline.prompt_feeds(members):
            ceiling = await self._db.read(lists.last_pick_before, prompt_feeds, until)
            await self._read_state.mark_selection(self.grant, outline.picks(members), ceiling)

    async def star(self, app_ids: Sequence[int]) -> list[tuple[Feed, str]]:
        """Returns the feed and the item's id for each pick or match that was not starred before."""
        require_clipper(self.grant)
        wanted = await self._db.read(articles.item_numbers, app_ids)
        new = await self._db.write(stars.star, self.reader, self.outline, wanted)
        return [(self.outline.feeds[one.feed_id], str(one.item_id)) for one in new if one.feed_id]

    async def unstar(self, app_ids: Sequence[int]) -> None:
        require_clipper(self.grant)
        unwanted = await self._db.read(articles.item_numbers, app_ids)
        await self._db.write(stars.unstar, self.reader, self.outline, unwanted)
        self._catalog.index_soon()

    async def _index(self) -> None:
        """An item passes every test of words until it is indexed, and an app keeps what it once got."""
        outline = self.outline
        filters = len(outline.whole) < len(outline.subscriptions) or outline.matches(outline.everything)
        if filters or self.reader.viewer.mutes.words.parts:
            await self._catalog.await_index(self.grant.project_id)


def _counts(connection: Connection, reader: Reader, outline: Outline) -> Counts:
    everything = outline.everything

    def counted(held: Selection, query: Query) -> dict[int, Count]:
        rows = Listing(connection, replace(held, unread=True), reader.viewer).run(query)
        return {id: Count(count, newest) for id, count, newest in rows}

    feeds = counted(outline.picks(everything), _BY_FEED)
    for block, held in outline.matches(everything).items():
        feeds[outline.keyword_feeds[block]] = _total(counted(held, _BY_SUBSCRIPTION).values())
    return Counts(counted(outline.items(everything), _BY_SUBSCRIPTION), feeds)


def _total(counts: Collection[Count]) -> Count:
    return Count(sum(one.unread for one in counts), max((one.newest for one in counts), default=0))
