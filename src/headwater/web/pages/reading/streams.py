"""One subscription on its own."""

from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.feeds.paging.request import PageRequest
from headwater.web.pages.reading.cards import cards_of
from headwater.web.pages.render import link, page


async def stream_page(request: Request, app: App, grant: Grant) -> Response:
    project = await app.config.of(grant.project_id)
    subscription = project.subscription(request.path_params["id"])
    wanted = PageRequest(subscription=subscription.id, cursor=request.query_params.get("cursor"))
    found = await app.pager.page(grant, wanted)
    return await page(
        request,
        app,
        grant,
        "stream.html",
        id=subscription.id,
        title=subscription.title,
        feeds=project.holders.get(subscription.id, []),
        unfollowed=bool(subscription.unfollowed_at),
        notes=found.notes,
        cards=await cards_of(app, grant, found.items),
        more=found.next_cursor and link(f"/-/streams/{subscription.id}", cursor=found.next_cursor),
    )
