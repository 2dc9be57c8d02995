"""The searchable store of items. An item is read as an `Entry` whose id is the item's number."""

import asyncio
import uuid
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection

from headwater import clock
from headwater.access.grant import Grant
from headwater.catalog import of_feeds, pointers, rows
from headwater.catalog.chunks import Chunks
from headwater.catalog.clipping import checked_clip
from headwater.catalog.enrich.indexer import Indexer
from headwater.catalog.enrich.sanitise import FULL_TEXT, MAX_BODY_LENGTH, MODEL_SUMMARY, SUMMARY_MODEL
from headwater.catalog.inbox import Inbox
from headwater.catalog.search.hits import Found, Search, find
from headwater.catalog.selection import Selection
from headwater.errors import Invalid, TooLarge
from headwater.markup import plain_text, storable, teaser
from headwater.store.database import Database
from headwater.timeline.contract import Chunk, Fetch
from headwater.timeline.entry import Entry, Kind
from headwater.timeline.filter import Filter
from headwater.timeline.policy import Policies

MAX_MINTED_TITLE_LENGTH = 500
MAX_MINTED_LENGTH = 1_000_000
MAX_SUMMARY_LENGTH = 20_000


class Catalog:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._indexer = Indexer(db)
        self._chunks = Chunks(db, self._indexer.start)
        self.inbox = Inbox(db)

    async def chunk(
        self, project_id: int, selection: Selection, fetch: Fetch, narrow: Filter | None = None
    ) -> Chunk:
        """The next items of a selection, less some that fail `narrow`. The caller applies policy."""
        return await self._chunks.read(project_id, selection, fetch, narrow)

    async def search(
        self,
        grant: Grant,
        policies: Policies,
        query: str | None = None,
        *,
        feed: str | None = None,
        feed_id: int | None = None,
        stream_ids: Iterable[int] | None = None,
        origin: str | None = None,
        kind: str | None = None,
        clipped: bool = False,
        limit: int = 20,
        cursor: str | None = None,
    ) -> Found:
        """The best hits first, or without a query the newest items. A feed is named by slug or by id."""
        grant.require("catalog:read")
        search = Search(
            project_id=grant.project_id,
            query=(query or "").strip(),
            feed=feed or feed_id,
            stream_ids=None if stream_ids is None else tuple(sorted(stream_ids)),
            origin=origin or None,
            kind=kind or None,
            clipped=clipped,
        )
        indexing = bool(search.query) and not await self._indexer.catch_up(grant.project_id)
        return replace(await self._db.read(find, search, policies, limit, cursor), indexing=indexing)

    async def get(self, grant: Grant, policies: Policies, id: str) -> Entry:
        grant.require("catalog:read")
        for entry in await self.get_many(grant.project_id, policies, [id]):
            return entry
        raise rows.no_such_item(id)

    async def get_many(self, project_id: int, policies: Policies, ids: Iterable[str | int]) -> list[Entry]:
        """In the order of `ids`, without those that are gone or that a policy hides."""
        numbers = [rows.number_of(id) for id in ids]
        found = await self._db.read(rows.load, project_id, numbers)
        return [found[n] for n in numbers if n in found and rows.allowed(policies, found[n])]

    async def of_stream(self, grant: Grant, id: str, source: str | None) -> Entry | None:
        """An item as a synced source shows it or, with no source, as a stream of the catalog does."""
        for entry in await self.get_many(grant.project_id, {}, [id]):
            if source:
                return entry if (entry.origin, entry.source) == ("synced", source) else None
            if grant.allows("catalog:read") or await self._db.read(pointers.is_picked, int(entry.id)):
                return entry
        return None

    async def known_urls(self, project_id: int, urls: Collection[str]) -> set[str]:
        """Those of `urls` that are the address of an item that no model wrote."""
        return await self._db.read(pointers.known_urls, project_id, [storable(url) for url in urls])

    async def prompt_feeds(self, project_id: int) -> list[tuple[str, str]]:
        return await self._db.memo(of_feeds.prompt_feeds, project_id)

    async def clip(self, grant: Grant, entry: Entry, policies: Policies) -> Entry:
        """Keeps an entry that a client sent. If it is an item already, that item is kept as it is stored."""
        grant.require("catalog:write")
        existing = next(iter(await self.get_many(grant.project_id, {}, [entry.id])), None)
        # A live entry's id can be a number too.
        shown_as = (existing.source, of_feeds.SOURCE, "") if existing else ()
        if existing and existing.url == entry.url and (entry.origin or entry.source in shown_as):
            return await self.clip_item(grant, existing.id, policies)
        stored = await asyncio.to_thread(checked_clip, entry)

        def store(connection: Connection) -> Entry:
            number = pointers.store_once(connection, grant.project_id, pointers.live_key(entry), stored)
            return pointers.clip(connection, grant, policies, number)

        item = await self._db.write(store)
        self.index_soon()
        return item

    async def clip_item(self, grant: Grant, item_id: str, policies: Policies) -> Entry:
        grant.require("catalog:write")
        return await self._db.write(pointers.clip, grant, policies, rows.number_of(item_id))

    async def unclip(self, grant: Grant, item_id: str) -> None:
        grant.require("catalog:write")
        await self._db.write(pointers.unclip, grant.project_id, grant.user_id, rows.number_of(item_id))

    async def clipped(self, grant: Grant, entries: Sequence[Entry]) -> dict[tuple[str, str], str]:
        """The item id for each (source, entry id) among `entries` that this person clipped."""
        own = await self._db.memo(pointers.clipped_by, grant.project_id, grant.user_id)
        return {
            (entry.source, entry.id): item_id
            for entry in (entries if own else ())
            if (item_id := own.get(entry.id if entry.origin else pointers.live_key(entry)))
        }

    async def pick(self, project_id: int, feed_id: int, run_id: str | None, entry: Entry) -> str:
        """Adds an item, or a live entry as a new item, to a feed's picks, once. Returns the item's id."""
        number = await self._db.write(pointers.pick, project_id, feed_id, run_id, entry)
        if not entry.origin:
            self.index_soon()
        return str(number)

    async def unpick(self, project_id: int, feed_id: int, item_id: str | int) -> None:
        await self._db.write(pointers.unpick, project_id, feed_id, rows.number_of(item_id))

    async def mint(
        self,
        grant: Grant,
        *,
        title: str,
        markdown: str,
        allowed_urls: Collection[str],
        kind: Kind = "note",
        key: str | None = None,
    ) -> Entry:
        """Stores what a model wrote, among its feed's picks. A run mints once for each `key`."""
        from headwater.catalog.minted import render

        grant.require("catalog:write")
        title = " ".join(storable(title).split())
        if not 0 < len(title) <= MAX_MINTED_TITLE_LENGTH:
            raise Invalid(f"title: expected 1 to {MAX_MINTED_TITLE_LENGTH} characters.", field="title")
        if len(markdown) > MAX_MINTED_LENGTH:
            raise TooLarge(f"body: at most {MAX_MINTED_LENGTH:,} characters.", field="body")
        body = await asyncio.to_thread(render, markdown, allowed_urls)
        identity = pointers.key_of("minted", grant.run_id or grant.actor, key or uuid.uuid4().hex)

        def store(connection: Connection) -> Entry:
            rows.lock_catalog(connection)
            slug = pointers.slug_of(connection, grant.project_id, grant.feed_id) if grant.feed_id else None
            entry = Entry(
                id="",
                published_at=clock.from_micros(clock.now()),
                title=title,
                url="",
                summary=teaser(plain_text(body)) or None,
                body=body,
                origin="minted",
                kind=kind,
                feed=slug,
                run=grant.run_id,
                source=of_feeds.SOURCE,
            )
            number = pointers.store_once(connection, grant.project_id, identity, entry)
            if grant.feed_id and slug:
                pointers.add_pick(connection, grant.project_id, grant.feed_id, slug, grant.run_id, number)
            return rows.load_one(connection, grant.project_id, number)

        item = await self._db.write(store)
        self.index_soon()
        return item

    async def set_summary(self, project_id: int, id: str, text: str, model: str) -> None:
        """A model's plain text about the item. It is kept in `extras`, apart from the item's own words."""
        summary = teaser(storable(text).strip(), MAX_SUMMARY_LENGTH)
        await self._amend(project_id, id, {MODEL_SUMMARY: summary, SUMMARY_MODEL: storable(model)})

    async def set_full_text(self, project_id: int, id: str, html: str) -> None:
        """Replaces a teaser's body with the article, until the source edits the entry."""
        await self._amend(project_id, id, {FULL_TEXT: True}, storable(html[:MAX_BODY_LENGTH]))

    def index_soon(self) -> None:
        self._indexer.after_arrivals()

    async def index(self) -> None:
        """Returns when all that is stored by now can be found."""
        await asyncio.wait([self._indexer.now()])

    async def tidy(self) -> None:
        """Deletes what has neither a stream nor a pointer, and indexes what a stopped process left."""
        while await self._db.write(pointers.delete_orphans):
            pass
        await self.index()

    async def close(self) -> None:
        await self._indexer.close()

    async def _amend(self, project_id: int, id: str, extras: dict[str, Any], body: str | None = None) -> None:
        def store(connection: Connection) -> None:
            number = rows.require_item(connection, project_id, id)
            if entry := rows.stored_entry(connection, number):
                if body and entry.origin == "minted":
                    raise Invalid("A minted item has no fuller text.")
                rows.rewrite(
                    connection, number, replace(entry, body=body or entry.body, extras=entry.extras | extras)
                )

        await self._db.write(store)
        self.index_soon()
