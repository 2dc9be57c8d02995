"""The catch-up's page, and its "Done"."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.config.feed import Feed
from headwater.feeds.catch_up.service import CatchUp, CatchUpRequest, Section, stories_in
from headwater.feeds.paging.request import View
from headwater.web.pages.forms import Typed
from headwater.web.pages.reading.cards import Card, cards_of
from headwater.web.pages.render import link, page, redirect

_LEGEND = {"picks": "picked", "stories": "in stories", "seldom": "rare posts"}
# In percent. A handful among a thousand must still be seen in the bar.
_LEAST_WIDTH = 1.5


class Shown(NamedTuple):
    section: Section
    cards: list[Card]
    # The address of the entries that follow.
    more: str | None


class BarSegment(NamedTuple):
    """One kind of section in the bar that adds up to the unread count."""

    kind: str
    label: str
    entries: int
    left: float
    width: float


def address_of(feed: Feed) -> str:
    return f"/-/feeds/{feed.slug}/catch-up"


async def catch_up(request: Request, app: App, grant: Grant) -> Response:
    feed, query = await app.feeds.get(grant, request.path_params["slug"]), Typed(request.query_params)
    given = {
        name: await app.short_cursors.expand(query.text(name)) or None
        for name in ("cursor", "section", "start")
    }
    asked = CatchUpRequest(feed=feed.slug, **given)
    found = await app.catch_up.of(grant, asked, inputs=_reads_inputs(feed))
    sections = [*found.sections, *found.live, *filter(None, [found.muted])]
    if asked.section:
        sections = [one for one in sections if one.key == asked.section]
    choices = await app.preferences.of(grant)
    return await page(
        request,
        app,
        grant,
        "catch_up_section.html" if asked.section else "catch_up.html",
        feed=feed,
        preferences=choices,
        found=found,
        address=address_of(feed),
        shown=await _shown(app, grant, feed, found, sections, choices.read_whole_story),
        shares=_shares(found),
    )


async def done(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    feed = await app.feeds.get(grant, request.path_params["slug"])
    view, cursor = View(feed=feed.slug), form.text("cursor")
    marked = await app.read_state.mark_view(grant, view, cursor, inputs=_reads_inputs(feed))
    return redirect(address_of(feed), marked=marked.count, undo=marked.undo)


def _reads_inputs(feed: Feed) -> bool:
    """A digest links here for the rest of what it read, not for earlier digests."""
    return feed.mode == "digest"


async def _shown(
    app: App, grant: Grant, feed: Feed, found: CatchUp, sections: Sequence[Section], read_together: bool
) -> list[Shown]:
    # Unfolding a story reads the catalog.
    folds = grant.allows("catalog:read")
    stories = [stories_in(one.items) if folds else [[entry] for entry in one.items] for one in sections]
    cards = iter(await cards_of(app, grant, [story[0] for some in stories for story in some]))
    shown, cursor = [], await app.short_cursors.shorten(found.cursor)
    for section, some in zip(sections, stories, strict=True):
        own = list(islice(cards, len(some)))
        for card, (_, *rest) in zip(own, some, strict=True):
            card.fold_in([(one.id, one.stream_title) for one in rest], read_together=read_together)
        start = await app.short_cursors.shorten(section.next or "")
        more = link(address_of(feed), section=section.key, start=start, cursor=cursor)
        shown.append(Shown(section, own, more if start else None))
    return shown


def _shares(found: CatchUp) -> list[BarSegment]:
    counts: dict[str, int] = {}
    for section in found.sections:
        counts[section.kind] = counts.get(section.kind, 0) + section.count
    shares, left, room = [], 0.0, 100 - _LEAST_WIDTH * len(counts)
    for kind, count in counts.items():
        width = _LEAST_WIDTH + room * count / found.total
        shares.append(BarSegment(kind, _LEGEND.get(kind, "others"), count, round(left, 2), round(width, 2)))
        left += width
    return shares
