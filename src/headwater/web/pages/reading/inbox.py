"""The inbox."""

from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.web.pages.forms import Typed
from headwater.web.pages.reading.cards import cards_of
from headwater.web.pages.render import page, redirect


async def inbox(request: Request, app: App, grant: Grant) -> Response:
    entries = await app.catalog.inbox.list(grant)
    cards = await cards_of(app, grant, entries)
    if cards:
        cards[0].open()
    return await page(request, app, grant, "inbox.html", cards=cards)


async def dismiss(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.catalog.inbox.dismiss(grant, form.text("id"))
    return redirect("/-/inbox")
