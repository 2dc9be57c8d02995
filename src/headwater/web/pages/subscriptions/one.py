"""Changing one subscription."""

from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.subscriptions.service import Changes
from headwater.web.pages.forms import Typed
from headwater.web.pages.render import redirect


async def rename(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    renamed = await app.subscriptions.update(
        grant, request.path_params["id"], Changes(title=form.text("title"))
    )
    return redirect(f"/-/streams/{renamed.id}", done="saved")


async def unfollow(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    subscription = await app.subscriptions.get(grant, request.path_params["id"])
    await app.subscriptions.unfollow(grant, [subscription.id])
    return redirect(f"/-/streams/{subscription.id}")


async def restore(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    restored = await app.subscriptions.restore(grant, request.path_params["id"])
    return redirect(f"/-/streams/{restored.id}")
