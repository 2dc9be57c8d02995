"""A reader's position in the live subscriptions: what lies above it, and moving it."""

import asyncio
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.errors import HeadwaterError, Invalid
from headwater.feeds.paging.request import PageRequest
from headwater.timeline.filter import Moment
from headwater.web.pages.forms import Typed
from headwater.web.pages.render import redirect
from headwater.web.pages.sidebar import live_holders

_MOST_COUNTED = 20


async def counts(request: Request, app: App, grant: Grant) -> Response:
    """The script asks for these, since no page should wait for every source. A feed gets only a plus."""
    holders = live_holders(await app.config.of(grant.project_id))
    found: dict[str, str] = {}

    async def count(id: int) -> None:
        with suppress(HeadwaterError):
            wanted = PageRequest(subscription=id, unread=True, page_size=_MOST_COUNTED + 1)
            if new := len((await app.pager.page(grant, wanted)).items):
                found[str(id)] = f"{_MOST_COUNTED}+" if new > _MOST_COUNTED else str(new)
                found.update({f"/{slug}": "+" for slug in holders[id]})

    await asyncio.gather(*map(count, holders))
    return JSONResponse(found)


async def move(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    """The field `upTo` has a subscription's id and an entry's time."""
    id, _, time = form.text("upTo").partition(" ")
    if not (moment := Moment.parse(time, "upTo")):
        raise Invalid("Choose the entry up to which you have read.", field="upTo")
    marked = await app.read_state.move_position(grant, id, moment)
    return redirect(form.own_path("back"), marked=marked.count, undo=marked.undo)
