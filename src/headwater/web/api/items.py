"""Calls for the catalog: search, clips and the inbox."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from headwater import clock
from headwater.access.grant import Grant
from headwater.app import App
from headwater.catalog.search.hits import MAX_LIMIT, Found
from headwater.errors import Invalid
from headwater.feeds.search import Wanted
from headwater.timeline.entry import Entry
from headwater.web.api.calls import Calls

call = Calls("Catalog")


class ItemQuery(Wanted, frozen=True, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=MAX_LIMIT)] = 20
    cursor: str | None = None
    near: bool = True


class Clip(Entry, frozen=True, kw_only=True):
    id: str = ""
    published_at: Annotated[datetime, Meta(tz=True)] | None = None  # type: ignore[assignment]
    title: str = ""
    url: str = ""
    source_id: str = ""
    item_id: str = ""


class ItemList(Struct):
    items: list[Entry]


@call("GET", "items", "catalog:read")
async def search_items(app: App, grant: Grant, query: ItemQuery) -> Found:
    """The best hits for `q` or, without it, the newest items. After the last hit, `near` has items that are
    near in meaning."""
    return await app.search.find(grant, query, query.limit, query.cursor, near=query.near)


@call("GET", "items/{id}", "catalog:read")
async def get_item(app: App, grant: Grant, id: str) -> Entry:
    """One item in full."""
    return await app.catalog.get(grant, id)


@call("POST", "clip", "clips")
async def clip(app: App, grant: Grant, body: Clip) -> Entry:
    """Keeps an entry as a page gave it. Given only `url`, or `sourceId` and `itemId`, it is fetched."""
    id = body.id or body.item_id
    if body.url and not (id or body.title or body.summary or body.body):
        return await app.stars.add_address(grant, body.url)
    if body.url:
        entry = replace(
            Entry(**{name: getattr(body, name) for name in Entry.__struct_fields__}),
            id=id or body.url,
            source=body.source_id,
            published_at=body.published_at or clock.from_micros(clock.now()),
        )
    elif id and body.source_id:
        entry = await app.sources.item(grant, body.source_id, id)
    else:
        raise Invalid.at("url", "send the entry as a page gave it, or its sourceId and itemId.")
    return await app.catalog.clips.add(grant, entry)


@call("DELETE", "clip/{id}", "clips")
async def unclip(app: App, grant: Grant, id: str) -> None:
    """Takes back the caller's clip of an item."""
    await app.catalog.clips.remove(grant, id)


@call("GET", "inbox", "catalog:read")
async def read_inbox(app: App, grant: Grant) -> ItemList:
    """The latest 200 items that runs posted and nobody dismissed."""
    return ItemList(await app.catalog.inbox.list(grant))


@call("DELETE", "inbox/{id}", "catalog:write")
async def dismiss(app: App, grant: Grant, id: str) -> None:
    """Takes an item out of the inbox. It stays in the catalog."""
    await app.catalog.inbox.dismiss(grant, id)
