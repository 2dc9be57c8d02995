"""The store of items. An item is read as an `Entry` whose id is its arrival number."""

import asyncio
import html
import uuid
from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import Connection, select

from headwater import clock
from headwater.access.grant import Grant
from headwater.catalog import loose, numbers, picks, rows
from headwater.catalog.chunks import StoredChunk, read_chunk
from headwater.catalog.clips import Clips
from headwater.catalog.enrich.indexer import Indexer, renew_if_outdated
from headwater.catalog.enrich.sanitise import MAX_BODY_LENGTH
from headwater.catalog.inbox import Inbox
from headwater.catalog.listing import conditions_of
from headwater.catalog.reader import Reader, Readers
from headwater.catalog.redaction import Cited
from headwater.catalog.selection import Selection
from headwater.config.feed import CATALOG
from headwater.config.service import Config
from headwater.errors import Forbidden, Invalid, TooLarge
from headwater.markup import plain_text, storable, teaser
from headwater.store.database import Database, batches
from headwater.store.tables.catalog import items
from headwater.timeline.contract import Fetch
from headwater.timeline.entry import (
    CITED,
    FULL_TEXT,
    MODEL_SUMMARY,
    SUMMARY_MODEL,
    WITHOUT_MODEL,
    Entry,
    Kind,
    Stream,
)
from headwater.timeline.links import link_number

MAX_MINTED_TITLE_LENGTH = 500
MAX_MINTED_LENGTH = 1_000_000
MAX_SUMMARY_LENGTH = 20_000

_INDEXING_STEP_SECONDS = 0.2


class Catalog:
    def __init__(self, db: Database, config: Config) -> None:
        renew_if_outdated(db)
        self._db = db
        self._config = config
        self._indexer = Indexer(db, config)
        self.readers = Readers(db, config, self._indexer)
        self.clips = Clips(db, self.readers, self.index_soon)
        self.inbox = Inbox(db, self.readers)

    async def chunk(
        self, reader: Reader, selection: Selection, fetch: Fetch, start: int, until: int
    ) -> StoredChunk:
        """The next items of a selection. It indexes what it has to, and gives up on that at `until`."""
        # An item that is selected because it is pending must still look pending when that is checked.
        by_words = conditions_of(selection, reader.viewer, self._db.is_sqlite).reads_words
        ask = self._db.read_one_moment if by_words else self._db.read
        read = await ask(read_chunk, reader, selection, fetch, start)
        # Indexing is a write. In an outage the page goes out with its note instead.
        if read.undecided and not self._db.outage.cause:
            await self._indexer.first(read.undecided)
            while (read := await ask(read_chunk, reader, selection, fetch, start)).undecided:
                if clock.now() > until:
                    break
                await asyncio.wait([self._indexer.now()], timeout=_INDEXING_STEP_SECONDS)
        return read

    async def latest(self) -> int:
        """The last arrival number."""
        return await self._db.read(numbers.latest)

    async def get(self, grant: Grant, id: str, *, pictures: bool = False) -> Entry:
        """With `pictures`, a mail has its remote pictures."""
        grant.require("catalog:read")
        reader = await self.readers.of(grant)
        reader.wants_pictures = pictures
        return await self._db.read(reader.load_one, id)

    async def get_many(self, reader: Reader, ids: Iterable[str | int]) -> list[Entry]:
        """In the order of `ids`, without those that are gone or that the reader may not see."""
        wanted = [numbers.number_of(id) for id in ids]
        found = await self._db.read(reader.load, wanted) if wanted else {}
        return [found[id] for id in wanted if id in found]

    async def of_source(self, reader: Reader, id: str, source: str) -> Entry | None:
        """An item as a stream of that source shows it, which needs no `catalog:read`."""
        for entry in await self.get_many(reader, [id]):
            if source != CATALOG:
                return entry if (entry.origin, entry.source) == ("synced", source) else None
            if reader.grant.allows("catalog:read") or (entry.clipped and _a_feed_shows_clips(reader)):
                return entry
            if await self._db.read(picks.is_picked, int(entry.id)):
                return entry
        return None

    async def known_urls(self, grant: Grant, urls: Collection[str]) -> set[str]:
        """Those of `urls` that are the address of an item that no model wrote."""
        reader = await self.readers.of(grant)

        def look_up(connection: Connection) -> set[str]:
            links = [link_number(grant.project_id, url) for url in urls]
            query = select(items.c.id).where(items.c.origin != "minted")
            ids = [
                id
                for batch in batches(links)
                for id in connection.scalars(query.where(items.c.link.in_(batch)))
            ]
            return {entry.url for entry in reader.load(connection, ids).values()}.intersection(urls)

        return await self._db.read(look_up)

    async def pick(
        self,
        grant: Grant,
        feed_id: int,
        entry: Entry,
        *,
        reason: str | None = None,
        score: float | None = None,
    ) -> str:
        """Adds an item, or a live entry as a new item, to a feed's picks, once. Returns the item's id."""
        _require_picker(grant, feed_id)
        id = await self._db.write(picks.pick, await self.readers.of(grant), feed_id, entry, reason, score)
        if not entry.origin:
            self.index_soon()
        return str(id)

    async def unpick(self, grant: Grant, feed_id: int, item_id: str | int) -> None:
        _require_picker(grant, feed_id)
        await self._db.write(picks.unpick, grant.project_id, feed_id, numbers.number_of(item_id))

    async def mint(
        self,
        grant: Grant,
        *,
        title: str,
        markdown: str,
        allowed_urls: Collection[str],
        kind: Kind = "note",
        key: str | None = None,
        cites: Iterable[Entry] = (),
        by_model: bool = True,
        last_link: tuple[str, str] | None = None,
    ) -> Entry:
        """Stores what a run or an assistant wrote, among its feed's picks. A run mints once for each `key`.

        A later block is applied by `cites`, the entries that it draws on. `last_link` is a text and a URL.
        """
        from headwater.catalog.minted import render

        grant.require("catalog:write")
        title = " ".join(storable(title).split())
        if not 0 < len(title) <= MAX_MINTED_TITLE_LENGTH:
            raise Invalid.at("title", f"expected 1 to {MAX_MINTED_TITLE_LENGTH} characters.")
        if len(markdown) > MAX_MINTED_LENGTH:
            raise TooLarge(f"body: at most {MAX_MINTED_LENGTH:,} characters.", field="body")
        body = await asyncio.to_thread(render, markdown, allowed_urls)
        if last_link:
            body += '<p><a href="{1}">{0}</a></p>'.format(*map(html.escape, last_link))
        extras = {CITED: list(map(Cited.of, cites)), WITHOUT_MODEL: not by_model}
        identity = loose.key_of("minted", grant.run_id or grant.actor, key or uuid.uuid4().hex)
        reader = await self.readers.of(grant)

        def store(connection: Connection) -> Entry:
            numbers.lock_catalog(connection)
            entry = Entry(
                id="",
                published_at=clock.from_micros(clock.now()),
                title=title,
                url="",
                summary=teaser(plain_text(body)) or None,
                body=body,
                extras={name: value for name, value in extras.items() if value},
                origin="minted",
                kind=kind,
                feed=picks.slug_of(connection, grant.project_id, grant.feed_id) if grant.feed_id else None,
                run=grant.run_id,
                source=CATALOG,
            )
            item = reader.load_one(connection, loose.store_once(connection, reader.project, identity, entry))
            if grant.feed_id:
                picks.pick(connection, reader, grant.feed_id, item)
            return item

        item = await self._db.write(store)
        self.index_soon()
        return item

    async def set_summary(self, grant: Grant, id: str, text: str, model: str) -> None:
        """A model's plain text about the item. It is kept in `extras`, apart from the item's own words."""
        grant.require("catalog:write")
        summary = teaser(storable(text).strip(), MAX_SUMMARY_LENGTH)
        await self._amend(grant, id, {MODEL_SUMMARY: summary, SUMMARY_MODEL: storable(model)})

    async def set_full_text(self, grant: Grant, id: str, html: str) -> None:
        """Replaces a teaser's body with the article."""
        grant.require("catalog:read")
        await self._amend(grant, id, {FULL_TEXT: True}, storable(html[:MAX_BODY_LENGTH]))

    def index_soon(self) -> None:
        self._indexer.after_arrivals()

    async def index(self) -> None:
        """Returns when all that is stored by now can be found."""
        await asyncio.wait([self._indexer.now()])

    async def await_index(self, project_id: int) -> bool:
        """Waits a few seconds at most for what is not indexed yet. True if all is indexed then."""
        return await self._indexer.await_backlog(project_id)

    async def tidy(self) -> None:
        """Deletes the live entries that nobody keeps any more, and indexes what a stopped process left."""
        for project in await self._config.every():
            while await self._db.write(loose.delete_unkept, project):
                pass
        await self.index()

    async def close(self) -> None:
        await self._indexer.close()

    async def _amend(self, grant: Grant, id: str, extras: dict[str, Any], body: str | None = None) -> None:
        reader = await self.readers.of(grant)

        def store(connection: Connection) -> None:
            numbers.lock_catalog(connection)
            item = reader.load_one(connection, id)
            if body and item.origin == "minted":
                raise Invalid("What a model wrote has no fuller text.")
            rows.amend_item(connection, int(item.id), reader.viewer.user_id, extras, body)

        await self._db.write(store)
        self.index_soon()


def _a_feed_shows_clips(reader: Reader) -> bool:
    return reader.project.describe(Stream(CATALOG, "clips")).id in reader.project.holders


def _require_picker(grant: Grant, feed_id: int) -> None:
    """Whoever may edit a feed may also correct its picks."""
    if not grant.allows("feeds:write"):
        grant.require("catalog:write")
    if grant.feed_id not in (None, feed_id):
        raise Forbidden("A run can change only the picks of its own feed.")
