"""Stars from another reader become the person's clips, and so does an address that they paste."""

import asyncio
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection, func, select

from headwater import clock
from headwater.access.grant import Grant
from headwater.catalog import loose, numbers
from headwater.catalog.clips import clip, require_clipper
from headwater.catalog.conditions import own_clips
from headwater.catalog.reader import Reader
from headwater.catalog.service import Catalog
from headwater.config import addresses
from headwater.config.feed import RSS
from headwater.errors import Invalid, NotFound, Unavailable
from headwater.sources.service import Sources
from headwater.store.database import Database, batches
from headwater.store.tables.catalog import clips
from headwater.subscriptions.stars.matching import carriers, match
from headwater.subscriptions.stars.reading import ExportedStar
from headwater.subscriptions.stars.writing import STARRED, as_record
from headwater.timeline.entry import ENTRY_ID, Entry
from headwater.timeline.links import normalised

# Other writers wait for one batch at most.
_BATCH = 100


class Clipped(Struct, frozen=True):
    added: int = 0
    # They were among the person's clips before.
    known: int = 0
    # Content policy hides them.
    blocked: int = 0


class Stars:
    def __init__(self, db: Database, catalog: Catalog, sources: Sources) -> None:
        self._db, self._catalog, self._sources = db, catalog, sources

    async def take_in(self, grant: Grant, stars: Sequence[ExportedStar]) -> Clipped:
        """It only adds, so an import that was cut short can be repeated."""
        require_clipper(grant)
        reader, outcomes = await self._catalog.readers.of(grant), Counter[str]()
        named = {(normalised(star.entry.url), star.entry.title.casefold()) for star in stars}
        shared = {link for link, titles in Counter(link for link, _ in named).items() if titles > 1}
        ordered = sorted(stars, key=lambda star: star.starred_at)
        for some in batches(ordered, _BATCH):
            batch = await asyncio.to_thread(_sanitised, some)
            outcomes.update(await self._db.write(_store, reader, batch, shared))
        self._catalog.index_soon()
        return Clipped(**outcomes)

    async def export(self, grant: Grant) -> bytes:
        """The person's clips, the latest first."""
        grant.require("catalog:read")
        records = await self._db.read(_records, await self._catalog.readers.of(grant))
        return msgspec.json.encode({"id": STARRED, "title": "Clips from Headwater", "items": records})

    async def add_address(self, grant: Grant, url: str) -> Entry:
        """Clips the item that has this link or else the page. If that cannot be read, the link is kept."""
        require_clipper(grant)
        if not addresses.host_of(url := url.strip()):
            raise Invalid.at("url", "a clip needs an http or https address.")
        reader = await self._catalog.readers.of(grant)
        title = addresses.bare_address(url).partition("//")[2].rstrip("/")
        now, host = clock.from_micros(clock.now()), addresses.host_of(url)
        entry = Entry(id=url, url=url, source=RSS, title=title, stream_title=host, published_at=now)
        stored = await self._db.read(carriers, reader, entry)
        if stored and len({one.subscription_id for one in stored}) == len(stored):
            return await self._catalog.clips.add_item(grant, str(stored[0].id))
        if reader.allows(entry):
            with suppress(Invalid, Unavailable):
                entry = await (await self._sources.synced_protocol(grant.project_id, RSS)).read_page(entry)
        return await self._catalog.clips.add(grant, entry)


def _sanitised(stars: Sequence[ExportedStar]) -> list[ExportedStar]:
    def key(entry: Entry) -> str:
        return loose.key_of(entry.url, entry.title, entry.published_at)

    return [replace(one, entry=loose.as_clipped(replace(one.entry, id=key(one.entry)))) for one in stars]


def _store(
    connection: Connection, reader: Reader, stars: list[ExportedStar], shared: Collection[str]
) -> list[str]:
    numbers.lock_catalog(connection)
    return [_store_one(connection, reader, star, normalised(star.entry.url) in shared) for star in stars]


def _store_one(connection: Connection, reader: Reader, star: ExportedStar, shares_link: bool) -> str:
    if not reader.allows(entry := star.entry):
        return "blocked"
    stored = match(connection, reader, star, shares_link)
    if stored and stored.is_clipped:
        return "known"
    key = loose.key_of("star", reader.grant.user_id, entry.extras[ENTRY_ID])
    id = stored.id if stored else loose.store_once(connection, reader.project, key, entry, backlog=True)
    try:
        clip(connection, reader, id, star.starred_at)
    except NotFound:
        return "blocked"
    return "added"


def _records(connection: Connection, reader: Reader) -> list[dict[str, Any]]:
    latest = func.max(clips.c.clipped_at)
    query = select(clips.c.item_id, latest).where(
        clips.c.project_id == reader.project.id, own_clips(reader.viewer.user_id)
    )
    times = dict(connection.execute(query.group_by(clips.c.item_id).order_by(latest.desc())).all())
    found = reader.load(connection, list(times))
    return [as_record(reader, found[id], at) for id, at in times.items() if id in found]
