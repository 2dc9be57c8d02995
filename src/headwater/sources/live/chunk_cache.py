"""Chunks of live streams: fetched once however many ask, and kept for the pages that follow.

This only saves requests. A scroll is exact without it, in any process.
"""

import asyncio
from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple
from weakref import WeakValueDictionary

import msgspec
from cachetools import TTLCache

from headwater import clock
from headwater.sources.source import Source
from headwater.timeline.contract import Chunk, Direction, Fetch, Pushdown, SourceError
from headwater.timeline.filter import Filter, left_out_for
from headwater.timeline.lanes import cursor_after

MAX_BYTES = 24 * 1024 * 1024
KEEP_SECONDS = 120
CHUNK_SIZE = 100
# What an entry costs in memory beyond its text, with its place in the index.
_ENTRY_OVERHEAD = 1000


class StreamQuestion(NamedTuple):
    """Everything that shapes a stream's answer, but for the cursor."""

    identity: Hashable
    selector: str
    direction: Direction
    filter: bytes
    since: datetime | None
    reader: str | None


@dataclass(eq=False)
class Answer:
    chunk: Chunk
    sent: Pushdown
    forward: bool
    at: int


@dataclass(eq=False)
class Flight:
    # The task returns its error rather than raising it, since nobody may be waiting by then.
    task: asyncio.Task[Answer | SourceError]
    started: int
    # The scrolls that wait for it, each by its `since`.
    scrolls: set[int] = field(default_factory=set)


class ChunkCache:
    def __init__(self) -> None:
        self._kept: TTLCache[Answer, Answer] = TTLCache(MAX_BYTES, KEEP_SECONDS, getsizeof=_size)
        # Each answer is filed under every cursor that it can serve. The answer for a stream's head has no
        # cursor, so it is filed under the scroll that asked.
        self._index: WeakValueDictionary[tuple[StreamQuestion, str | int], Answer] = WeakValueDictionary()
        self._flights: dict[tuple[StreamQuestion, str | None], Flight] = {}
        self._tasks: set[asyncio.Task[Answer | SourceError]] = set()

    def kept(self, question: StreamQuestion, cursor: str | None, since: int) -> Answer | None:
        """What follows `cursor`, if that was answered at or after `since`: older answers may lack entries."""
        answer = self._index.get((question, cursor or since))
        if answer is None or answer.at < since or answer not in self._kept:
            return None
        # A lane skips through the entry that its cursor names, so the whole chunk serves.
        return answer

    def fetch(
        self,
        source: Source,
        filter: Filter,
        question: StreamQuestion,
        cursor: str | None,
        since: int,
        *,
        new: bool,
    ) -> Flight:
        """Starts a request, or joins one that is under way.

        A request sent before the scroll began may lack entries that the scroll has to show. So only a `new`
        scroll joins such a request, since it takes its starting point from the answer.
        """
        flight = self._flights.get((question, cursor))
        if not flight or not (new or flight.started >= since or since in flight.scrolls):
            scrolls: set[int] = set()
            task = asyncio.create_task(self._fly(source, filter, question, cursor, scrolls))
            flight = self._flights[question, cursor] = Flight(task, clock.now(), scrolls)
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        flight.scrolls.add(since)
        return flight

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _fly(
        self, source: Source, filter: Filter, question: StreamQuestion, cursor: str | None, scrolls: set[int]
    ) -> Answer | SourceError:
        try:
            answer = await _ask(source, filter, question, cursor)
        except SourceError as error:
            return error
        finally:
            if (flight := self._flights.get((question, cursor))) and flight.scrolls is scrolls:
                del self._flights[question, cursor]
        if _size(answer) <= MAX_BYTES:
            self._kept[answer] = answer
            starts = [cursor] if cursor else scrolls
            for start in (*starts, *map(cursor_after, answer.chunk.entries[:-1])):
                self._index[question, start] = answer
        return answer


async def _ask(source: Source, filter: Filter, question: StreamQuestion, cursor: str | None) -> Answer:
    capabilities = await source.capabilities()
    if problem := await source.check_selector(question.selector):
        raise SourceError(problem, "INVALID_SELECTOR")
    if missing := filter.missing_facets(capabilities):
        raise SourceError(left_out_for(missing), "MISSING_FACET")
    sent = filter.pushdown(capabilities, question.since)
    request = Fetch(
        selector=question.selector,
        cursor=cursor,
        direction=question.direction,
        limit=min(CHUNK_SIZE, capabilities.max_page_size),
        pushdown=sent,
        reader=question.reader,
    )
    return Answer(await source.fetch(request), sent, capabilities.supports_newer_direction, clock.now())


def _size(answer: Answer) -> int:
    entries = answer.chunk.entries
    return len(msgspec.json.encode(entries)) + _ENTRY_OVERHEAD * (len(entries) + 1)
