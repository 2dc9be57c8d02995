"""The call for a feed's catch-up."""

from headwater.access.grant import Grant
from headwater.app import App
from headwater.feeds.catch_up.service import CatchUp, CatchUpRequest
from headwater.web.api.calls import Calls

call = Calls("Catch-up")


@call("GET", "catch-up", "feeds:read")
async def catch_up(app: App, grant: Grant, query: CatchUpRequest) -> CatchUp:
    """All that is unread in a feed, in sections whose counts add up to `total`. `POST read` with the feed
    and this `cursor` marks it read. For more of one section, send the `cursor`, its `key` as `section` and
    its `next` as `start`."""
    return await app.catch_up.of(grant, query)
