"""Lists of ids, and the articles themselves."""

import re
from collections.abc import Sequence
from functools import cache
from html import escape

from msgspec import Struct
from starlette.responses import Response

from headwater import clock
from headwater.catalog.numbers import FAR
from headwater.errors import Invalid
from headwater.feeds.apps.articles import Article
from headwater.feeds.apps.lists import Asked, Cursor, Listed
from headwater.feeds.apps.outline import Members
from headwater.timeline.entry import Enclosure
from headwater.web.greader import names
from headwater.web.greader.calls import AppCall
from headwater.web.greader.subscriptions import Origin, Origins
from headwater.web.problems import json_response
from headwater.web.publish.published import content_of, item_page, labelled

# A longer list is given in pages.
MAX_IDS = 100_000
MAX_ARTICLES = 1000
# An item is stamped a moment before it can be seen, and an app's clock may be a little ahead.
_OVERLAP = clock.MINUTE
_CURSOR = re.compile(r"([0-9]{1,15})-([0-9]{1,18})-([0-9]{0,18})")
_STATES = {
    names.READ: ("read", True),
    names.UNREAD: ("read", False),
    names.KEPT_UNREAD: ("read", False),
    names.STARRED: ("starred", True),
}


class Ref(Struct, gc=False):
    id: str


class Link(Struct, gc=False):
    href: str
    type: str = "text/html"


class Attachment(Struct, gc=False):
    href: str
    type: str
    length: int


class Summary(Struct, gc=False):
    content: str


class Item(Struct, rename="camel", omit_defaults=True, gc=False):
    """No field may be null: one wrong type makes some apps drop the whole reply."""

    id: str
    title: str
    author: str
    published: int
    crawl_time_msec: str
    timestamp_usec: str
    canonical: tuple[Link]
    alternate: tuple[Link]
    summary: Summary
    categories: list[str]
    origin: Origin
    enclosure: Sequence[Attachment] = ()


async def item_ids(call: AppCall) -> Response:
    listed = await _list(call, call.parameters.text("s") or names.READING_LIST, MAX_IDS)
    return json_response({"itemRefs": [Ref(str(id)) for id in listed.app_ids], **_continuation(listed)})


async def item_contents(call: AppCall) -> Response:
    return await _articles(call, names.READING_LIST, Listed(names.app_ids(call.parameters.all("i")), None))


async def stream_contents(call: AppCall) -> Response:
    stream = call.request.path_params.get("stream") or call.parameters.text("s") or names.READING_LIST
    return await _articles(call, stream, await _list(call, stream, MAX_ARTICLES))


async def _list(call: AppCall, stream: str, most: int) -> Listed:
    parameters, members = call.parameters, names.members_of(call.view.outline, stream)
    states: dict[str, bool] = {}
    for given, is_wanted in (([stream, *parameters.all("it")], True), (parameters.all("xt"), False)):
        for state, value in filter(None, (_STATES.get(names.usual(name)) for name in given)):
            if states.setdefault(state, value == is_wanted) != (value == is_wanted):
                members = Members()
    oldest, newest = (min(parameters.number(name) * clock.SECOND, FAR) for name in ("ot", "nt"))
    asked = Asked(
        members=members,
        read=states.get("read"),
        starred=states.get("starred"),
        since=max(oldest - _OVERLAP, 0),
        until=newest + clock.SECOND if newest else FAR,
        oldest_first=parameters.text("r") == "o",
        limit=min(parameters.number("n") or 20, most),
    )
    return await call.view.ids(asked, _cursor(parameters.text("c")))


def _cursor(text: str) -> Cursor | None:
    if not text:
        return None
    if not (found := _CURSOR.fullmatch(text)):
        raise Invalid.at("c", "this is not the continuation of a list.")
    return Cursor(int(found[1]), int(found[2]), int(found[3] or FAR))


def _continuation(listed: Listed) -> dict[str, str]:
    if not (cursor := listed.next):
        return {}
    return {"continuation": f"{cursor.last}-{cursor.floor}-{cursor.ceiling if cursor.ceiling < FAR else ''}"}


async def _articles(call: AppCall, stream: str, listed: Listed) -> Response:
    origins = Origins(call)

    @cache
    def filed(
        subscription_id: int | None, feed_id: int | None, read: bool, starred: bool
    ) -> tuple[list[str], Origin]:
        origin, folders = origins.of(subscription_id, feed_id)
        states = [names.READ] * read + [names.STARRED] * starred
        return [names.READING_LIST, *map(names.of_folder, folders), *states], origin

    items = [
        _item(one, origins.base, *filed(one.subscription_id, one.feed_id, one.read, one.starred))
        for one in await call.view.articles(listed.app_ids)
    ]
    updated = clock.now() // clock.SECOND
    return json_response({"id": stream, "updated": updated, "items": items, **_continuation(listed)})


def _item(article: Article, base: str, categories: list[str], origin: Origin) -> Item:
    entry, arrived_at = article.entry, str(article.arrived_at)
    link, published = (Link(entry.url or item_page(entry, base)),), int(entry.published_at.timestamp())
    if entry.origin == "minted":
        content = content_of(labelled(entry))
    else:
        content = _why(article) + content_of(entry) if article.feed_id else content_of(entry)
    return Item(
        names.long_id(article.app_id),
        entry.title,
        entry.author or "",
        # One app reads this as a 32-bit number.
        published if 0 <= published < 2**31 else article.arrived_at // clock.SECOND,
        arrived_at[:-3] or "0",
        arrived_at,
        link,
        link,
        Summary(content),
        categories,
        origin,
        list(map(_attachment, entry.enclosures)) if entry.enclosures else (),
    )


def _attachment(enclosure: Enclosure) -> Attachment:
    return Attachment(enclosure.url, enclosure.type or "application/octet-stream", enclosure.length or 0)


def _why(pick: Article) -> str:
    """An app names only the feed, so this also says where the pick is from."""
    source = pick.entry.stream_title
    if not (source or pick.reason):
        return ""
    said = "Picked" + (f" from {source}" if source else "") + (f": {pick.reason}" if pick.reason else ".")
    return f"<p><em>{escape(said)}</em></p><hr>"
