"""Sources and their documents."""

from functools import partial

from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.config.documents import DATABASE
from headwater.config.slugs import free_slug
from headwater.errors import NotFound
from headwater.protocols.synced import SyncedProtocol
from headwater.sources.descriptions import SourceCheck
from headwater.sources.templates import as_text, template
from headwater.web.pages.forms import Typed
from headwater.web.pages.render import page, redirect
from headwater.web.pages.settings.credentials import level_of


async def sources(request: Request, app: App, grant: Grant, checked: SourceCheck | None = None) -> Response:
    described = await app.sources.describe(grant, ask=False)
    templates = [t for t in app.sources.templates() if t.protocol != "catalog"]
    failing = await app.overview.failing_mailboxes(grant)
    return await page(
        request,
        app,
        grant,
        "sources.html",
        failing=failing,
        sources=described,
        templates=templates,
        checked=checked,
    )


async def check(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    return await sources(request, app, grant, await app.sources.check(grant, form.text("id")))


async def document(request: Request, app: App, grant: Grant) -> Response:
    """A stored document by `id` and `level`, or else a new one of `protocol`."""
    query = Typed(request.query_params)
    show = partial(page, request, app, grant, "source.html", query=query)
    if query.has("id"):
        level = level_of(grant, query)
        stored = await app.documents.in_force("source", query.text("id"), level)
        # An older document can hold a key, so the installation's are for the operator alone.
        if not (
            stored and (stored.level, stored.location) == (level, DATABASE) and (level or grant.operator)
        ):
            raise NotFound("There is no such stored source.")
        return await show(template=None, id=stored.id, text=stored.text, version=stored.version)
    start = template(query.text("protocol"))
    if start.protocol != "rss":
        taken = {each.id for each in await app.documents.list("source", grant.project_id)}
        return await show(
            template=start, id=free_slug(f"my-{start.protocol}", taken), text=start.text, version=""
        )
    # Every followed site uses this one source, so a new document must start from all that it says now.
    current = await app.documents.in_force("source", "rss", grant.project_id)
    if current is None:
        return await show(template=start, id="rss", text=start.text, version="")
    if current.level and current.location == DATABASE:
        return await show(template=start, id="rss", text=current.text, version=current.version)
    fields = {name: value for name, value in current.fields.items() if name != "apiKey"}
    return await show(template=start, id="rss", text=as_text(fields), version=current.version)


async def save(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.source_editor.add(
        grant,
        form.text("id"),
        form.text("text"),
        level_of(grant, form),
        api_key=form.text("apiKey").strip(),
        # Under another id, the document is a new one.
        version=form.text("version") if form.text("id").strip() == form.text("openedId") else "",
    )
    saved = (await app.sources.of(grant.project_id)).get(form.text("id").strip())
    # A mailbox has no subscription yet on which a wrong password could show.
    if saved and isinstance(saved.protocol, SyncedProtocol) and saved.protocol.finds_streams:
        return await check(request, app, grant, form)
    return redirect("/-/sources", done="saved")


async def remove(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.source_editor.remove(grant, form.text("id"), level_of(grant, form))
    return redirect("/-/sources", done="removed")
