"""The feed editor. Each of its buttons posts the whole draft, and gets the form back one step further."""

from itertools import chain

from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.config.feed import Definition, Feed
from headwater.config.slugs import free_slug
from headwater.errors import Invalid
from headwater.feeds.paging.request import Page, PageRequest
from headwater.feeds.subscriptions import EVERYTHING_SLUG, RSS
from headwater.timeline.entry import Stream
from headwater.web.auth import base_url
from headwater.web.pages.forms import Typed
from headwater.web.pages.reading import offers
from headwater.web.pages.reading.cards import cards_of
from headwater.web.pages.reading.draft import MODES, Draft, read_draft
from headwater.web.pages.render import page, redirect

PREVIEW_SIZE = 10
_HOURLY = "0 * * * *"
_MORNINGS = "0 7 * * *"


async def editor(request: Request, app: App, grant: Grant) -> Response:
    feed = await _edited(request, app, grant)
    if failure := request.scope.get("failure"):
        draft = read_draft(failure.typed)
    elif feed:
        draft = Draft(feed.slug, feed.definition)
    elif mode := MODES.get(request.query_params.get("mode", "")):
        plain = {each.slug: each.definition.streams for each in await app.feeds.list(grant) if not each.mode}
        streams = plain.get(EVERYTHING_SLUG) or tuple(dict.fromkeys(chain(*plain.values())))
        schedule = _MORNINGS if mode == "digest" else _HOURLY
        draft = Draft("", Definition(mode=mode, streams=streams, schedule=schedule))
    else:
        draft = Draft("", Definition(), request.query_params.get("source", ""))
    return await _form(request, app, grant, feed, draft)


async def step(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    feed, draft = await _edited(request, app, grant), read_draft(form)
    added = await _added(app, grant, form)
    streams = tuple(dict.fromkeys((*draft.definition.streams, *added)))
    draft = replace(draft, definition=replace(draft.definition, streams=streams))
    preview = None
    match form.text("do"):
        case "save":
            return await _save(app, grant, feed, draft)
        case "refresh":
            await app.sources.of(grant.project_id, refresh=True)
        case "preview":
            if not streams:
                raise Invalid("Add a stream first.", field="streams")
            wanted = PageRequest(streams=streams, filter=draft.definition.filter, page_size=PREVIEW_SIZE)
            preview = await app.pager.page(grant, wanted)
    did = "pick" if form.has("pick") else form.text("do")
    return await _form(request, app, grant, feed, draft, preview, did, added)


async def delete(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    feed = await app.feeds.get(grant, request.path_params["slug"])
    await app.feeds.delete(grant, feed.slug)
    return redirect("/")


async def _edited(request: Request, app: App, grant: Grant) -> Feed | None:
    return await app.feeds.get(grant, request.path_params["slug"]) if request.path_params else None


async def _added(app: App, grant: Grant, form: Typed) -> tuple[Stream, ...]:
    """The stream that was typed, or those of the feed that was chosen, whichever button was pressed."""
    if form.text("copy"):
        return (await app.feeds.get(grant, form.text("copy"))).definition.streams
    if selector := form.text("selector").strip():
        return (await offers.typed_stream(app, grant, form.text("source"), selector),)
    return ()


async def _save(app: App, grant: Grant, feed: Feed | None, draft: Draft) -> Response:
    definition = draft.definition
    if feed:
        await app.feeds.put(grant, feed.slug, replace(definition, threshold=feed.definition.threshold))
        return redirect(f"/{feed.slug}", done="saved")
    name = (definition.title or "").strip() or " ".join((definition.prompt or "").split()[:5])[:60]
    if not (name or draft.slug):
        name = "Digest" if definition.mode == "digest" else "New feed"
    slug = draft.slug or free_slug(name, {each.slug for each in await app.feeds.list(grant)})
    await app.feeds.put(grant, slug, replace(definition, title=name), create=True)
    if definition.mode and grant.allows("runs:write") and await app.models.list():
        await app.runs.start(grant, slug)
    return redirect(f"/{slug}")


async def _form(
    request: Request,
    app: App,
    grant: Grant,
    feed: Feed | None,
    draft: Draft,
    preview: Page | None = None,
    did: str = "",
    added: tuple[Stream, ...] = (),
) -> Response:
    setting = await app.feeds.setting(grant.project_id)
    # Only a new feed's form has a field for its slug.
    draft = replace(draft, slug=feed.slug) if feed else draft
    facets, unlisted = await offers.facets_of(app, grant, draft)
    return await page(
        request,
        app,
        grant,
        "editor.html",
        feed=feed,
        draft=draft,
        streams=[setting.name(grant, stream) for stream in draft.definition.streams],
        added=[setting.name(grant, stream) for stream in added],
        sources=sorted(
            (s for s in setting.sources.values() if s.enabled), key=lambda s: (s.id != RSS, s.title)
        ),
        others=[(f.slug, f.title) for f in setting.feeds.values() if f.definition.streams and f != feed],
        offer=await offers.offer_of(setting, draft),
        facets=facets,
        unlisted=unlisted,
        webhooks=[(id, id) for id in await app.channels.names(grant)],
        has_model=bool(await app.models.list()),
        base=base_url(request),
        did=did,
        preview=preview,
        cards=await cards_of(app, grant, preview.items) if preview else [],
    )
