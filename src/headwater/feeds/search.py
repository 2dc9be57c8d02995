"""Searching the catalog, or one feed, with the same selection as its page."""

from collections.abc import AsyncIterator
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import select

from headwater.access.grant import Grant
from headwater.catalog.listing import conditions_of
from headwater.catalog.numbers import number_of
from headwater.catalog.reader import Reader
from headwater.catalog.search.hits import MAX_LIMIT, Found, find
from headwater.catalog.search.meaning import ByMeaning
from headwater.catalog.selection import Part, Selection
from headwater.catalog.service import Catalog
from headwater.errors import Invalid
from headwater.feeds.contents import contents_of
from headwater.markup import storable
from headwater.store.database import Database
from headwater.store.tables.catalog import picks
from headwater.timeline.entry import Entry, Kind, Origin
from headwater.timeline.filter import Criteria, Moment
from headwater.timeline.query import parse_search, wanted_text

MAX_QUERY_LENGTH = 500


class Wanted(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    q: str | None = None
    # A slug.
    feed: str | None = None
    subscription: str | None = None
    origin: Origin | None = None
    kind: Kind | None = None
    since: str | None = None
    until: str | None = None
    unread: bool = False
    # Only the caller's clips.
    clipped: bool = False
    # A mute's id, or `all`: only what that hides.
    muted: str | None = None


class Search:
    def __init__(self, db: Database, catalog: Catalog, by_meaning: ByMeaning) -> None:
        self._db, self._catalog, self._by_meaning = db, catalog, by_meaning

    async def find(
        self, grant: Grant, wanted: Wanted, limit: int = 20, cursor: str | None = None, *, near: bool = True
    ) -> Found:
        """The best hits first or, without a query, the newest items."""
        grant.require("catalog:read")
        if not 1 <= limit <= MAX_LIMIT:
            raise Invalid.at("limit", f"expected 1 to {MAX_LIMIT}.")
        reader = await self._catalog.readers.of(
            grant, None if wanted.muted in (None, "all") else number_of(wanted.muted or "")
        )
        selection = selection_of(reader, wanted)
        if wanted.feed and wanted.feed not in reader.project.feeds:
            left = select(picks.c.id).filter_by(
                project_id=grant.project_id, feed_id=None, feed=storable(wanted.feed)
            )
            if not await self._db.scalar(left.limit(1)):
                reader.project.feed(wanted.feed)
        reads_words = conditions_of(selection, reader.viewer, self._db.is_sqlite).reads_words
        indexing = reads_words and not await self._catalog.await_index(grant.project_id)
        binding = ascii((grant.project_id, [getattr(wanted, name) for name in Wanted.__struct_fields__]))
        found = replace(
            await self._db.read(find, reader, selection, limit, cursor, binding), indexing=indexing
        )
        if near and selection.words.parts and not found.next_cursor:
            found = replace(
                found, near=await self._by_meaning.find(reader, selection, wanted_text(wanted.q or ""))
            )
        return found

    async def pages(self, grant: Grant, wanted: Wanted) -> AsyncIterator[list[Entry]]:
        """Every hit, once all is indexed."""
        await self._catalog.index()
        found = await self.find(grant, wanted, MAX_LIMIT, near=False)
        yield found.items
        while found.next_cursor:
            found = await self.find(grant, wanted, MAX_LIMIT, found.next_cursor, near=False)
            yield found.items


def selection_of(reader: Reader, wanted: Wanted) -> Selection:
    project, query = reader.project, storable(wanted.q or "")
    if len(query) > MAX_QUERY_LENGTH:
        raise Invalid.at("q", f"at most {MAX_QUERY_LENGTH} characters.")
    for name, given, known in (("origin", wanted.origin, Origin), ("kind", wanted.kind, Kind)):
        if given and given not in get_args(known):
            raise Invalid.at(name, f"{given[:40]!r} is not one of {', '.join(get_args(known))}.")
    if not wanted.feed:
        selection = Selection()
    elif wanted.feed in project.feeds:
        selection = contents_of(project, project.feeds[wanted.feed]).selection
    else:
        selection = Selection(parts=(Part(picks_of_deleted=storable(wanted.feed)),))
    times = Criteria(since=Moment.parse(wanted.since, "since"), until=Moment.parse(wanted.until, "until"))
    return replace(
        selection,
        criteria=selection.criteria + ((times,) if times != Criteria() else ()),
        muted="only" if wanted.muted else "show" if wanted.clipped else selection.muted,
        pending=False,
        unread=wanted.unread,
        clipped=wanted.clipped,
        subscriptions=(project.subscription(wanted.subscription).id,) if wanted.subscription else None,
        origin=wanted.origin or None,
        kind=wanted.kind or None,
        words=parse_search(query),
    )
