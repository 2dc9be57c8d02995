"""Marking articles read or unread, and starring them."""

from starlette.responses import Response

from headwater import clock
from headwater.catalog.numbers import FAR
from headwater.config.feed import Feed
from headwater.feeds.apps.lists import Asked
from headwater.web.auditing import audit_as
from headwater.web.greader import names
from headwater.web.greader.calls import AppCall, ok


async def edit_tag(call: AppCall) -> Response:
    """A tag that means nothing here is passed over, or an app would send it again at every sync."""
    view, ids = call.view, names.app_ids(call.parameters.all("i"))
    added, removed = ({names.usual(tag.strip()) for tag in call.parameters.all(name)} for name in "ar")
    if names.READ in added:
        await view.mark(ids, True)
    elif names.READ in removed or added & {names.KEPT_UNREAD, names.UNREAD}:
        await view.mark(ids, False)
    if names.STARRED in added:
        for feed, item_id in await view.star(ids):
            await _more_like(call, feed, item_id)
    elif names.STARRED in removed:
        await view.unstar(ids)
    return ok()


async def mark_all_as_read(call: AppCall) -> Response:
    stream, until = call.parameters.text("s"), _end_of(call.parameters.number("ts"))
    members = names.members_of(call.view.outline, stream)
    if names.usual(stream) == names.STARRED:
        starred = await call.view.ids(Asked(members=members, starred=True, until=until, limit=FAR))
        await call.view.mark(starred.app_ids, True)
    elif names.usual(stream) != names.READ:
        await call.view.mark_all(members, until)
    return ok()


async def _more_like(call: AppCall, feed: Feed, item_id: str) -> None:
    """A correction changes the feed for everyone, so a reader's star is only a clip."""
    if feed.mode == "sift" and call.grant.allows("feeds:write"):
        audit_as(call.request, call.grant)
        call.request.scope["fields"] = {"feed": feed.slug, "itemId": item_id}
        await call.app.verdicts.more_like(call.grant, feed, item_id)


def _end_of(stamp: int) -> int:
    """The first microsecond after a time that apps give in seconds, milliseconds or microseconds."""
    if not stamp:
        return FAR
    unit = clock.SECOND if stamp < 10**11 else 1000 if stamp < 10**14 else 1
    return min((stamp + 1) * unit, FAR)
