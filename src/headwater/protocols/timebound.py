"""Exact paging over an API that can only be bounded by whole seconds, and leaves ties unordered.

The cursor is an entry's (time, id). Ask from the second that holds it, sort the reply by that pair, and
discard everything up to the cursor. If the reply was cut at its limit, the cut may run through a tie, so
hold back the rows of its last time. If that leaves nothing, ask for more.
"""

from abc import abstractmethod
from typing import ClassVar

from msgspec import Struct, structs

from headwater import clock
from headwater.protocols.foreign import Json, valid_time
from headwater.protocols.service import Service, foreign_cursor
from headwater.timeline.contract import Chunk, Fetch
from headwater.timeline.entry import Entry

# This many more rows than the limit are fetched, to make up for those that are discarded or held back.
_SLACK = 10

# Time, then the id's length and text, which orders numbers as numbers.
Place = tuple[int, int, str]


class Span(Struct, frozen=True):
    """Unix seconds, whole and inclusive: every row within them must be listed, and others may be."""

    first: int | None
    last: int | None


class Listing(Struct, frozen=True):
    rows: list[Json]
    # Whether more rows may match than were sent.
    cut: bool


class TimeBound(Service):
    # The most rows that the API sends for one query.
    max_rows: ClassVar[int] = 1000

    @abstractmethod
    async def listing(self, request: Fetch, span: Span, size: int) -> Listing:
        """The first `size` rows of the span, in the request's direction."""

    @abstractmethod
    def identify(self, row: Json) -> tuple[int | None, str | None]:
        """A row's time in microseconds, and its id."""

    @abstractmethod
    def entry(self, row: Json) -> Entry | None: ...

    async def whole_second(self, request: Fetch, second: int) -> list[Json]:
        """Every row of a second that has more than `max_rows`, if the API has a way to list them."""
        raise self.stuck()

    async def fetch(self, request: Fetch) -> Chunk:
        self.valid_selector(request.selector)
        older = request.direction == "OLDER"
        mark = _parse(request.cursor) if request.cursor else None
        span = _span(request, mark)
        if span.first is not None and span.last is not None and span.first > span.last:
            return Chunk([], request.cursor)

        def beyond_mark(rows: list[Json]) -> dict[Place, Json]:
            placed = self._placed(rows)
            order = sorted(placed, reverse=older)
            return {p: placed[p] for p in order if not mark or (p < mark if older else p > mark)}

        size = min(request.limit + _SLACK, self.max_rows)
        while True:
            listing = await self.listing(request, span, size)
            fresh = beyond_mark(listing.rows)
            if not listing.cut:
                return self._chunk(request, fresh, has_more=False)
            times = [place[0] for place in self._placed(listing.rows)]
            edge = (min if older else max)(times, default=None)
            if sure := {place: row for place, row in fresh.items() if place[0] != edge}:
                return self._chunk(request, sure, has_more=True)
            if size == self.max_rows:
                break
            size = min(size * 4, self.max_rows)

        if edge is None:
            raise self.stuck()
        second = edge // clock.SECOND
        if fresh := beyond_mark(await self.whole_second(request, second)):
            return self._chunk(request, fresh, has_more=True)
        past = f"{second * clock.SECOND - 1}:{'~' * 20}" if older else f"{(second + 1) * clock.SECOND}:"
        if mark and (_parse(past) >= mark if older else _parse(past) <= mark):
            raise self.stuck()
        return Chunk([], past, has_more=True)

    def _placed(self, rows: list[Json]) -> dict[Place, Json]:
        return {
            (time, len(row_id), row_id): row
            for row, (time, row_id) in zip(rows, map(self.identify, rows), strict=True)
            if time is not None and row_id
        }

    def _chunk(self, request: Fetch, rows: dict[Place, Json], *, has_more: bool) -> Chunk:
        entries, cursor = [], request.cursor
        for place in list(rows)[: request.limit]:
            cursor = f"{place[0]}:{place[2]}"
            if entry := self.entry(rows[place]):
                entries.append(structs.replace(entry, cursor=cursor))
        return Chunk(entries, cursor, has_more or len(rows) > request.limit)


def _parse(cursor: str) -> Place:
    text, colon, row_id = cursor.partition(":")
    time = valid_time(Json(text).integer)
    if time is None or not colon:
        raise foreign_cursor()
    return time, len(row_id), row_id


def _span(request: Fetch, mark: Place | None) -> Span:
    since = request.pushdown.since
    first = clock.to_micros(since) // clock.SECOND if since else None
    if not mark:
        return Span(first, None)
    second = mark[0] // clock.SECOND
    if request.direction == "OLDER":
        return Span(first, second)
    return Span(second if first is None else max(first, second), None)
