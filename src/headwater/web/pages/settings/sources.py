"""Sources: how they are doing, and their documents."""

from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.config.documents import DATABASE
from headwater.errors import NotFound, Unavailable
from headwater.sources.descriptions import Check
from headwater.sources.templates import template
from headwater.web.pages.forms import Typed
from headwater.web.pages.render import page, redirect
from headwater.web.pages.settings.credentials import level_of


async def health(request: Request, app: App, grant: Grant) -> Response:
    used = {stream.source for feed in await app.feeds.list(grant) for stream in feed.definition.streams}
    live = [each for each in await app.sources.health(grant) if each.error or each.id in used]
    # One with no next try is in no feed any more.
    streams = [each for each in await app.sync.health(grant) if each.next_try]
    streams.sort(key=lambda each: (not each.error, each.title.casefold()))
    return await page(request, app, grant, "health.html", live=live, streams=streams)


async def refresh(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    for _, message in (await app.sync.refresh(grant.project_id, [form.number("id", int) or 0])).values():
        raise Unavailable(message)
    return redirect("/-/health", done="refreshed")


async def sources(request: Request, app: App, grant: Grant, checked: Check | None = None) -> Response:
    described = await app.sources.describe(grant, ask=False)
    templates = [t for t in app.sources.templates() if t.protocol != "catalog"]
    return await page(
        request, app, grant, "sources.html", sources=described, templates=templates, checked=checked
    )


async def check(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    return await sources(request, app, grant, await app.sources.check(grant, form.text("id")))


async def document(request: Request, app: App, grant: Grant) -> Response:
    """A stored document by `id` and `level`, or else the template of `protocol`."""
    query = Typed(request.query_params)
    if not query.has("id"):
        start = template(query.text("protocol"))
        return await page(request, app, grant, "source.html", template=start, text=start.text, query=query)
    wanted = (query.text("id"), level_of(grant, query), DATABASE)
    for each in await app.documents.list("source", grant.project_id):
        # A document can hold a key, so the installation's are for the operator alone.
        if (each.id, each.level, each.location) == wanted and (each.level or grant.operator):
            return await page(request, app, grant, "source.html", template=None, text=each.text, query=query)
    raise NotFound("There is no such stored source.")


async def save(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    api_key = form.text("apiKey").strip() or None
    await app.source_editor.add(
        grant, form.text("id"), form.text("text"), level_of(grant, form), api_key=api_key
    )
    return redirect("/-/sources", done="saved")


async def remove(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.source_editor.remove(grant, form.text("id"), level_of(grant, form))
    return redirect("/-/sources", done="removed")
