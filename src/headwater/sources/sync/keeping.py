"""Polling a live subscription that keeps a copy: its newest entries, and then down to what it has.

The state holds the time of the newest entry so far, and the *gaps* that a poll had no requests left for.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from headwater import clock
from headwater.protocols.synced import Snapshot
from headwater.sources.source import Source
from headwater.sources.sync import pacing
from headwater.timeline.contract import Chunk, Fetch, SourceError
from headwater.timeline.entry import Entry

PAGES_PER_POLL = 5
MAX_GAPS = 12
_PAGE_SIZE = 200
_ABOUT_THE_SOURCE = ("FAILED", "TIMEOUT", "COOLDOWN")
_TOO_FAST = "It publishes faster than a copy can be kept, so some older entries were left out."


class _Gap(NamedTuple):
    cursor: str
    down_to: int


async def poll_live(source: Source, selector: str, state: Mapping[str, Any]) -> Snapshot:
    """The first poll takes one page, as a feed's first poll takes what the feed lists."""
    entries: list[Entry] = []
    gaps = [_Gap(*gap) for gap in state.get("gaps", ())]

    async def read(cursor: str | None, down_to: int | None) -> list[_Gap]:
        """Reads one page, and returns what is left of the way down."""
        limit = min((await source.capabilities()).max_page_size, _PAGE_SIZE)
        chunk = await source.fetch(Fetch(selector=selector, cursor=cursor, limit=limit))
        entries.extend(chunk.entries)
        return [] if down_to is None else _rest(chunk, cursor, down_to)

    try:
        gaps = await read(None, state.get("newest")) + gaps
    except SourceError as error:
        # A wait holds every stream of the source, so the failure of this one alone must not ask for it.
        wait = error.retry_after if error.kind in _ABOUT_THE_SOURCE else None
        raise SourceError(error.message, error.kind, retry_after=wait) from None
    now, times = clock.now(), [clock.to_micros(entry.published_at) for entry in entries]
    for _ in range(PAGES_PER_POLL - 1):
        try:
            gaps = await read(*gaps[0]) + gaps[1:] if gaps else []
        except SourceError as error:
            # A cursor that is refused never works again. After any other failure the next poll goes on.
            gaps = gaps[1:] if error.kind in ("REFUSED", "STUCK") else gaps
            break
    interval = pacing.SHORTEST_INTERVAL if gaps else pacing.interval_for(times, now)
    newest = max(time for time in (0, *times, min(state.get("newest", 0), now)) if time <= now)
    return Snapshot(
        entries=entries,
        state={"newest": newest, "gaps": gaps[:MAX_GAPS]},
        next_in=interval // clock.SECOND,
        warning=_TOO_FAST if len(gaps) > MAX_GAPS else None,
    )


def _rest(chunk: Chunk, cursor: str | None, down_to: int) -> list[_Gap]:
    # Entries can share their time, so the way down ends only below it.
    is_reached = bool(chunk.entries) and clock.to_micros(chunk.entries[-1].published_at) < down_to
    if is_reached or not (chunk.has_more and chunk.next_cursor) or chunk.next_cursor == cursor:
        return []
    return [_Gap(chunk.next_cursor, down_to)]
