"""Setting up the channels that alerts go to, and testing them."""

import re
from typing import get_args

from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.errors import Invalid
from headwater.runs.alerts.webhook import Format, Webhook
from headwater.web.pages.forms import Typed
from headwater.web.pages.render import page, redirect

TELEGRAM = "https://api.telegram.org"
_FORMATS: dict[str, Format] = {name: name for name in get_args(Format)}
_BOT_TOKEN = re.compile(r"\d+:[\w-]+", re.ASCII)


async def alerts(request: Request, app: App, grant: Grant, secret: str | None = None) -> Response:
    failures = {feed.slug: await app.outbox.failure(grant, feed) for feed in await app.feeds.list(grant)}
    return await page(
        request,
        app,
        grant,
        "alerts.html",
        channels=await app.channels.describe(grant),
        failures={slug: failure for slug, failure in failures.items() if failure},
        format=_format(request),
        changing=None if secret else request.query_params.get("change"),
        secret=secret,
    )


async def save(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    id = form.text("id").strip()
    secret = await app.channels.save(
        grant, id, _webhook(_format(request), form), replacing=form.has("replace")
    )
    await app.outbox.retry(grant, id)
    return await alerts(request, app, grant, secret) if secret else redirect("/-/alerts", done="channel")


async def test(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.channels.test(grant, form.text("id"))
    await app.outbox.retry(grant, form.text("id"))
    return redirect("/-/alerts", done="tested")


async def discard(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.outbox.discard(grant, form.text("id"))
    return redirect("/-/alerts", done="removed")


async def remove(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.channels.remove(grant, form.text("id"))
    return redirect("/-/alerts", done="removed")


def _format(request: Request) -> Format:
    return _FORMATS.get(request.query_params.get("format", ""), "ntfy")


def _webhook(format: Format, form: Typed) -> Webhook:
    url, token = form.text("url").strip(), form.text("token").strip()
    if format == "telegram":
        if not _BOT_TOKEN.fullmatch(token):
            raise Invalid.at("token", "a bot's token looks like 123456:ABC-def.")
        return Webhook(
            format=format, url=f"{TELEGRAM}/bot{token}/sendMessage", chat=form.text("chat").strip()
        )
    if format == "email":
        scheme = "smtps" if url.endswith(":465") else "smtp"
        return Webhook(
            format=format,
            url=url if "://" in url else f"{scheme}://{url}",
            to=form.text("to").strip(),
            sender=form.text("from").strip(),
            username=form.text("username").strip(),
            password=form.text("password").strip(),
            tls=not form.has("unencrypted"),
        )
    return Webhook(format=format, url=url, headers={"Authorization": f"Bearer {token}"} if token else {})
