"""One entry: its own page, its full text, its file, clipping it, and signalling its source."""

from contextlib import suppress

import msgspec
from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.errors import Conflict, HeadwaterError, Invalid, NotFound
from headwater.timeline.contract import Signal
from headwater.timeline.entry import FULL_TEXT, PICTURES_HELD, Entry
from headwater.web.pages.forms import Typed
from headwater.web.pages.reading.cards import cards_of
from headwater.web.pages.render import is_part, page, redirect
from headwater.web.remote_images import IMAGE_TYPES

MAX_STORY_ITEMS = 1000


async def item(request: Request, app: App, grant: Grant) -> Response:
    entry = await app.catalog.get(
        grant, request.path_params["id"], pictures="pictures" in request.query_params
    )
    if not entry.read and _is_opened(request, grant) and (await app.preferences.of(grant)).read_on_opening:
        ids = [entry.id, *await _told_with(request, app, grant, entry)]
        # Reading goes on while the database takes no writes.
        entry = replace(entry, read=await app.db.outage.attempt(app.read_state.mark(grant, ids)))
    return await _alone(request, app, grant, entry)


async def story(request: Request, app: App, grant: Grant) -> Response:
    """The entries that a timeline folded into one."""
    ids = dict.fromkeys(Typed(request.query_params).text("items").split())
    if len(ids) > MAX_STORY_ITEMS:
        raise Invalid(f"At most {MAX_STORY_ITEMS:,} entries can be shown at once.", field="items")
    entries = await app.catalog.get_many(await app.catalog.readers.of(grant), ids)
    return await page(request, app, grant, "story.html", cards=await cards_of(app, grant, entries))


async def live_entry(request: Request, app: App, grant: Grant) -> Response:
    query = Typed(request.query_params)
    return await _alone(
        request, app, grant, await app.sources.item(grant, query.text("source"), query.text("id"))
    )


async def full_text(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    entry = await app.articles.full_text(grant, request.path_params["id"])
    return redirect(f"/-/items/{entry.id}")


async def file(request: Request, app: App, grant: Grant) -> Response:
    content, media_type = await app.articles.file(grant, request.path_params["id"])
    headers = {} if media_type in IMAGE_TYPES else {"Content-Disposition": "attachment"}
    return Response(content, media_type=media_type, headers=headers)


async def clip(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    entry = _sent(form) if form.has("entry") else await app.catalog.get(grant, form.text("id"))
    if form.has("undo"):
        await app.catalog.clips.remove(grant, form.text("undo"))
    elif form.has("entry"):
        await app.catalog.clips.add(grant, await _with_body(app, grant, entry) if form.has("long") else entry)
    else:
        await app.catalog.clips.add_item(grant, entry.id)
    if not is_part(request):
        return redirect("/-/clips", done="removed" if form.has("undo") else "clipped")
    (card,) = await cards_of(
        app, grant, [replace(entry, clipped=bool(entry.origin) and not form.has("undo"))]
    )
    card.short = card.short and not form.has("long")
    return await page(request, app, grant, "clip.html", card=card)


async def signal_page(request: Request, app: App, grant: Grant, sent: bool = False) -> Response:
    source = (await app.sources.of(grant.project_id)).get(request.query_params.get("source", ""))
    if not (source and source.enabled):
        raise NotFound("There is no such source, or it is switched off.")
    accepted = (await source.capabilities()).signals_accepted
    return await page(
        request,
        app,
        grant,
        "signal.html",
        source=source,
        accepted=accepted,
        query=request.query_params,
        sent=sent,
    )


async def signal(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    kind, _, detail = form.text("what").partition(":")
    fields = {"itemId": form.text("id"), "signal": kind, "note": form.text("note")}
    try:
        typed = msgspec.convert({**fields, "reason" if kind == "REPORT" else "requestKind": detail}, Signal)
    except msgspec.ValidationError:
        raise Invalid("Choose what to send.", field="what") from None
    outcome = await app.sources.signal(grant, request.query_params.get("source", ""), typed)
    if outcome != "ACCEPTED":
        raise Conflict(
            "The source declined it." if outcome == "REJECTED" else "This source does not take that."
        )
    return await signal_page(request, app, grant, sent=True)


async def _alone(request: Request, app: App, grant: Grant, entry: Entry) -> Response:
    (card,) = await cards_of(app, grant, [entry])
    stored = entry.origin in ("synced", "clipped")
    return await page(
        request,
        app,
        grant,
        "item.html",
        card=card,
        has_more_text=stored and card.url and entry.kind == "entry" and not entry.extras.get(FULL_TEXT),
        has_held_pictures=PICTURES_HELD in entry.extras,
        is_file=entry.origin == "synced" and "path" in entry.extras,
    )


def _is_opened(request: Request, grant: Grant) -> bool:
    """Whether a person went to the page. The script marks for itself, and a browser may only fetch ahead."""
    is_plain = request.method == "GET" and set(request.query_params) <= {"story"} and not grant.token_id
    return is_plain and "sec-purpose" not in request.headers


async def _told_with(request: Request, app: App, grant: Grant, entry: Entry) -> list[str]:
    """Those that its card had folded in. An address cannot make it mark any outside its story."""
    ids = Typed(request.query_params).text("story").split()[:MAX_STORY_ITEMS]
    if not (ids and entry.story):
        return []
    named = await app.catalog.get_many(await app.catalog.readers.of(grant), ids)
    return [one.id for one in named if one.story == entry.story]


def _sent(form: Typed) -> Entry:
    try:
        entry = msgspec.json.decode(form.text("entry"), type=Entry)
    except (msgspec.DecodeError, RecursionError):
        raise Invalid("This is not an entry. Reload the page and clip it again.", field="entry") from None
    return replace(entry, origin=None)


async def _with_body(app: App, grant: Grant, entry: Entry) -> Entry:
    """A long body does not travel with the page. If its source cannot send it again, the teaser is kept."""
    with suppress(HeadwaterError):
        return replace(entry, body=(await app.sources.item(grant, entry.source, entry.id)).body)
    return entry
