"""Moving in and out: importing subscriptions and stars, and exporting them."""

import asyncio
from collections.abc import Sequence

from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.config.addresses import complete
from headwater.config.feed import ALL
from headwater.errors import Invalid
from headwater.feeds.search import Wanted
from headwater.subscriptions.stars.service import Clipped
from headwater.subscriptions.uploads import read_upload
from headwater.web.pages.forms import Typed
from headwater.web.pages.id_lists import pack_ids, unpack_ids
from headwater.web.pages.reading.cards import cards_of
from headwater.web.pages.render import link, page, redirect

_FIRST_ENTRIES = 10
_COUNTS = ("known", "stars", "knownStars", "blockedStars")


async def take_in(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    upload = await asyncio.to_thread(read_upload, await form.files("files"))
    imported = await app.opml.follow(grant, upload.outlines)
    added, clipped = set(map(int, imported.added_ids)), Clipped()
    if upload.stars:
        clipped = await app.stars.take_in(grant, upload.stars)
    notes = [*upload.notes, *((one.title, one.reason) for one in imported.skipped)]
    if not (imported.subscriptions or upload.stars):
        why = "".join(f" {name}: {note}" for name, note in notes[:3])
        raise Invalid(f"There is no address to follow and no starred entry in this.{why}", field="files")
    counts = (imported.subscriptions - imported.added, clipped.added, clipped.known, clipped.blocked)
    result = dict(zip(_COUNTS, counts, strict=True))
    new = pack_ids(added)
    if notes:
        # Nothing stores what was left out, so only this reply can name it.
        return await _progress(request, app, grant, new, result, notes)
    return redirect("/-/import", new=new, **{name: count or None for name, count in result.items()})


async def progress(request: Request, app: App, grant: Grant) -> Response:
    """The address says what this import added, so that each import has its own totals."""
    query = Typed(request.query_params)
    counts = {name: query.number(name, int) or 0 for name in _COUNTS}
    return await _progress(request, app, grant, query.text("new"), counts, ())


async def export_opml(request: Request, app: App, grant: Grant) -> Response:
    return _download(await app.opml.export(grant), "text/x-opml", "headwater.opml")


async def export_stars(request: Request, app: App, grant: Grant) -> Response:
    return _download(await app.stars.export(grant), "application/json", "starred.json")


async def clip_address(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    item = await app.stars.add_address(grant, complete(form.text("url")))
    return redirect(f"/-/items/{item.id}", done="clipped" if item.body or item.summary else "link-clipped")


def _download(content: bytes, media_type: str, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, media_type=media_type, headers=headers)


async def _progress(
    request: Request,
    app: App,
    grant: Grant,
    new: str,
    counts: dict[str, int],
    notes: Sequence[tuple[str, str]],
) -> Response:
    project = await app.config.of(grant.project_id)
    added = [project.subscriptions[id] for id in sorted(unpack_ids(new) & project.holders.keys())]
    statuses = await app.overview.of(grant, added, activity=False)
    # The feed's page would wait for the slowest address.
    newest = (await app.search.find(grant, Wanted(feed=ALL), _FIRST_ENTRIES)).items if added else []
    return await page(
        request,
        app,
        grant,
        "import.html",
        feed=project.all,
        here=link("/-/import", new=new, **counts),
        counts=counts,
        total=len(statuses),
        failed=[one for one in statuses if one.error and not one.delayed],
        delayed=[one for one in statuses if one.delayed],
        fetched=sum(bool(one.last_success and not one.error) for one in statuses),
        left=sum(one.checking and not (one.last_success or one.error) for one in statuses),
        notes=notes,
        cards=await cards_of(app, grant, newest),
    )
