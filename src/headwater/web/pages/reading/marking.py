"""Marking entries read, the counts that follow from it, and the reader's preferences."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.errors import Invalid
from headwater.feeds.contents import Contents
from headwater.feeds.read_state.preferences import Choices
from headwater.web.pages.forms import Typed
from headwater.web.pages.reading.view import TimelineView
from headwater.web.pages.render import is_part, page, redirect
from headwater.web.pages.sidebar import folders_of, shortlist


async def counts(request: Request, app: App, grant: Grant) -> Response:
    """The unread counts, for the script. What has nothing unread is left out."""
    unread = await app.read_state.unread(grant)
    # A slug can be a number too, so a feed goes by its path.
    named = {f"/{slug}": count for slug, count in unread.feeds.items()} | unread.subscriptions
    return JSONResponse({name: count for name, count in named.items() if count})


async def folder(request: Request, app: App, grant: Grant) -> Response:
    """A feed's subscriptions. With `short`, those that the sidebar lists."""
    feed, query = await app.feeds.get(grant, request.path_params["slug"]), Typed(request.query_params)
    unread = await app.read_state.unread(grant)
    held = folders_of(await app.config.of(grant.project_id))[feed.slug].subscriptions
    current = query.number("current", int)
    listed = shortlist(held, unread, current) if query.has("short") else held
    values = {"listed": listed, "total": len(held), "current": current}
    return await page(request, app, grant, "folder.html", feed=feed, unread=unread, **values)


async def mark(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    """The fields `read` and `unread` each hold item ids. An item may have expired since its page was made."""
    for name in ("read", "unread"):
        if ids := form.text(name).split():
            await app.read_state.mark(grant, ids, name == "read", strict=False)
    if is_part(request):
        return await counts(request, app, grant)
    return redirect(form.own_path("back"), done="unread" if form.has("unread") else None)


async def mark_all(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    """Only what had arrived when the page was made."""
    project = await app.config.of(grant.project_id)
    of = (
        project.feed(form.text("feed"))
        if form.has("feed")
        else project.subscription(form.text("subscription"))
    )
    view = TimelineView.chosen(of, Contents(), Choices(), form)
    marked = await app.read_state.mark_view(
        grant, view.request, await app.short_cursors.expand(form.text("cursor"))
    )
    return redirect(view.home, marked=marked.count, undo=marked.undo)


async def undo(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.read_state.undo(grant, form.text("undo"))
    return redirect(form.own_path("back"), done="undone")


async def prefer(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    changes = {name: form.text(name) for name in Choices.__struct_fields__ if form.has(name)}
    if not changes or set(changes.values()) - {"on", "off"}:
        raise Invalid("Choose a preference, and whether it is on or off.")
    await app.preferences.change(grant, {name: value == "on" for name, value in changes.items()})
    return redirect(form.own_path("back"))


async def refused(request: Request, app: App, grant: Grant) -> Response:
    """These forms are on many pages, so a failure gets a page of its own."""
    return await page(
        request, app, grant, "refused.html", back=request.scope["failure"].typed.own_path("back")
    )
