"""One subscription on its own, and leaving it."""

from collections.abc import Mapping

from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.config.feed import Definition, Feed
from headwater.errors import NotFound
from headwater.feeds.paging.request import PageRequest
from headwater.sources.sync.service import SyncedStream
from headwater.timeline.entry import Stream
from headwater.web.pages.forms import Typed
from headwater.web.pages.reading.cards import cards_of
from headwater.web.pages.render import link, page, redirect


async def stream_page(request: Request, app: App, grant: Grant) -> Response:
    synced = await _synced(request, app, grant)
    stream = Stream(synced.source, synced.selector)
    found = await app.pager.page(
        grant, PageRequest(streams=(stream,), cursor=request.query_params.get("cursor"))
    )
    return await page(
        request,
        app,
        grant,
        "stream.html",
        id=synced.id,
        title=synced.title or synced.source,
        address=synced.selector if grant.allows("feeds:write") else None,
        feeds=[feed for feed in await app.feeds.list(grant) if stream in feed.definition.streams],
        notes=found.notes,
        cards=await cards_of(app, grant, found.items),
        more=found.next_cursor and link(request.url.path, cursor=found.next_cursor),
    )


async def rename(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    synced = await _synced(request, app, grant)
    stream = Stream(synced.source, synced.selector)
    await app.feeds.admit(grant, [stream], titles={stream: form.text("title")}, kept=[stream])
    return redirect(f"/-/streams/{synced.id}", done="saved")


async def unfollow(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    synced = await _synced(request, app, grant)
    stream = Stream(synced.source, synced.selector)

    def without(current: Mapping[str, Feed]) -> dict[str, Definition]:
        return {
            slug: replace(feed.definition, streams=tuple(s for s in feed.definition.streams if s != stream))
            for slug, feed in current.items()
            if stream in feed.definition.streams
        }

    await app.feeds.save(grant, without, fetch=False)
    return redirect("/-/health", done="removed")


async def _synced(request: Request, app: App, grant: Grant) -> SyncedStream:
    for synced in (await app.sync.known(grant.project_id)).values():
        if str(synced.id) == request.path_params["id"]:
            return synced
    raise NotFound("There is no such subscription.")
