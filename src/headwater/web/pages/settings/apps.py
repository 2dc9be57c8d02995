"""Connecting a reading app."""

from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.access.granting import READ_SCOPES
from headwater.app import App
from headwater.subscriptions.service import Changes
from headwater.web.auth import base_url
from headwater.web.pages.forms import Typed
from headwater.web.pages.render import page, redirect

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


async def apps(request: Request, app: App, grant: Grant, password: str | None = None) -> Response:
    base = base_url(request)
    return await page(
        request,
        app,
        grant,
        "apps.html",
        base=base,
        is_local=urlsplit(base).hostname in _THIS_MACHINE,
        user_name=(await app.access.users.current(grant)).name,
        password=password,
        left_out=(await app.apps.of(grant)).outline.left_out(),
        live=[one for one in await app.subscriptions.in_use(grant) if one.kind == "live"],
    )


async def create_password(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    """It does not expire, since an app would just stop syncing."""
    scopes = READ_SCOPES | {"feeds:write"} if form.has("organise") else READ_SCOPES
    return await apps(request, app, grant, await app.access.tokens.create(grant, form.text("name"), scopes))


async def keep(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.subscriptions.update(grant, form.text("id"), Changes(keep=form.has("keep")))
    return redirect("/-/apps", done="saved")
