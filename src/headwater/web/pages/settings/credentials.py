"""Tokens, feed keys and secrets."""

from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.access.secrets import Secret
from headwater.access.tokens import in_days
from headwater.app import App
from headwater.errors import Conflict
from headwater.web.auth import base_url
from headwater.web.pages.forms import Typed
from headwater.web.pages.render import page, redirect


async def tokens(request: Request, app: App, grant: Grant, secret: str | None = None) -> Response:
    return await page(
        request,
        app,
        grant,
        "tokens.html",
        tokens=await app.access.tokens.list(grant),
        keys=await app.access.feed_keys.list(grant),
        secret=secret,
        base=base_url(request),
    )


async def create_token(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    expires_at = in_days(form.number("days", float))
    secret = await app.access.tokens.create(grant, form.text("name"), form.all("scopes"), expires_at)
    return await tokens(request, app, grant, secret)


async def revoke_token(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.access.tokens.revoke(grant, form.number("id", int) or 0)
    return redirect("/-/tokens", done="removed")


async def share(request: Request, app: App, grant: Grant, key: str | None = None) -> Response:
    feed = await app.feeds.get(grant, request.path_params["slug"])
    keys = await app.access.feed_keys.list(grant, feed.id)
    return await page(
        request, app, grant, "share.html", feed=feed, keys=keys, key=key, base=base_url(request)
    )


async def create_key(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    feed = await app.feeds.get(grant, request.path_params["slug"])
    return await share(
        request, app, grant, await app.access.feed_keys.create(grant, feed.id, form.text("name"))
    )


async def revoke_key(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.access.feed_keys.revoke(grant, form.number("id", int) or 0)
    return redirect(request.url.path.removesuffix("/revoke-key"), done="removed")


def level_of(grant: Grant, form: Typed) -> int | None:
    return None if form.text("level") == "installation" else grant.project_id


async def _secrets_of(app: App, grant: Grant) -> list[Secret]:
    levels = [grant.project_id, None] if grant.operator else [grant.project_id]
    return [secret for level in levels for secret in await app.access.secrets.list(grant, level)]


async def secrets(request: Request, app: App, grant: Grant) -> Response:
    return await page(request, app, grant, "secrets.html", secrets=await _secrets_of(app, grant))


async def set_secret(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    name, level = form.text("name").strip(), level_of(grant, form)
    levels = {secret.level for secret in await _secrets_of(app, grant) if secret.name == name}
    if levels and level not in levels:
        owner = "The whole server" if None in levels else "This project"
        raise Conflict(
            f"{owner} has a secret of this name. Replace it above, or choose another name.", field="name"
        )
    await app.access.secrets.set(grant, name, form.text("value"), level)
    return redirect("/-/secrets", done="saved")


async def delete_secret(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.access.secrets.delete(grant, form.text("name"), level_of(grant, form))
    return redirect("/-/secrets", done="removed")
