"""PageBuilder one page: getting the merge what it asks for, within a deadline."""

import asyncio
from collections.abc import Callable, Hashable
from datetime import datetime
from functools import cached_property

import msgspec

from headwater import clock
from headwater.access.grant import Grant
from headwater.catalog.service import Catalog
from headwater.feeds.paging.plan import SYNCED_LANE, Plan
from headwater.sources.live.chunk_cache import Answer, Chunks, Flight, Question
from headwater.timeline.contract import SETTLED, Fetch, Note, Pushdown, SourceError
from headwater.timeline.entry import Entry
from headwater.timeline.filter import NO_FILTER, Filter, left_out_for
from headwater.timeline.merge import Merge
from headwater.timeline.position import Scroll

# How often one lane is refilled for one page.
MAX_ROUNDS = 10
MAX_STORED_CHUNK = 1000
# Lets requests that began a moment after the page use all of their time.
_GRACE = clock.SECOND // 4
_PAGES_AHEAD = 2


class PageBuilder:
    def __init__(
        self,
        grant: Grant,
        plan: Plan,
        filters: tuple[Filter, ...],
        scroll: Scroll,
        size: int,
        now: int,
        chunks: Chunks,
        on_delivery: Callable[[], None] | None = None,
    ) -> None:
        """An entry passes all `filters`. Only the first is pushed down, and has a `since` and facets."""
        self.merge = Merge(scroll, plan.lanes, size, self._admit, now, on_delivery)
        self.notes: list[Note] = []
        self.retry_after: list[float] = []
        self._grant, self._plan, self._filters, self._chunks = grant, plan, filters, chunks
        self._size, self._now = size, now
        self._since: datetime | None = clock.from_micros(scroll.since) if scroll.since is not None else None
        self._rounds = dict.fromkeys(plan.lanes, 0)
        self._flights: dict[int, Flight] = {}
        self._identities: dict[str, Hashable] = {}
        self._passes: dict[int, list[Callable[[Entry], bool]]] = {}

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
        if self._filters[0].facets:
            for key in self._plan.stored:
                self._leave_out(key)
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
                self.notes.append(self._plan.note(key, "STUCK", message))

    async def read_ahead(self) -> None:
        """Starts the requests that the next pages need. It moves the scroll, so write the cursor first."""
        size = self._size * _PAGES_AHEAD
        ahead = PageBuilder(self._grant, self._plan, self._filters, self.merge.scroll, size, -1, self._chunks)
        for key in (*self._plan.stored, *self.merge.silent, *self.merge.settled):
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
        lane = self.merge.lanes[key]
        if catalog and key in self._plan.stored:
            # One more than a page finds the next page's bound; a strict filter needs ever more.
            limit = min((self._size + 1) * 3 ** self._rounds[key], MAX_STORED_CHUNK)
            sent = Pushdown(since=self._since)
            request = Fetch(cursor=lane.cursor, direction=lane.direction, limit=limit, pushdown=sent)
            chunk = await catalog.chunk(
                self._grant.project_id, self._plan.stored[key], request, self._filters[0]
            )
            answer: Answer | SourceError | None = Answer(chunk, sent, forward=False, at=self._now)
        elif key in self._flights:
            answer = self._flights.pop(key).task.result() if self._flights[key].task.done() else None
        else:
            answer = self._chunks.kept(await self._question(key), lane.cursor, lane.position.since)
        if isinstance(answer, SourceError):
            self._fail(key, answer)
        elif answer:
            self._rounds[key] += 1
            first, *others = self._filters
            self._passes[key] = [first.post_filter(answer.sent, self._since)] if first != NO_FILTER else []
            self._passes[key] += (other.post_filter(Pushdown(), None) for other in others)
            self.merge.answer(key, answer.chunk, answer.forward)
        return answer is not None

    async def _ask(self, key: int) -> Flight:
        if key not in self._flights:
            lane, question = self.merge.lanes[key], await self._question(key)
            self._flights[key] = self._chunks.fetch(
                self._plan.live[key],
                self._filters[0],
                question,
                lane.cursor,
                lane.position.since,
                new=self.is_new(key),
            )
        return self._flights[key]

    async def _question(self, key: int) -> Question:
        source = self._plan.live[key]
        if source.id not in self._identities:
            self._identities[source.id] = await source.identity()
        return Question(
            self._identities[source.id],
            self._plan.streams[key].stream.selector,
            self.merge.lanes[key].direction,
            self._filter_key,
            self._since,
            source.reader(self._grant),
        )

    @cached_property
    def _filter_key(self) -> bytes:
        return msgspec.json.encode(self._filters[0])

    def _admit(self, key: int, entry: Entry) -> int | None:
        number = self._plan.synced_numbers[entry.selector] if key == SYNCED_LANE else key
        if policies := self._plan.policies:
            # An item is also under the policy of the source it first came from.
            for source in (self._plan.streams[number].stream.source, entry.source):
                if source in policies and not policies[source].allows(entry):
                    return None
        for passes in self._passes[key]:
            if not passes(entry):
                return None
        return number

    def _fail(self, key: int, error: SourceError) -> None:
        self.notes.append(self._plan.note(key, error.kind, error.message))
        self.merge.silence(key, settled=error.kind in SETTLED)
        if error.kind not in SETTLED:
            self.retry_after.append(error.retry_after or 1)

    def _leave_out(self, key: int) -> None:
        message = left_out_for(self._filters[0].facets or ())
        for number in self._plan.synced_numbers.values() if key == SYNCED_LANE else [key]:
            self.notes.append(self._plan.note(number, "MISSING_FACET", message))
        self.merge.silence(key, settled=True)
