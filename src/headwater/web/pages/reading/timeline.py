"""The timeline, which is the page of a feed, of a subscription and of the clips."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import replace
from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.config.feed import ALL, MAX_PAGE_SIZE, Feed
from headwater.config.subscription import Subscription
from headwater.feeds.contents import Contents, contents_of, of_subscription
from headwater.feeds.paging.request import Page, PageRequest
from headwater.feeds.read_state.preferences import Choices
from headwater.timeline.entry import Entry
from headwater.web.pages.forms import Typed
from headwater.web.pages.reading.cards import Card, cards_of, fold_stories
from headwater.web.pages.reading.catch_up import address_of
from headwater.web.pages.reading.teaching import teaching_of
from headwater.web.pages.reading.view import TimelineView
from headwater.web.pages.render import is_part, page, redirect

MOST_COUNTED = 100
# With more unread than this, the home page is the catch-up.
SCREENFUL = 20


async def home(request: Request, app: App, grant: Grant) -> Response:
    feeds = [feed for feed in await app.feeds.list(grant) if feed.slug != ALL or feed.definition.has_inputs]
    if not feeds:
        return (
            redirect("/-/add")
            if grant.allows("feeds:write")
            else await page(request, app, grant, "none.html")
        )
    first = min(feeds, key=lambda feed: (feed.slug != ALL, feed.id))
    is_behind = (await app.read_state.unread(grant)).feeds.get(first.slug, 0) > SCREENFUL
    return redirect(address_of(first) if is_behind else f"/{first.slug}")


async def timeline(request: Request, app: App, grant: Grant) -> Response:
    feed = await app.feeds.get(grant, request.path_params["slug"])
    # The run is read before the picks, so that a run shown as ended has all of its picks on the page.
    runs = await app.runs.list(grant, feed.slug, 1, kinds=[feed.mode]) if feed.mode else []
    teaching = await teaching_of(app, grant, feed) if "teach" in request.query_params else None
    run = next(iter(runs), None)
    return await timeline_of(request, app, grant, feed, "timeline.html", run=run, teaching=teaching)


async def clips(request: Request, app: App, grant: Grant) -> Response:
    choices = await app.preferences.of(grant)
    return await _scroll(request, app, grant, TimelineView(), Contents(), choices, "clips.html")


async def timeline_of(
    request: Request, app: App, grant: Grant, of: Feed | Subscription, template: str, **values: Any
) -> Response:
    project, choices = await app.config.of(grant.project_id), await app.preferences.of(grant)
    contents = contents_of(project, of) if isinstance(of, Feed) else of_subscription(project, of)
    view = TimelineView.chosen(of, contents, choices, Typed(request.query_params))
    if "count" in request.query_params:
        return await _count_new(request, app, grant, view, contents)
    return await _scroll(request, app, grant, view, contents, choices, template, **values)


async def _scroll(
    request: Request,
    app: App,
    grant: Grant,
    view: TimelineView,
    contents: Contents,
    choices: Choices,
    template: str,
    **values: Any,
) -> Response:
    """One page. It follows `cursor`, is the first `again`, or has what arrived `after` another page."""
    query, wanted = Typed(request.query_params), view.request
    expand, shorten = app.short_cursors.expand, app.short_cursors.shorten
    cursor, after = await expand(query.text("cursor")) or None, await expand(query.text("after"))
    first = not (cursor or after)
    if query.text("again"):
        cursor = await app.scrolls.restart(grant, wanted, await expand(query.text("again")))
    found = await app.pager.page(grant, _newer(wanted, after) if after else replace(wanted, cursor=cursor))
    entries = found.items[::-1] if after and view.order == "newest" and not found.has_more else found.items
    if view.unread and query.text("kept") and grant.allows("catalog:read"):
        entries = await _with_kept(app, grant, view, entries, query.text("kept").split())
    folds = choices.fold_stories and not (after or view.is_clips)
    cards = await _cards(app, grant, view, found, entries, folds, choices.read_whole_story)
    if view.feed and view.feed.mode == "digest" and cards and first:
        cards[0].open()
    # Only an empty page has to tell "all read" from "nothing at all".
    has_read = first and view.unread and not cards and await _has_entries(app, grant, wanted)
    visits = view.feed and not (cursor or view.day or is_part(request))
    visit = await app.scrolls.visit(grant, wanted, found.newer_cursor) if visits else None
    response = await page(
        request,
        app,
        grant,
        template,
        view=view,
        feed=view.feed,
        subscription=view.subscription,
        preferences=choices,
        found=replace(found, newer_cursor=await shorten(found.newer_cursor)),
        cards=cards,
        folded_away={entry.id for entry in entries} - {card.entry.id for card in cards},
        first=first,
        arrivals=bool(after),
        visit=visit._replace(cursor=await shorten(visit.cursor)) if visit and visit.cursor else visit,
        checking=first and not cards and await app.sync.overdue(grant.project_id, contents.polled),
        has_read=has_read,
        has_live=bool(contents.live),
        more=view.address(**{"after" if after else "cursor": await shorten(found.next_cursor or "")}),
        **values,
    )
    if visit:
        # The page does not wait for the database's writer, which polls may keep busy.
        response.background = BackgroundTask(app.scrolls.remember, grant, visit)
    return response


async def _cards(
    app: App,
    grant: Grant,
    view: TimelineView,
    found: Page,
    entries: Sequence[Entry],
    folds: bool,
    whole: bool,
) -> list[Card]:
    cards = await cards_of(app, grant, entries)
    if folds and (stories := await app.scrolls.stories(grant, view.request, found.newer_cursor, entries)):
        cards = fold_stories(cards, stories, await app.config.of(grant.project_id), read_together=whole)
    if view.feed and view.feed.mode in ("sift", "agent") and cards:
        verdicts = await app.verdicts.of_items(grant, view.feed, [card.entry.id for card in cards])
        for card in cards:
            card.verdict = verdicts.get(card.entry.id)
    return cards


async def _count_new(
    request: Request, app: App, grant: Grant, view: TimelineView, contents: Contents
) -> Response:
    """How many entries arrived since a page was made."""
    after, checking = request.query_params["count"], await app.sync.overdue(grant.project_id, contents.polled)
    newer = _newer(view.request, await app.short_cursors.expand(after))
    count = len((await app.pager.read(grant, newer, MOST_COUNTED, seconds=2)).entries)
    values = {"count": count, "most": MOST_COUNTED, "checking": checking, "there": view.address(after=after)}
    return await page(request, app, grant, "fresh.html", **values)


async def _has_entries(app: App, grant: Grant, wanted: PageRequest) -> bool:
    found = await app.pager.page(grant, replace(wanted, unread=False, order="newest", page_size=1))
    return bool(found.items)


def _newer(wanted: PageRequest, cursor: str) -> PageRequest:
    return replace(wanted, cursor=cursor, direction="NEWER", page_size=MOST_COUNTED)


async def _with_kept(
    app: App, grant: Grant, view: TimelineView, entries: list[Entry], ids: list[str]
) -> list[Entry]:
    """A page that is loaded again keeps the entries that were read on it, so the reader finds their place."""
    missing = set(ids[:MAX_PAGE_SIZE]) - {entry.id for entry in entries}
    reader = await app.catalog.readers.of(grant)
    if not (kept := [one for one in await app.catalog.get_many(reader, missing) if not reader.mutes(one)]):
        return entries

    def place(entry: Entry) -> tuple[datetime, int]:
        return entry.published_at, int(entry.id) if entry.origin else 0

    return sorted([*entries, *kept], key=place, reverse=view.order == "newest")
