"""The feed editor. Each of its buttons posts the whole draft, and gets the form back one step further."""

from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.config.feed import ALL, RSS, Definition, Feed
from headwater.config.slugs import free_slug
from headwater.errors import Conflict, Invalid
from headwater.feeds.paging.request import Page, PageRequest
from headwater.markup import teaser
from headwater.timeline.entry import Stream
from headwater.web.auth import base_url
from headwater.web.pages.forms import Typed
from headwater.web.pages.id_lists import pack_ids
from headwater.web.pages.reading import offers
from headwater.web.pages.reading.cards import cards_of
from headwater.web.pages.reading.draft import MODES, Draft, caught_up, draft_of, read_draft
from headwater.web.pages.render import page, redirect

PREVIEW_SIZE = 10
_HOURLY = "0 * * * *"
_MORNINGS = "0 7 * * *"


async def editor(request: Request, app: App, grant: Grant) -> Response:
    feed = await _edited(request, app, grant)
    if failure := request.scope.get("failure"):
        draft = read_draft(failure.typed)
        if feed and draft.version != feed.updated_at and failure.field == "version":
            draft = caught_up(await app.config.of(grant.project_id), feed, draft)
    elif feed:
        draft = draft_of(feed)
    elif mode := MODES.get(request.query_params.get("mode", "")):
        schedule = {"digest": _MORNINGS, "agent": _HOURLY}.get(mode)
        draft = Draft("", Definition(mode=mode, includes=(ALL,), schedule=schedule))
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
            return await _save(app, grant, feed, _without_sentence(draft, form))
        case "refresh":
            await app.sources.of(grant.project_id, refresh=True)
        case "preview":
            if not draft.definition.has_inputs:
                raise Invalid("Add something to read first.", field="streams")
            wanted = PageRequest(
                streams=streams,
                includes=draft.definition.includes,
                filter=draft.definition.filter,
                page_size=PREVIEW_SIZE,
            )
            preview = await app.pager.page(grant, wanted)
    did = "pick" if form.has("pick") else form.text("do")
    return await _form(request, app, grant, feed, draft, preview, did, added)


async def ask_to_delete(request: Request, app: App, grant: Grant) -> Response:
    feed = await app.feeds.get(grant, request.path_params["slug"])
    dependents = await app.feeds.dependents(grant, feed)
    return await page(request, app, grant, "delete_feed.html", feed=feed, dependents=dependents)


async def delete(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    feed = await app.feeds.get(grant, request.path_params["slug"])
    if form.text("id") != str(feed.id):
        raise Conflict("Another feed took this address after you opened the page. Nothing was deleted.")
    if not form.has("force") and (await app.feeds.dependents(grant, feed)).feeds:
        raise Conflict("Another feed began to read this one after you opened the page. Nothing was deleted.")
    await app.feeds.delete(grant, feed.slug, force=form.has("force"))
    return redirect("/")


async def _edited(request: Request, app: App, grant: Grant) -> Feed | None:
    return await app.feeds.get(grant, request.path_params["slug"]) if request.path_params else None


def _without_sentence(draft: Draft, form: Typed) -> Draft:
    """A plain feed has no sentence, and one that was written is dropped only when that is confirmed."""
    if draft.definition.mode:
        return draft
    if (sentence := (draft.definition.prompt or "").strip()) and not form.has("dropSentence"):
        raise Invalid(
            f"A feed that shows everything has no sentence, so “{teaser(sentence, 120)}” would be lost. "
            "Nothing is saved yet.",
            field="dropSentence",
        )
    return replace(draft, definition=replace(draft.definition, prompt=None))


async def _added(app: App, grant: Grant, form: Typed) -> tuple[Stream, ...]:
    """The stream that was typed, whichever button was pressed."""
    if selector := form.text("selector").strip():
        return (await offers.typed_stream(app, grant, form.text("source"), selector),)
    return ()


async def _save(app: App, grant: Grant, feed: Feed | None, draft: Draft) -> Response:
    definition = draft.definition
    if feed:
        saved = await app.feeds.put(
            grant, feed.slug, replace(definition, threshold=feed.definition.threshold), version=draft.version
        )
        await _follow_added(app, grant, feed.slug, feed.subscription_ids)
        if await app.sift.applies_to(saved) and grant.allows("runs:write"):
            await app.runs.start(grant, feed.slug)
            if saved.definition.prompt != feed.definition.prompt:
                return redirect(f"/{feed.slug}", done="saved", teach=1)
        return redirect(f"/{feed.slug}", done="saved")
    name = (definition.title or "").strip() or " ".join((definition.prompt or "").split()[:5])[:60]
    if not (name or draft.slug):
        name = "Digest" if definition.mode == "digest" else "New feed"
    slug = draft.slug or free_slug(name, {each.slug for each in await app.feeds.list(grant)})
    saved = await app.feeds.put(grant, slug, replace(definition, title=name), create=True)
    await _follow_added(app, grant, slug, ())
    if (
        saved.mode
        and grant.allows("runs:write")
        and (await app.sift.applies_to(saved) or await app.models.list())
    ):
        await app.runs.start(grant, slug)
    return redirect(f"/{slug}", teach=1 if await app.sift.applies_to(saved) else None)


async def _follow_added(app: App, grant: Grant, slug: str, before: tuple[int, ...]) -> None:
    """A stream that is added to a plain feed on this page is followed."""
    project = await app.config.of(grant.project_id)
    feed = project.feed(slug)
    added = [
        id for id in feed.subscription_ids if id not in before and project.subscriptions[id].kind != "catalog"
    ]
    if added and not feed.mode:
        await app.subscriptions.add_to_feeds(grant, {ALL: added}, {})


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
    project, sources = await app.config.of(grant.project_id), await app.sources.of(grant.project_id)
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
        had_ids=pack_ids(draft.had_ids),
        streams=[project.describe(stream) for stream in draft.definition.streams],
        added=[project.describe(stream) for stream in added],
        sources=sorted((s for s in sources.values() if s.enabled), key=lambda s: (s.id != RSS, s.title)),
        others=offers.feeds_to_include(project, feed, draft),
        included=[project.feeds[slug] for slug in draft.definition.includes if slug in project.feeds],
        follows_any=bool(project.all.subscription_ids) and draft.slug != ALL,
        offer=await offers.offer_of(app, grant, draft),
        facets=facets,
        unlisted=unlisted,
        webhooks=[(id, id) for id in await app.channels.names(grant)],
        has_model=bool(await app.models.list()),
        base=base_url(request),
        did=did,
        preview=preview,
        cards=await cards_of(app, grant, preview.items) if preview else [],
    )
