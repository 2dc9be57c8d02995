"""Finding the entries that are new to a feed.

Each stream has a mark, which moves only once all that the stream gave is judged. Whatever a limit, an
outage or a crash leaves over is therefore found again, and the verdicts say what to skip.

A live stream is read down to its mark's floor, which stays a day behind for backdated arrivals. A stored
stream has a cursor of its own, made without the filter, so editing the feed never invalidates it.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from headwater import clock
from headwater.access.grant import Grant
from headwater.config.feed import MAX_PAGE_SIZE, Feed
from headwater.errors import Invalid
from headwater.feeds.paging.pager import Pager
from headwater.feeds.paging.request import Page, PageRequest
from headwater.feeds.service import Feeds
from headwater.protocols.base import LiveProtocol
from headwater.runs.sift.ledger import Ledger, Mark, Marks
from headwater.runs.sift.questions import digest
from headwater.runs.sift.stories import text_of
from headwater.timeline.contract import Note, Pushdown
from headwater.timeline.entry import Entry, Stream
from headwater.timeline.filter import Filter, resolve_since
from headwater.timeline.window import link_hash

FIRST_LOOK = "-7d"
BACKDATING = clock.DAY
# Where reading stops, so that a firehose cannot keep a run from judging.
MAX_WAITING = 10_000
MAX_READ_SECONDS = 180

_LONG_AGO = -1000 * 365 * clock.DAY


@dataclass(frozen=True, slots=True)
class Waiting:
    entry: Entry
    text: tuple[str, str]
    # Hashes of its identity, its stream and its URL.
    key: str
    stream: str
    story: str


def look_back(filter: Filter, now: int) -> int:
    return clock.to_micros(resolve_since(filter.since or FIRST_LOOK, clock.from_micros(now)))


class Intake:
    def __init__(
        self, feeds: Feeds, pager: Pager, ledger: Ledger, grant: Grant, feed: Feed, basis: str
    ) -> None:
        self.waiting: list[Waiting] = []
        # By the hash of their stream.
        self.notes: dict[str, Note] = {}
        # Reading stopped at a limit.
        self.cut_short = False
        self._feeds, self._pager, self._ledger, self._grant = feeds, pager, ledger, grant
        self._definition, self._basis = feed.definition, basis
        self._terms = digest(basis, feed.definition.filter)
        self._start = clock.now()
        self._streams: dict[str, Stream] = {}
        # From a stream as entries and notes name it, to its hash.
        self._hashes: dict[tuple[str, str], str] = {}
        self._marks: dict[str, Mark] = {}
        self._cursors: dict[str, str] = {}
        self._unfinished: set[str] = set()
        self._seen: set[str] = set()
        self._room = MAX_WAITING
        # For each story: the streams that carry it, by the keys of their entries.
        self._carried: dict[str, dict[str, str]] = defaultdict(dict)
        self._hidden: set[tuple[str, str]] = set()

    async def gather(self, limit: int) -> None:
        self._room = max(limit, MAX_WAITING)
        setting = await self._feeds.setting(self._grant.project_id)
        stored = tuple(
            stream
            for stream in self._definition.streams
            if (source := setting.sources.get(stream.source))
            and not isinstance(source.protocol, LiveProtocol)
        )
        # This waits for all first syncs at once. It can also give an address its alias, so marks come after.
        request = PageRequest(streams=stored, page_size=1)
        notes = (await self._pager.page(self._grant, request, patient=True)).notes if stored else []
        await self._load()
        self._note(notes)
        followed = set(stored)
        for key, stream in self._streams.items():
            if stream in followed:
                await self._follow(key)
        await self._ledger.set_marks(Marks(self._terms, self._marks))
        by_floor: dict[int, list[str]] = defaultdict(list)
        for key, mark in self._marks.items():
            if not mark.caught_up:
                by_floor[mark.floor].append(key)
        for floor, keys in sorted(by_floor.items(), reverse=True):
            filter = replace(self._definition.filter, since=clock.from_micros(floor).isoformat())
            await self._scroll(
                PageRequest(streams=tuple(self._streams[key] for key in keys), filter=filter), keys
            )

    async def advance(self, left_over: Sequence[Waiting]) -> None:
        """Moves the mark of each stream that answered in full and has nothing left over."""
        held = self._unfinished | self.notes.keys() | {waiting.stream for waiting in left_over}
        for key in self._marks.keys() - held:
            cursor = self._cursors.get(key)
            floor = max(self._start - BACKDATING, self._marks[key].floor)
            self._marks[key] = Mark(floor, cursor, caught_up=cursor is not None)
        await self._ledger.set_marks(Marks(self._terms, self._marks))

    async def _load(self) -> None:
        """Gives every stream a mark."""
        setting = await self._feeds.setting(self._grant.project_id)
        known = await self._ledger.marks()
        first = look_back(self._definition.filter, self._start)
        for stream in self._definition.streams:
            named = setting.name(self._grant, stream)
            key = self._hashes[stream.source, named.shown] = digest(named.stream)
            mark = known.streams.get(key, Mark(first))
            if known.terms != self._terms:
                # Under another sentence, model or filter, the whole look back is new again.
                mark = Mark(max(min(mark.floor, first), self._earliest()), mark.cursor)
            self._streams[key], self._marks[key] = stream, mark

    async def _follow(self, key: str) -> None:
        """Reads a stored stream's arrivals, or gives it its first cursor."""
        request, mark = PageRequest(streams=(self._streams[key],), page_size=1), self._marks[key]
        filter = self._definition.filter
        if mark.cursor and not filter.facets:
            passes = filter.post_filter(Pushdown(), clock.from_micros(self._earliest()))
            try:
                newer = replace(request, cursor=mark.cursor, direction="NEWER")
                self._cursors[key] = await self._scroll(newer, [key], passes) or mark.cursor
                return
            except Invalid:
                # The key was replaced. The floor still holds.
                pass
        cursor = None
        # A stream that has yet to sync gets none, or its whole archive would count as arrivals.
        if key not in self.notes and not filter.facets:
            cursor = self._cursors[key] = (await self._page(request)).newer_cursor
        self._marks[key] = Mark(mark.floor, cursor)

    async def _scroll(
        self, request: PageRequest, keys: Sequence[str], passes: Callable[[Entry], bool] | None = None
    ) -> str | None:
        """Reads to the end, and returns the cursor for what comes later. Returns None if it could not."""
        request = replace(request, page_size=MAX_PAGE_SIZE)
        until = clock.now() + MAX_READ_SECONDS * clock.SECOND
        while len(self.waiting) < self._room and clock.now() < until:
            page = await self._page(request)
            await self._admit(
                await asyncio.to_thread(list, filter(passes, page.items)) if passes else page.items
            )
            if not page.has_more or page.retry_after:
                return page.newer_cursor
            request = replace(request, cursor=page.next_cursor)
        self.cut_short = True
        self._unfinished.update(keys)
        return None

    async def _page(self, request: PageRequest) -> Page:
        page = await self._pager.page(self._grant, request, patient=True)
        self._note(page.notes)
        return page

    def _note(self, notes: Sequence[Note]) -> None:
        for note in notes:
            self.notes[self._hashes.get((note.source, note.selector), note.source)] = note

    async def _admit(self, entries: Sequence[Entry]) -> None:
        # An item keeps its number, and a live entry its id, when the headline is edited.
        keyed = {digest(None if entry.origin else entry.source, entry.id): entry for entry in entries}
        fresh = [key for key in keyed if key not in self._seen]
        if not fresh:
            return
        self._seen.update(fresh)
        judged = await self._ledger.judged(fresh)
        stories = {
            key: link_hash(keyed[key].shared_url or keyed[key].url).hex()
            for key in fresh
            if judged.get(key) != self._basis
        }
        for row in await self._ledger.with_stories(list(stories.values())) if stories else ():
            self._carried[row.story][row.key] = row.stream
        admitted = []
        for key, story in stories.items():
            stream = self._hashes.get((keyed[key].source, keyed[key].selector), "")
            if key in judged or not self._is_duplicate(story, stream):
                self._carried[story][key] = stream
                admitted.append((keyed[key], key, stream, story))
        self.waiting += await asyncio.to_thread(lambda: [_waiting(*one) for one in admitted])

    def _is_duplicate(self, story: str, stream: str) -> bool:
        """One story, once, across runs too. A stream that repeats a URL does so on purpose."""
        carriers = list(self._carried[story].values())
        if not story or len(carriers) != 1 or stream in carriers or (story, stream) in self._hidden:
            return False
        self._hidden.add((story, stream))
        return True

    def _earliest(self) -> int:
        """A `since` that is a date holds for good. One such as -7d only says how far the first run looks."""
        filter = self._definition.filter
        moment = look_back(filter, self._start)
        return moment if moment == look_back(filter, self._start + clock.DAY) else _LONG_AGO


def _waiting(entry: Entry, key: str, stream: str, story: str) -> Waiting:
    # An item's body stays in the catalog.
    return Waiting(replace(entry, body=None) if entry.origin else entry, text_of(entry), key, stream, story)
