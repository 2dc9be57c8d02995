"""Calls for what the caller's person has read."""

from headwater.access.grant import Grant
from headwater.app import App
from headwater.errors import Invalid
from headwater.feeds.paging.request import View
from headwater.feeds.read_state.counts import Unread
from headwater.feeds.read_state.service import Marked
from headwater.web.api.calls import Calls

call = Calls("Read state")


class ReadRequest(View, frozen=True, kw_only=True):
    items: list[str | int] | None = None
    read: bool = True
    # A page's `newerCursor`.
    cursor: str | None = None
    undo: str | None = None


@call("GET", "unread", "feeds:read")
async def count_unread(app: App, grant: Grant) -> Unread:
    """How many stored entries are unread in each feed and each subscription."""
    return await app.read_state.unread(grant, exact=True)


@call("POST", "read", "feeds:read")
async def mark_read(app: App, grant: Grant, body: ReadRequest) -> Marked:
    """Marks `items` read or unread. Or, given a page's `feed`, `filter` and `newerCursor` as `cursor`, marks
    read all that had arrived when that page was made. Sending the answer's `undo` takes that back."""
    if (body.items is not None) + bool(body.cursor) + bool(body.undo) != 1:
        raise Invalid(
            "Give items, or a feed with the newerCursor of one of its pages as cursor.", field="cursor"
        )
    if body.items is not None:
        await app.read_state.mark(grant, body.items, body.read)
        return Marked(len(body.items))
    if body.undo:
        await app.read_state.undo(grant, body.undo)
        return Marked(0)
    if not body.read:
        raise Invalid.at("read", "a whole feed can only be marked read. Use undo to take that back.")
    return await app.read_state.mark_view(grant, body, body.cursor)
