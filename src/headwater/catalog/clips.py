"""Each person's clips."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, delete, insert, select

from headwater import clock
from headwater.access.grant import Grant
from headwater.catalog import loose, numbers, rows
from headwater.catalog.conditions import own_clips
from headwater.catalog.enrich.sanitise import MAX_BODY_LENGTH
from headwater.catalog.reader import Reader, Readers, no_such_item
from headwater.config.feed import CATALOG
from headwater.errors import Forbidden, Invalid, NotFound, TooLarge
from headwater.markup import web_url
from headwater.store.database import Database
from headwater.store.tables.catalog import clips, items
from headwater.timeline.entry import Entry

# All of the entry but its body, as JSON.
MAX_FIELD_BYTES = 100_000
MAX_EXTRAS_DEPTH = 20


class Clips:
    def __init__(self, db: Database, readers: Readers, index_soon: Callable[[], None]) -> None:
        self._db, self._readers, self._index_soon = db, readers, index_soon

    async def add(self, grant: Grant, entry: Entry) -> Entry:
        """Keeps an entry that a client sent. If it is an item already, that item is kept as it is stored."""
        reader = await self._clipper(grant)
        existing = (await self._db.read(reader.load, [numbers.number_of(entry.id)])).values()
        for item in existing:
            # A live entry's id can be a number too.
            if item.url == entry.url and (entry.origin or entry.source in (item.source, CATALOG, "")):
                return await self._db.write(clip, reader, int(item.id))
        if not reader.allows(entry):
            raise NotFound("The content policy of its source hides this entry.")
        stored = await asyncio.to_thread(checked_clip, entry)

        def store(connection: Connection) -> Entry:
            return clip(
                connection, reader, loose.store_once(connection, reader.project, _key(grant, entry), stored)
            )

        item = await self._db.write(store)
        self._index_soon()
        return item

    async def add_item(self, grant: Grant, item_id: str) -> Entry:
        return await self._db.write(clip, await self._clipper(grant), numbers.number_of(item_id))

    async def remove(self, grant: Grant, item_id: str) -> None:
        await self._db.write(unclip, await self._clipper(grant), numbers.number_of(item_id))
        self._index_soon()

    async def of_live(self, grant: Grant, entries: Sequence[Entry]) -> dict[tuple[str, str], str]:
        """The item's id for each (source, id) among these live entries that the person clipped."""
        if not entries:
            return {}
        keys = {
            key: (one.source, one.id) for one in entries for key in (loose.live_key(one), _key(grant, one))
        }
        project = (await self._readers.of(grant)).project
        query = select(items.c.key, items.c.id).join_from(items, clips).where(own_clips(grant.user_id or 0))
        query = query.where(items.c.subscription_id == project.loose.id, items.c.key.in_(keys))
        return {keys[key]: str(id) for key, id in await self._db.rows(query)}

    async def _clipper(self, grant: Grant) -> Reader:
        require_clipper(grant)
        return await self._readers.of(grant)


def require_clipper(grant: Grant) -> None:
    """A clip is a person's own, so a reader may make one."""
    if not grant.allows("catalog:write"):
        grant.require("catalog:read")
    if grant.run_id:
        raise Forbidden("A clip is a person's. A run adds an item to its own feed.")


def clip(connection: Connection, reader: Reader, id: int, at: int | None = None) -> Entry:
    numbers.lock_catalog(connection)
    item, user_id = reader.load_one(connection, id), reader.grant.user_id
    if not connection.scalar(select(clips.c.id).where(clips.c.item_id == id, clips.c.user_id == user_id)):
        (number,) = numbers.draw(connection)
        whose = {"project_id": reader.project.id, "user_id": user_id}
        connection.execute(insert(clips).values(id=number, item_id=id, clipped_at=at or clock.now(), **whose))
    return replace(item, clipped=True)


def unclip(connection: Connection, reader: Reader, id: int) -> None:
    numbers.lock_catalog(connection)
    if connection.scalar(select(items.c.project_id).where(items.c.id == id)) != reader.project.id:
        raise no_such_item(id)
    mine = (clips.c.item_id == id, own_clips(reader.viewer.user_id))
    if connection.scalar(select(clips.c.id).where(*mine, clips.c.entry.is_not(None))):
        rows.take_out_of_index(connection, [id])
    connection.execute(delete(clips).where(*mine))


def _key(grant: Grant, entry: Entry) -> str:
    """What a reader sends cannot be checked, so it must never become the item that others clip or pick."""
    key = loose.live_key(entry)
    return key if grant.allows("catalog:write") else loose.key_of(key, grant.user_id)


def checked_clip(entry: Entry) -> Entry:
    """The item to store for it."""
    if not web_url(entry.url):
        raise Invalid.at("url", "a clip needs an http or https address.")
    if not entry.id:
        raise Invalid.at("id", "a clip needs the id of its entry.")
    if not 1 < entry.published_at.year < 9999:
        raise Invalid.at("publishedAt", "the year must be from 2 to 9998.")
    if len(entry.body or "") > MAX_BODY_LENGTH:
        raise TooLarge(f"body: at most {MAX_BODY_LENGTH:,} characters.", field="body")
    if _nests_deeper(entry.extras, MAX_EXTRAS_DEPTH):
        raise Invalid.at("extras", f"at most {MAX_EXTRAS_DEPTH} levels deep.")
    # A client cannot show that the link is the source's own.
    item = loose.as_clipped(replace(entry, control_url=None))
    if len(msgspec.json.encode(replace(item, body=None))) > MAX_FIELD_BYTES:
        raise TooLarge(f"Apart from its body, a clip can have at most {MAX_FIELD_BYTES // 1000} KB.")
    return item


def _nests_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list | tuple):
        return False
    members = value.values() if isinstance(value, dict) else value
    return not levels or any(_nests_deeper(member, levels - 1) for member in members)
