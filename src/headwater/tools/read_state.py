"""The tool that marks entries read."""

from typing import Annotated

from msgspec import Meta, Struct

from headwater.errors import Invalid
from headwater.feeds.paging.request import View
from headwater.tools.results import MAX_CURSOR
from headwater.tools.tool import Fields, Invocation, Tool


class MarkRead(Struct, frozen=True):
    ids: Annotated[tuple[str, ...], Meta(description="Ids of stored entries, from an earlier result.")] = ()
    unread: Annotated[bool, Meta(description="Marks the ids unread instead.")] = False
    feed: Annotated[str | None, Meta(description="A slug, to mark that whole feed read.")] = None
    cursor: Annotated[
        Annotated[str, Meta(max_length=MAX_CURSOR)] | None,
        Meta(description="With feed: the cursor of catch_up, so that what arrived since stays unread."),
    ] = None
    undo: Annotated[str | None, Meta(description="The undo of an earlier result, to take that back.")] = None


async def mark_read(call: Invocation, given: MarkRead) -> Fields:
    state = call.services.read_state
    if bool(given.ids) + bool(given.feed) + bool(given.undo) != 1 or (given.unread and not given.ids):
        raise Invalid.at("ids", "give one of ids, feed and undo. Only ids can be marked unread.")
    if given.undo:
        await state.undo(call.grant, given.undo)
        return {"undone": True}
    if given.feed:
        marked = await state.mark_view(call.grant, View(feed=given.feed.lstrip("/")), given.cursor)
        return {"marked": marked.count, **({"undo": marked.undo} if marked.undo else {})}
    await state.mark(call.grant, given.ids, not given.unread)
    return {"marked": len(given.ids)}


MARK_READ = Tool(
    "mark_read",
    "feeds:read",
    "Marks entries, or a whole feed, as read for the person whose token this is.",
    MarkRead,
    mark_read,
    "changes",
    personal=True,
)
