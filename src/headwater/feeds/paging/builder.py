"""Building one page: getting the merge what it asks for, within a deadline."""

import asyncio
from collections.abc import Callable, Hashable, Mapping

import msgspec

from headwater import clock
from headwater.catalog.service import Catalog
from headwater.feeds.paging.plan import STORED_LANE, LiveLane, Plan
from headwater.sources.live.chunk_cache import Answer, ChunkCache, Flight, StreamQuestion
from headwater.timeline.contract import SETTLED, Fetch, Note, Pushdown, SourceError
from headwater.timeline.entry import Entry
from headwater.timeline.filter import Criteria, split_terms
from headwater.timeline.merge import Merge
from headwater.timeline.position import Pin, Scroll

# How often one lane is refilled for one page.
MAX_ROUNDS = 10
# This margin lets a request that began a moment after the page use all of its time.
_GRACE = clock.SECOND // 4
_PAGES_AHEAD = 2


class PageBuilder:
    def __init__(
        self,
        plan: Plan,
        scroll: Scroll,
        floors: Mapping[int, int],
        size: int,
        now: int,
        chunks: ChunkCache,
        on_delivery: Callable[[], None] | None = None,
    ) -> None:
        """`floors` has, for some live lanes, the time below which none of their entries is wanted."""
        lanes = [*plan.live, STORED_LANE]
        self.merge = Merge(scroll, lanes, size, self._admit, now, on_delivery, floors)
        self.notes: list[Note] = []
        self.retry_after: list[float] = []
        self._plan, self._floors, self._chunks = plan, floors, chunks
        self._size, self._now, self._until = size, now, now
        self._rounds = dict.fromkeys(lanes, 0)
        self._flights: dict[int, Flight] = {}
        self._identities: dict[str, Hashable] = {}
        self._left_to_check: dict[int, list[list[Criteria]]] = {}

    def is_new(self, key: int) -> bool:
        """Whether this page is the first to read the lane, since its scroll or its poll began."""
        return self.merge.lanes[key].position.since == self._now

    async def ask_new(self) -> None:
        """Asks the live streams that are read for the first time, without waiting."""
        for key in self._plan.live:
            if self.is_new(key):
                await self._ask(key)

    async def fill(self, catalog: Catalog, patience: int) -> None:
        """Each request gets `patience` before its stream counts as silent, and the page about as much."""
        self._until = self._now + patience
        while wanted := await self._advance(catalog):
            flights = [await self._ask(key) for key in wanted]
            until = min(max(flight.started for flight in flights), self._now + _GRACE) + patience
            if (wait := until - clock.now()) > 0:
                await asyncio.wait([flight.task for flight in flights], timeout=wait / clock.SECOND)
            # A timer may fire a moment early.
            overdue = max(clock.now(), until) - patience
            waiting = {
                key: flight for key, flight in zip(wanted, flights, strict=True) if not flight.task.done()
            }
            for key, flight in waiting.items():
                if flight.started <= overdue:
                    del self._flights[key]
                    message = f"No answer within {patience / clock.SECOND:g} s. Its entries will follow."
                    self._fail(key, SourceError(message, "TIMEOUT"))
            if any(key in self._flights for key in waiting):
                # The page is out of time, but the stream is not: better a short page than a late entry.
                await self._advance(catalog)
                break
        self.merge.finish()
        for key, lane in self.merge.lanes.items():
            if lane.stuck:
                message = "The source's cursor stopped moving, so the rest of this stream cannot be read."
                self.notes.append(self._plan.note(self._plan.live[key].subscription, "STUCK", message))

    async def read_ahead(self) -> None:
        """Starts the requests that the next pages need. It moves the scroll, so write the cursor first."""
        size = self._size * _PAGES_AHEAD
        ahead = PageBuilder(self._plan, self.merge.scroll, self._floors, size, -1, self._chunks)
        for key in (STORED_LANE, *self.merge.silent, *self.merge.settled):
            ahead.merge.silence(key)
        for key in await ahead._advance(None):
            await ahead._ask(key)

    async def _advance(self, catalog: Catalog | None) -> list[int]:
        """Merges all that needs no waiting, and returns the live lanes that do."""
        while wanted := self.merge.advance():
            if self._rounds[wanted[0]] >= MAX_ROUNDS:
                break
            wanted = [key for key in wanted if self._rounds[key] < MAX_ROUNDS]
            missing = [key for key in wanted if not await self._refill(key, catalog)]
            if len(missing) == len(wanted):
                return missing
        return []

    async def _refill(self, key: int, catalog: Catalog | None) -> bool:
        lane, answer = self.merge.lanes[key], None
        if catalog and key == STORED_LANE:
            await self._read_stored(catalog)
            return True
        if key not in self._flights:
            answer = self._chunks.kept(await self._question(key), lane.cursor, lane.position.since)
        elif self._flights[key].task.done():
            outcome = self._flights.pop(key).task.result()
            if isinstance(outcome, SourceError):
                self._fail(key, outcome)
                return True
            answer = outcome
        if answer:
            self._take(key, answer)
        return answer is not None

    async def _read_stored(self, catalog: Catalog) -> None:
        lane, scroll = self.merge.lanes[STORED_LANE], self.merge.scroll
        # One extra entry gives the next page's bound, which only a merge with live lanes needs.
        fetch = Fetch(cursor=lane.cursor, direction=lane.direction, limit=self._size + bool(self._plan.live))
        read = await catalog.chunk(self._plan.reader, self._plan.selection, fetch, scroll.start, self._until)
        scroll.ceiling = read.ceiling
        self._rounds[STORED_LANE] += 1
        if read.undecided:
            lane.position.pin = lane.position.pin or Pin(cursor=str(read.ceiling), forward=True)
            lane.position.cursor = lane.position.cursor or str(read.ceiling)
            message = "Entries are still being indexed, so some cannot be filtered yet. They will follow."
            self.notes.append(Note("DELAYED", "catalog", "", message, "Stored entries"))
            self.merge.silence(STORED_LANE)
            self.retry_after.append(1)
        else:
            self.merge.answer(STORED_LANE, read.chunk, forward=False)

    def _take(self, key: int, answer: Answer) -> None:
        self._rounds[key] += 1
        self._left_to_check[key] = _left_to_check(self._plan.live[key], answer.sent)
        self.merge.answer(key, answer.chunk, answer.forward)

    async def _ask(self, key: int) -> Flight:
        if key not in self._flights:
            lane, live, question = self.merge.lanes[key], self._plan.live[key], await self._question(key)
            self._flights[key] = self._chunks.fetch(
                live.source, live.sent, question, lane.cursor, lane.position.since, new=self.is_new(key)
            )
        return self._flights[key]

    async def _question(self, key: int) -> StreamQuestion:
        live, since = self._plan.live[key], self.merge.scroll.since
        if live.source.id not in self._identities:
            self._identities[live.source.id] = await live.source.identity()
        return StreamQuestion(
            self._identities[live.source.id],
            live.subscription.selector,
            self.merge.lanes[key].direction,
            msgspec.json.encode(live.sent),
            None if since is None else clock.from_micros(since),
            live.source.pseudonym(self._plan.reader.grant),
        )

    def _admit(self, key: int, entry: Entry) -> int | None:
        """The selection has already decided on items. A live entry is put to the same tests here."""
        if key == STORED_LANE:
            return key
        reader, start = self._plan.reader, self.merge.scroll.start
        if not reader.allows(entry) or (self._plan.selection.muted == "hide" and reader.mutes(entry)):
            return None
        if key in self._floors and clock.to_micros(entry.published_at) < self._floors[key]:
            return None
        passes = any(all(one.passes(entry, start) for one in path) for path in self._left_to_check[key])
        return key if passes else None

    def _fail(self, key: int, error: SourceError) -> None:
        self.notes.append(self._plan.note(self._plan.live[key].subscription, error.kind, error.message))
        self.merge.silence(key, settled=error.kind in SETTLED)
        if error.kind not in SETTLED:
            self.retry_after.append(error.retry_after or 1)


def _left_to_check(lane: LiveLane, sent: Pushdown) -> list[list[Criteria]]:
    """For each path, what its filters ask that the source was not told."""

    def told(text: str | None, languages: tuple[str, ...]) -> Pushdown:
        return Pushdown(
            text=text if text and text in (sent.text or "") else None,
            languages=languages if languages == sent.languages else (),
        )

    return [[one.criteria(told(one.text, split_terms(one.languages))) for one in path] for path in lane.paths]
