"""A person's mutes, and what they hid."""

from typing import get_args

from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.errors import Invalid
from headwater.feeds.mutes import COUNTED_DAYS, MuteKind, NewMute
from headwater.web.pages.forms import Typed
from headwater.web.pages.render import page, redirect


async def mutes(request: Request, app: App, grant: Grant) -> Response:
    return await page(
        request,
        app,
        grant,
        "mutes.html",
        mutes=await app.mutes.of(grant),
        days=COUNTED_DAYS,
        offered=request.query_params,
        sentences={
            feed.slug: feed.title for feed in await app.feeds.list(grant) if feed.mode in ("sift", "agent")
        },
    )


async def add(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    for kind in get_args(MuteKind):
        if kind == form.text("kind"):
            await app.mutes.add(grant, NewMute(kind, form.text("value")))
            return redirect("/-/mutes", done="saved")
    raise Invalid("Choose what to mute.", field="kind")


async def remove(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.mutes.remove(grant, form.text("id"))
    return redirect("/-/mutes", done="removed")
