"""What is stored: search, clips and the inbox."""

from typing import Any, cast, get_args

from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.config.feed import CATALOG
from headwater.feeds.paging.request import PageRequest
from headwater.feeds.search import Wanted
from headwater.timeline.entry import Kind, Stream
from headwater.web.pages.forms import Typed
from headwater.web.pages.reading.cards import cards_of
from headwater.web.pages.render import link, page, redirect


async def search(request: Request, app: App, grant: Grant) -> Response:
    query = Typed(request.query_params)
    asked = {name: query.text(name) for name in ("q", "feed", "origin", "kind")}
    # A search names what is wrong with an origin or a kind.
    found = await app.search.find(grant, Wanted(**cast(Any, asked)), cursor=query.text("cursor"))
    cards = await cards_of(app, grant, found.items)
    for card in cards:
        if marked := found.highlights.get(card.entry.id):
            card.highlight(marked)
    return await page(
        request,
        app,
        grant,
        "search.html",
        asked=asked,
        feeds=await app.feeds.list(grant) if grant.allows("feeds:read") else [],
        kinds=get_args(Kind),
        indexing=found.indexing,
        cards=cards,
        more=found.next_cursor and link("/-/search", **asked, cursor=found.next_cursor),
    )


async def clips(request: Request, app: App, grant: Grant) -> Response:
    wanted = PageRequest(streams=(Stream(CATALOG, "clips"),), cursor=request.query_params.get("cursor"))
    found = await app.pager.page(grant, wanted)
    more = found.next_cursor and link("/-/clips", cursor=found.next_cursor)
    return await page(
        request, app, grant, "clips.html", cards=await cards_of(app, grant, found.items), more=more
    )


async def inbox(request: Request, app: App, grant: Grant) -> Response:
    entries = await app.catalog.inbox.list(grant)
    cards = await cards_of(app, grant, entries)
    if cards:
        cards[0].open()
    return await page(request, app, grant, "inbox.html", cards=cards)


async def dismiss(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.catalog.inbox.dismiss(grant, form.text("id"))
    return redirect("/-/inbox")
