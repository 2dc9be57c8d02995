"""Searching, and making a feed of a search."""

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.config.documents import invalid_field
from headwater.config.feed import ALL, CATALOG, Definition
from headwater.config.slugs import free_slug
from headwater.errors import Invalid
from headwater.feeds.search import Wanted
from headwater.timeline.entry import Stream
from headwater.timeline.filter import Filter
from headwater.web.pages.forms import Typed
from headwater.web.pages.reading.cards import cards_of
from headwater.web.pages.render import link, page, redirect
from headwater.web.pages.sidebar import folders_of

# What the menu "Show" stands for.
_SHOWN = {"unread": {"unread": "true"}, "clips": {"clipped": "true"}, "model": {"origin": "minted"}}
_NOT_A_FILTER = ("cursor", "part", "show", "done", "until")


async def search(request: Request, app: App, grant: Grant) -> Response:
    query = Typed(request.query_params)
    wanted = _wanted(query)
    asked = {name: text for name in (*Wanted.__struct_fields__, "show") if (text := query.text(name))}
    found = await app.search.find(grant, wanted, cursor=query.text("cursor"))
    cards = await cards_of(app, grant, found.items)
    for card in cards:
        if marked := found.highlights.get(card.entry.id):
            card.highlight(marked)
    project = await app.config.of(grant.project_id)
    may_list = grant.allows("feeds:read")
    return await page(
        request,
        app,
        grant,
        "search.html",
        asked=asked,
        feeds=[(slug, folder.feed.title) for slug, folder in folders_of(project).items() if may_list],
        within=project.subscription(wanted.subscription) if wanted.subscription and may_list else None,
        may_save=grant.allows("feeds:write") and _can_be_a_feed(wanted),
        continued=query.has("cursor"),
        indexing=found.indexing,
        cards=cards,
        near=await cards_of(app, grant, found.near),
        more=found.next_cursor and link("/-/search", **asked, cursor=found.next_cursor),
    )


async def save_as_feed(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    wanted, project = _wanted(form), await app.config.of(grant.project_id)
    if not _can_be_a_feed(wanted):
        raise Invalid("Only a search for words, in a feed, a subscription or your clips, can become a feed.")
    streams = [project.subscription(wanted.subscription).stream] if wanted.subscription else []
    streams = [Stream(CATALOG, "clips")] if wanted.clipped else streams
    definition = Definition(
        title=(wanted.q or "")[:60],
        streams=tuple(streams),
        includes=() if streams else (wanted.feed or ALL,),
        filter=Filter(text=wanted.q, since=wanted.since, until=wanted.until),
    )
    same = (feed for feed in project.feeds.values() if feed.definition == definition.checked())
    slug = free_slug(wanted.q or "", project.feeds)
    feed = next(same, None) or await app.feeds.put(grant, slug, definition, create=True)
    return redirect(f"/{feed.slug}")


def _wanted(typed: Typed) -> Wanted:
    fields = {name: text for name, text in typed.as_dict().items() if text and name not in _NOT_A_FILTER}
    fields |= _SHOWN.get(typed.text("show"), {})
    # The form's last day is included, and a search's `until` is not.
    if until := typed.text("until").strip():
        fields["until"] = f"{until}T23:59:59.999999" if len(until) == len("2027-01-31") else until
    try:
        return msgspec.convert(fields, Wanted, strict=False)
    except msgspec.ValidationError as error:
        raise invalid_field(error) from None


def _can_be_a_feed(wanted: Wanted) -> bool:
    places = bool(wanted.feed) + bool(wanted.subscription) + wanted.clipped
    return (
        bool((wanted.q or "").strip()) and places <= 1 and not (wanted.origin or wanted.kind or wanted.muted)
    )
