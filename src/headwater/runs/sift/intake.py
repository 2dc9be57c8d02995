"""The arrivals that a sift has yet to judge."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from headwater.access.grant import Grant
from headwater.config.feed import Feed
from headwater.feeds.arrivals import ArrivalCursor, Arrivals
from headwater.runs.sift.ledger import Ledger, Marks
from headwater.runs.sift.questions import digest
from headwater.runs.sift.stories import text_of
from headwater.timeline.contract import Note
from headwater.timeline.entry import Entry

MAX_WAITING = 10_000


@dataclass(frozen=True, slots=True)
class Waiting:
    entry: Entry
    text: tuple[str, str]
    key: str
    stream: str = ""
    story: str = ""


class Intake:
    def __init__(self, arrivals: Arrivals, ledger: Ledger, grant: Grant, feed: Feed, basis: str) -> None:
        self.waiting: list[Waiting] = []
        self.notes: dict[str, Note] = {}
        # Reading stopped at a limit.
        self.cut_short = False
        self._arrivals, self._ledger, self._grant, self._feed, self._basis = (
            arrivals,
            ledger,
            grant,
            feed,
            basis,
        )
        self._cursor = ArrivalCursor(0)

    async def gather(self, limit: int) -> None:
        terms = digest(self._basis, self._feed.definition.filter)
        if (await self._ledger.marks()).terms != terms:
            # Under another sentence, model or filter, the whole look back is new again.
            await self._arrivals.forget(self._feed, "sift")
            await self._ledger.set_marks(Marks(terms, {}))
        batch = await self._arrivals.read(self._grant, self._feed, "sift", limit=max(limit, MAX_WAITING))
        self._cursor, self.cut_short = batch.cursor, batch.more
        self.notes = {f"{note.source}:{note.selector}": note for note in batch.notes}
        keyed = {digest(None if entry.origin else entry.source, entry.id): entry for entry in batch.entries}
        judged = await self._ledger.judged(list(keyed)) if keyed else {}
        fresh = [(entry, key) for key, entry in keyed.items() if judged.get(key) != self._basis]
        self.waiting = await asyncio.to_thread(lambda: [_waiting(*one) for one in fresh])

    async def advance(self, left_over: Sequence[Waiting]) -> None:
        if not left_over:
            await self._arrivals.advance(self._feed, "sift", self._cursor)


def _waiting(entry: Entry, key: str) -> Waiting:
    # An item's body stays in the catalog.
    return Waiting(replace(entry, body=None) if entry.origin else entry, text_of(entry), key)
