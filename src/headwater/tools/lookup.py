"""From an id that a caller gave to the entry it means.

Whatever is sent to a live source leaves the house. So a run's id is looked up in what the run has
read, and only then, as the source itself spelled it, is it sent anywhere.
"""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from headwater.config.feed import CATALOG
from headwater.errors import Conflict, NotFound
from headwater.feeds.paging.request import PageRequest
from headwater.protocols.base import LiveProtocol
from headwater.timeline.contract import SourceError
from headwater.timeline.entry import Entry
from headwater.tools.tool import Invocation

EntryId = Annotated[str, Meta(description="An id from an earlier result. Never invent one.")]
EntrySource = Annotated[str | None, Meta(description="The source shown beside that id.")]

_CLICKED_WITHIN = 400


async def item(call: Invocation, id: str) -> Entry:
    try:
        return await call.services.catalog.get(call.viewer, id)
    except NotFound:
        raise _unknown(id) from None


async def entry(call: Invocation, source: str | None, id: str) -> Entry:
    """An item, or a live entry as full as its source gives it."""
    sources = call.services.sources
    if shown := await _shown_live(call, source, id):
        try:
            full = await sources.item(call.viewer, shown.source, shown.id)
        except (NotFound, Conflict, SourceError):
            # Not every source can give one entry, and this one may have aged out.
            return shown
        return replace(full, source=shown.source, stream_title=shown.stream_title)
    known = (await sources.of(call.grant.project_id)).get(source or CATALOG)
    if source and known is None:
        raise NotFound(f"source: there is no {source[:40]!r}. See feed_sources.", field="source")
    if known and isinstance(known.protocol, LiveProtocol):
        if call.run and call.run.by_model:
            raise _unknown(id)
    elif call.grant.allows("catalog:read"):
        return await item(call, id)
    elif listed := call.memory.item(id):
        source = listed.source if listed.origin == "synced" else CATALOG
    try:
        found = await sources.item(call.viewer, source or CATALOG, id)
    except NotFound:
        if call.run and not call.run.by_model:
            return await _on_page(call, call.run.feed.slug, source, id)
        raise _unknown(id) from None
    return found if found.origin else replace(found, source=source or "")


async def read_entry(call: Invocation, source: str | None, id: str) -> Entry:
    """What the caller read under this id. Its fields come from the source, never from the caller."""
    if shown := await _shown_live(call, source, id):
        return shown
    if call.run and not call.memory.item(id):
        raise _unknown(id)
    return await entry(call, source, id)


async def read_item(call: Invocation, id: str) -> Entry:
    """An item that a run has read or made. Other callers may name any."""
    if call.run and not call.memory.item(id):
        raise _unknown(id)
    return await item(call, id)


async def _on_page(call: Invocation, slug: str, source: str | None, id: str) -> Entry:
    """The entry that a person clicked, from a source that does not give single entries."""
    reading = await call.services.pager.read(call.viewer, PageRequest(feed=slug), _CLICKED_WITHIN, seconds=10)
    for entry in reading.entries:
        if (entry.source, entry.id) == (source, id):
            return entry
    raise _unknown(id)


async def _shown_live(call: Invocation, source: str | None, id: str) -> Entry | None:
    shown = call.memory.live(source, id)
    # The policy may have changed since.
    if shown and not (await call.services.catalog.readers.of(call.viewer)).allows(shown):
        raise _unknown(id)
    return shown


def _unknown(id: str) -> NotFound:
    return NotFound(
        f"id: {id[:40]!r} is not known. Use an id, with its source, from feed_read or search_items.",
        field="id",
    )
