"""One subscription on its own."""

from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.web.pages.reading.timeline import timeline_of


async def stream_page(request: Request, app: App, grant: Grant) -> Response:
    project = await app.config.of(grant.project_id)
    subscription = project.subscription(request.path_params["id"])
    return await timeline_of(
        request,
        app,
        grant,
        subscription,
        "stream.html",
        feeds=project.holders.get(subscription.id, []),
    )
