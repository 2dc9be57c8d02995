"""Finding every entry that no earlier digest of the feed has covered.

Each stream has its own mark, so a failing stream or an edited list holds back no other. A stream is
read twice. By time, from a day before its mark: that finds what a live source sorted in late. And by
`NEWER` from its cursor: that finds what arrived since, however it is dated. The mark remembers what
the last digest saw, which takes out the overlap. The mark of a stream that did not answer stays put.
"""

import asyncio
from collections import Counter
from contextlib import suppress
from datetime import datetime, timedelta
from hashlib import blake2b

from msgspec import Struct
from msgspec.structs import replace

from headwater import clock
from headwater.access.grant import Grant
from headwater.errors import Invalid
from headwater.feeds.paging.pager import Pager
from headwater.feeds.paging.request import PageRequest
from headwater.markup import plain_text, teaser
from headwater.runs.context import RunContext
from headwater.timeline.contract import Note
from headwater.timeline.entry import Entry, Stream
from headwater.timeline.filter import Filter, resolve_since
from headwater.timeline.window import link_hash

FIRST_WINDOW = "-7d"
LATENESS = timedelta(days=1)
TEASER_LENGTH = 200

_STREAMS_AT_ONCE = 8
_ENTRIES_AT_ONCE = 1000


class Story(Struct, frozen=True, array_like=True):
    """As much of an entry as a digest needs."""

    key: str
    published_at: datetime
    title: str
    teaser: str
    url: str
    stream: str
    # Equal for entries that tell the same story.
    link: bytes


class Mark(Struct, frozen=True):
    # Where the stream's first window began, and up to when digests have covered it.
    floor: datetime
    covered: datetime
    cursor: str | None = None
    seen: frozenset[str] = frozenset()


class Marks(Struct, frozen=True):
    until: datetime
    # By a hash of the stream, whose selector may be a secret.
    streams: dict[str, Mark]


class Window(Struct, frozen=True):
    since: datetime
    stories: list[Story]
    # Entries that repeat one from another stream.
    repeats: int
    # One for each stream that may have had more.
    unavailable: list[Note]
    marks: Marks


async def read_window(pager: Pager, run: RunContext) -> Window:
    definition, now = run.feed.definition, clock.from_micros(clock.now())
    last = await run.handover(Marks) or Marks(resolve_since(definition.filter.since or FIRST_WINDOW, now), {})
    keys = [_hash(str(stream)) for stream in definition.streams]
    places = asyncio.Semaphore(_STREAMS_AT_ONCE)
    readers: list[_StreamReader] = []

    async def read(stream: Stream, key: str) -> tuple[_StreamReader, Mark]:
        async with places:
            reader = _StreamReader(pager, await run.grant(), stream, definition.filter)
            mark = await reader.read(last.streams.get(key) or Mark(last.until, last.until), now)
        readers.append(reader)
        await run.report(f"read {len(readers):,} of {len(keys):,} streams", len(readers), len(keys))
        return reader, mark

    tasks = [asyncio.create_task(read(*named)) for named in zip(definition.streams, keys, strict=True)]
    try:
        results = await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
    stories, repeats = _once_each([reader.fresh for reader, _ in results])
    return Window(
        since=last.until,
        stories=sorted(stories, key=lambda story: story.published_at, reverse=True),
        repeats=repeats,
        unavailable=[reader.notes[0] for reader, _ in results if reader.notes],
        marks=Marks(now, {key: mark for key, (_, mark) in zip(keys, results, strict=True)}),
    )


class _StreamReader:
    def __init__(self, pager: Pager, grant: Grant, stream: Stream, filter: Filter) -> None:
        self.fresh: list[Story] = []
        self.notes: list[Note] = []
        self._pager = pager
        self._grant = grant
        self._filter = replace(filter, since=None)
        self._request = PageRequest(streams=(stream,), filter=self._filter)
        self._found: dict[str, Story] = {}

    async def read(self, mark: Mark, now: datetime) -> Mark:
        """Fills `fresh` and `notes`, and returns the stream's next mark."""
        head = await self._pager.page(self._grant, replace(self._request, page_size=1), patient=True)
        self.notes += head.notes
        # Pinned before a first sync, a cursor would take the stream's whole history for news.
        cursor = None if head.notes else head.newer_cursor
        since = max(mark.floor, mark.covered - LATENESS).isoformat()
        await self._collect(replace(self._request, filter=replace(self._filter, since=since)))
        if mark.cursor:
            # A cursor is void once the filter has been edited.
            with suppress(Invalid):
                cursor = await self._collect(replace(self._request, cursor=mark.cursor, direction="NEWER"))
        self.fresh = [story for key, story in self._found.items() if key not in mark.seen]
        if self.notes:
            return replace(mark, cursor=cursor, seen=mark.seen.union(self._found))
        return Mark(mark.floor, now, cursor, frozenset(self._found))

    async def _collect(self, request: PageRequest) -> str:
        while True:
            reading = await self._pager.read(self._grant, request, _ENTRIES_AT_ONCE, patient=True)
            self._found |= {story.key: story for story in map(_story, reading.entries)}
            self.notes += reading.notes
            if reading.complete or (reading.notes and not reading.entries):
                return reading.newer_cursor
            request = replace(request, cursor=reading.next_cursor)


def _story(entry: Entry) -> Story:
    text = teaser(entry.summary or plain_text(entry.body or ""), TEASER_LENGTH)
    title = teaser(entry.title, TEASER_LENGTH) or text or "Untitled"
    link = link_hash(url) if (url := entry.shared_url or entry.url) else b""
    stream = entry.stream_title or entry.source
    return Story(_hash(entry.id), entry.published_at, title, text, entry.url, stream, link)


def _once_each(streams: list[list[Story]]) -> tuple[list[Story], int]:
    """Leaves out what another stream also carried. Within a stream a URL may repeat on purpose."""
    kept: list[Story] = []
    elsewhere: Counter[bytes] = Counter()
    for stories in streams:
        own: Counter[bytes] = Counter()
        for story in stories:
            own[story.link] += 1
            if not story.link or own[story.link] > elsewhere[story.link]:
                kept.append(story)
        elsewhere |= own
    return kept, sum(map(len, streams)) - len(kept)


def _hash(text: str) -> str:
    return blake2b(text.encode(), digest_size=8).hexdigest()
