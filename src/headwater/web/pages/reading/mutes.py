"""A person's mutes, and what they hid."""

from typing import get_args

from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.errors import Invalid
from headwater.feeds.mutes import COUNTED_DAYS, Mute, MuteKind, NewMute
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
    await app.mutes.add(grant, NewMute(_kind(form), form.text("value")))
    return redirect("/-/mutes", done="saved")


async def offer(request: Request, app: App, grant: Grant, muted: Mute | None = None) -> Response:
    """What a card's "Mute" opens. The address names the entry's author and host."""
    query = Typed(request.query_params)
    offered = {kind: value for kind in ("author", "host") if (value := query.text(kind))}
    return await page(request, app, grant, "mute.html", offered=offered, muted=muted)


async def take_offer(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    kind = _kind(form)
    muted = await app.mutes.add(grant, NewMute(kind, Typed(request.query_params).text(kind)))
    return await offer(request, app, grant, muted)


async def remove(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.mutes.remove(grant, form.text("id"))
    return redirect("/-/mutes", done="removed")


def _kind(form: Typed) -> MuteKind:
    kinds: tuple[MuteKind, ...] = get_args(MuteKind)
    for kind in kinds:
        if kind == form.text("kind"):
            return kind
    raise Invalid("Choose what to mute.", field="kind")
