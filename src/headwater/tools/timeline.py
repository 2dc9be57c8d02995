"""Tools that read streams."""

from datetime import datetime, timedelta
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from headwater import clock
from headwater.config.feed import checked_streams
from headwater.errors import Invalid
from headwater.feeds.paging.request import Collected, PageRequest
from headwater.timeline.entry import Stream
from headwater.timeline.filter import Filter, resolve_since
from headwater.tools import lookup
from headwater.tools.results import (
    MAX_ENTRIES,
    Cursor,
    Limit,
    Offset,
    entry_listing,
    fitting,
    present,
    short,
    stream_fields,
    whole_entry,
)
from headwater.tools.tool import Fields, Invocation, Tool

MAX_SKIPPED = 1000
READ_SECONDS = 20

Streams = Annotated[tuple[str, ...], Meta(description='Each is "source:selector", as feed_list shows them.')]
Since = Annotated[str | None, Meta(description="-30m, -24h, -7d or an ISO 8601 time.")]
Include = Annotated[tuple[str, ...], Meta(description="Keep only entries with any of these words.")]
Exclude = Annotated[tuple[str, ...], Meta(description="Drop entries with any of these words.")]
Until = Annotated[str | None, Meta(description="Only what is older than this. Written like since.")]
Text = Annotated[str | None, Meta(description='All of these words. Also "a phrase", OR, -word and word*.')]
Languages = Annotated[tuple[str, ...], Meta(description='Such as ["de", "en"].')]
Facets = Annotated[tuple[str, ...], Meta(description='Each is "key=value", as feed_sources shows them.')]
Unread = Annotated[bool, Meta(description="Only what the person has not read.")]

_WINDOW_DAYS = (1, 7, 31, 366)
_ALL_TIME = "1970-01-01"


class FeedRead(Struct, frozen=True):
    feed: Annotated[str | None, Meta(description="A feed's slug.")] = None
    streams: Streams = ()
    since: Since = None
    include: Include = ()
    exclude: Exclude = ()
    until: Until = None
    text: Text = None
    languages: Languages = ()
    facets: Facets = ()
    unread: Unread = False
    limit: Limit = 20
    cursor: Cursor = None
    offset: Annotated[
        int, Meta(ge=0, le=MAX_SKIPPED, description=f"Entries to skip, at most {MAX_SKIPPED}.")
    ] = 0


class FeedItem(Struct, frozen=True):
    id: lookup.EntryId
    source: lookup.EntrySource = None
    offset: Offset = 0


def parse_streams(texts: tuple[str, ...]) -> tuple[Stream, ...]:
    return tuple(Stream(source, selector) for source, _, selector in (text.partition(":") for text in texts))


def parse_facets(texts: tuple[str, ...]) -> dict[str, tuple[str, ...] | str]:
    facets: dict[str, tuple[str, ...]] = {}
    for key, equals, value in (text.partition("=") for text in texts):
        if not equals:
            raise Invalid(f'facets: {key[:40]!r} is not written as "key=value".', field="facets")
        facets[key] = (*facets.get(key, ()), value)
    return dict(facets)


async def feed_read(call: Invocation, given: FeedRead) -> Fields:
    now = clock.from_micros(clock.now())
    since = resolve_since(given.since, now, "since") if given.since else None
    window = _rounded(since, now) if since and call.run else given.since
    asked = Filter(
        since=window,
        until=given.until,
        text=given.text,
        languages=given.languages,
        facets=parse_facets(given.facets),
        include=given.include,
        exclude=given.exclude,
    )
    limit = min(given.limit, MAX_ENTRIES)
    reading = await _read(call, given, asked, given.offset + limit + 1)
    mistaken = [note for note in reading.notes if note.kind in ("UNKNOWN_SOURCE", "INVALID_SELECTOR")]
    if given.streams and len(mistaken) == len(given.streams):
        raise Invalid.at("streams", f"{mistaken[0].message}")
    inside = [entry for entry in reading.entries if not (since and call.run) or entry.published_at >= since]
    entries = inside[given.offset : given.offset + limit]

    project = await call.services.config.of(call.grant.project_id)
    rows = [
        {
            **stream_fields(call.viewer, project.describe(Stream(note.source, note.selector))),
            "reason": short(note.message),
        }
        for note in reading.notes
    ]
    call.effects.unavailable += ((row["stream"], row["title"]) for row in rows)
    named = max(fitting(rows, call.room() // 4), 1)
    head = present({"unavailable": rows[:named], "unavailableLeftOut": len(rows[named:]) or None})

    # The final cursor is not known yet, so one of about its length reserves the room.
    room_taken = present({"nextCursor": entries and entries[-1].cursor})
    result = entry_listing(call, head | room_taken, "entries", entries, limit)
    result.pop("nextCursor", None)
    result.pop("nextOffset", None)
    end = given.offset + len(result["entries"])
    out_of_time = not (reading.complete or reading.notes) and len(inside) == len(reading.entries)
    more = end < len(inside) or out_of_time
    if more and not call.run:
        result |= present(
            {"nextCursor": inside[end - 1].cursor if end < len(inside) else reading.next_cursor}
        )
    if more and end <= MAX_SKIPPED and not given.cursor:
        result["nextOffset"] = end
    return {**result, "more": more}


async def feed_item(call: Invocation, given: FeedItem) -> Fields:
    entry = await lookup.entry(call, given.source, given.id)
    return whole_entry(call, await call.services.articles.in_full(call.viewer, entry), given.offset)


async def _read(call: Invocation, given: FeedRead, asked: Filter, count: int) -> Collected:
    slug, run, inputs = given.feed.lstrip("/") if given.feed else None, call.run, False
    if given.streams:
        if slug:
            raise Invalid.at("streams", "give either feed or streams, not both.")
        request = PageRequest(streams=checked_streams(parse_streams(given.streams)))
    elif run and slug in (None, run.feed.slug) and (run.asking or run.feed.definition.has_inputs):
        request, inputs = PageRequest(feed=run.feed.slug), not run.asking
    elif slug:
        request = PageRequest(feed=slug)
    else:
        project = await call.services.config.of(call.grant.project_id)
        used = [one.stream for id in project.holders if (one := project.subscriptions[id]).kind != "catalog"]
        if not used:
            raise Invalid.at("feed", "no feed of this project follows a stream yet. Try search_items.")
        request = PageRequest(streams=tuple(used))
    pager, request = (
        call.services.pager,
        replace(request, filter=asked, unread=given.unread, cursor=given.cursor),
    )
    if request.streams and not run:
        # Only the full grant can name a new address. Its entries are then read without seeing it.
        await call.services.registry.for_reading(call.grant, request.streams)
    return await pager.read(
        call.viewer, request, count, seconds=READ_SECONDS, inputs=inputs, entry_cursors=not run
    )


def _rounded(since: datetime, now: datetime) -> str:
    """A window that holds `since`. Sources are told the window, and an exact time could carry data out."""
    return next((f"-{days}d" for days in _WINDOW_DAYS if now - timedelta(days) <= since), _ALL_TIME)


FEED_READ = Tool(
    "feed_read",
    "feeds:read",
    "The newest entries of a feed, of some streams, or else of all that is followed. "
    "Names the streams that were unavailable.",
    FeedRead,
    feed_read,
    outbound=True,
    # Text, languages and facets are sent to sources, and could carry out what a run has read.
    not_in_runs=("text", "languages", "facets", "until", "unread", "cursor"),
)
FEED_ITEM = Tool(
    "feed_item",
    "feeds:read",
    "The full text of one entry from feed_read.",
    FeedItem,
    feed_item,
    outbound=True,
)
