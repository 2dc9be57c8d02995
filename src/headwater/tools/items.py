"""Tools that search the catalog and add to it."""

import re
from hashlib import sha256
from typing import Annotated

from msgspec import Meta, Struct

from headwater.errors import Forbidden, Invalid
from headwater.feeds.search import Wanted
from headwater.json_text import to_json
from headwater.timeline.entry import Entry, Kind, Origin
from headwater.tools import lookup
from headwater.tools.results import (
    MAX_ENTRIES,
    TOKENS_PER_ENTRY,
    Cursor,
    Limit,
    Offset,
    cost,
    entry_fields,
    entry_listing,
    fitting,
    present,
    whole_entry,
)
from headwater.tools.timeline import Since, Unread, Until, parse_streams
from headwater.tools.tool import Fields, Invocation, Tool

MAX_TITLE = 200
MAX_BODY = 50_000
MAX_URLS = 500

_URL = re.compile(r"https?://(?:[^\s<>()\[\]]|\([^\s()]*\))+")

ItemId = Annotated[str, Meta(description="An item's id from an earlier result.")]
_TITLE = Meta(description="Plain text.")
_BODY = Meta(description="Markdown. Only the exact url of an entry you read becomes a link.")
Title = Annotated[str, Meta(max_length=MAX_TITLE)]
Body = Annotated[str, Meta(max_length=MAX_BODY)]


class SearchItems(Struct, frozen=True):
    query: Annotated[
        str | None,
        Meta(description='All of these words. Also "a phrase", OR, -word and word*. Omit for the newest.'),
    ] = None
    kind: Annotated[Kind | None, Meta(description="Only this kind. Usually omitted.")] = None
    origin: Annotated[Origin | None, Meta(description="Only this origin. Usually omitted.")] = None
    feed: Annotated[str | None, Meta(description="Only in the feed with this slug.")] = None
    since: Since = None
    until: Until = None
    subscription: Annotated[str | None, Meta(description="Only in this stream, as feed_list shows it.")] = (
        None
    )
    unread: Unread = False
    clipped: Annotated[bool, Meta(description="Only the person's clips.")] = False
    limit: Limit = 20
    cursor: Cursor = None


class GetItem(Struct, frozen=True):
    id: ItemId
    offset: Offset = 0


class AddItem(Struct, frozen=True):
    id: lookup.EntryId
    source: lookup.EntrySource = None
    feed: Annotated[str | None, Meta(description="A prompt feed's slug. A run omits it.")] = None


class MintItem(Struct, frozen=True):
    title: Annotated[Title, _TITLE]
    body: Annotated[Body, _BODY]


class InboxPost(Struct, frozen=True):
    id: Annotated[str | None, Meta(description="An item to post; or give title and body.")] = None
    title: Annotated[Title | None, _TITLE] = None
    body: Annotated[Body | None, Meta(description="Markdown, as for mint_item.")] = None


async def search_items(call: Invocation, given: SearchItems) -> Fields:
    limit = min(given.limit, MAX_ENTRIES)
    subscription = given.subscription
    if subscription and ":" in subscription:
        known = (await call.services.config.of(call.grant.project_id)).find(*parse_streams((subscription,)))
        subscription = str(known.id) if known else subscription
    wanted = Wanted(
        q=given.query,
        feed=given.feed and given.feed.lstrip("/"),
        subscription=subscription,
        **{name: getattr(given, name) for name in ("kind", "origin", "since", "until", "unread", "clipped")},
    )
    search = call.services.search
    found = await search.find(call.viewer, wanted, limit, given.cursor)
    result = entry_listing(call, {}, "items", found.items, limit)
    if result.pop("nextOffset", None):
        # The cursor has to stand right after the last item that there was room for.
        found = await search.find(call.viewer, wanted, len(result["items"]), given.cursor, near=False)
    near = found.near[
        : fitting(list(map(entry_fields, found.near)), call.room(limit * TOKENS_PER_ENTRY) - cost(result))
    ]
    call.saw(near)
    more = {
        "nearInMeaning": list(map(entry_fields, near)),
        "nextCursor": not call.run and found.next_cursor,
        "incomplete": found.indexing and "Some items are still being indexed.",
    }
    return {**result, **present(more), "more": found.next_cursor is not None}


async def get_item(call: Invocation, given: GetItem) -> Fields:
    return whole_entry(call, await lookup.item(call, given.id), given.offset)


async def add_item(call: Invocation, given: AddItem) -> Fields:
    services, grant, slug = call.services, call.grant, given.feed and given.feed.lstrip("/")
    if call.run and slug not in (None, call.run.feed.slug):
        raise Forbidden(f"feed: this run can add only to {call.run.feed.slug}. Omit feed.", field="feed")
    feed = call.run.feed if call.run else await services.feeds.get(grant, slug) if slug else None
    if feed and not feed.mode:
        raise Invalid.at("feed", f"{feed.slug} has no prompt, so it shows only its streams.")
    entry = await lookup.read_entry(call, given.source, given.id)
    if feed is None:
        item = await services.catalog.clips.add(grant, entry)
        return {"added": item.id, "origin": item.origin, "to": "catalog:clips"}
    item_id = await services.catalog.pick(grant, feed.id, entry)
    call.effects.picked.append(item_id)
    return {"added": item_id, "origin": entry.origin or "clipped", "to": feed.slug}


async def mint_item(call: Invocation, given: MintItem) -> Fields:
    return entry_fields(await _mint(call, given.title, given.body))


async def inbox_post(call: Invocation, given: InboxPost) -> Fields:
    if given.id and (given.title or given.body):
        raise Invalid.at("id", "give either id, or title and body.")
    if given.id:
        item = await lookup.read_item(call, given.id)
    elif given.title and given.body:
        item = await _mint(call, given.title, given.body)
    else:
        missing = "body" if given.title else "title"
        raise Invalid.at(missing, "is required, unless id names an item.")
    await call.services.catalog.inbox.post(call.grant, item.id)
    return {"posted": item.id, "origin": item.origin}


async def _mint(call: Invocation, title: str, body: str) -> Entry:
    allowed = call.memory.urls()
    if not call.run:
        # Another process may have served this caller's reading, so any stored entry counts as read.
        written = {form for url in _URL.findall(body)[:MAX_URLS] for form in (url, url.rstrip(".,;:!?"))}
        allowed |= await call.services.catalog.known_urls(call.viewer, written - allowed)
    item = await call.services.catalog.mint(
        call.grant,
        title=title,
        markdown=body,
        allowed_urls=allowed,
        cites=call.memory.linked_in(body),
        # Within a run the same words are one item, whether the model repeats itself or the run resumes.
        key=sha256(to_json([title, body]).encode()).hexdigest() if call.run else None,
    )
    call.saw([item])
    call.effects.minted.append(item.id)
    return item


SEARCH_ITEMS = Tool(
    "search_items",
    "catalog:read",
    "Searches the stored items, best match first.",
    SearchItems,
    search_items,
    not_in_runs=("subscription", "unread", "clipped", "cursor"),
)
GET_ITEM = Tool("get_item", "catalog:read", "The full text of one item.", GetItem, get_item)
ADD_ITEM = Tool(
    "add_item",
    "catalog:write",
    "Adds an entry or item that you read to the feed, unchanged. With no feed, clips it.",
    AddItem,
    add_item,
    "adds",
    outbound=True,
)
MINT_ITEM = Tool(
    "mint_item",
    "catalog:write",
    "Stores text that you wrote as a new item, marked as a model's.",
    MintItem,
    mint_item,
    "adds",
)
INBOX_POST = Tool(
    "inbox_post", "catalog:write", "Puts an item, or a new note, in the inbox.", InboxPost, inbox_post, "adds"
)
