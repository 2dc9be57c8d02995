"""A feed's own page."""

from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.config.feed import ALL
from headwater.feeds.paging.request import PageRequest
from headwater.web.pages.forms import Typed
from headwater.web.pages.reading.cards import cards_of
from headwater.web.pages.reading.teaching import teaching_of
from headwater.web.pages.render import link, page, redirect

MOST_COUNTED = 100


async def home(request: Request, app: App, grant: Grant) -> Response:
    feeds = [feed for feed in await app.feeds.list(grant) if feed.slug != ALL or feed.definition.has_inputs]
    if not feeds:
        return (
            redirect("/-/add")
            if grant.allows("feeds:write")
            else await page(request, app, grant, "none.html")
        )
    return redirect("/" + min(feeds, key=lambda feed: (feed.slug != ALL, feed.id)).slug)


async def timeline(request: Request, app: App, grant: Grant) -> Response:
    feed = await app.feeds.get(grant, request.path_params["slug"])
    query = Typed(request.query_params)
    cursor = query.text("cursor") or None
    # Before the picks, so that a run shown as ended has all of its picks on the page.
    runs = await app.runs.list(grant, feed.slug, 1, kinds=[feed.mode]) if feed.mode and not cursor else []
    found = await app.pager.page(grant, PageRequest(feed=feed.slug, cursor=cursor))
    cards = await cards_of(app, grant, found.items)
    if feed.mode in ("sift", "agent") and cards:
        verdicts = await app.verdicts.of_items(grant, feed, [entry.id for entry in found.items])
        for card in cards:
            card.verdict = verdicts.get(card.entry.id)
    if feed.mode == "digest" and cards and not cursor:
        cards[0].open()
    return await page(
        request,
        app,
        grant,
        "timeline.html",
        feed=feed,
        found=found,
        cards=cards,
        unread=None if cursor else (await app.read_state.unread(grant)).feeds.get(feed.slug),
        first=not cursor,
        teaching=await teaching_of(app, grant, feed) if query.has("teach") else None,
        run=next(iter(runs), None),
        more=link(f"/{feed.slug}", cursor=found.next_cursor),
    )


async def new_entries(request: Request, app: App, grant: Grant) -> Response:
    """How many entries arrived since a page was read."""
    feed = await app.feeds.get(grant, request.path_params["slug"])
    newer = PageRequest(feed=feed.slug, cursor=request.query_params.get("cursor"), direction="NEWER")
    count = len((await app.pager.read(grant, newer, MOST_COUNTED, seconds=2)).entries)
    return await page(request, app, grant, "fresh.html", feed=feed, count=count, most=MOST_COUNTED)
