"""Giving each arrival a verdict that waits for its score, and making verdicts wait again after an edit.

The feed's cursor over arrivals moves as soon as these rows are stored. So whatever a limit, an outage or a
crash leaves over still waits in the table.
"""

from collections.abc import AsyncIterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, bindparam, delete, or_, select, update

from headwater import clock
from headwater.catalog import numbers, picks
from headwater.catalog.reader import Reader
from headwater.config.feed import Feed
from headwater.feeds.arrivals import FIRST_LOOK, Arrivals, Batch
from headwater.runs.sift import records
from headwater.runs.sift.describing import WORDS, Describer
from headwater.runs.sift.questions import hash_of
from headwater.store.database import Database, batches, upsert
from headwater.store.tables.catalog import items
from headwater.store.tables.verdicts import verdicts
from headwater.timeline.contract import Note
from headwater.timeline.entry import Entry
from headwater.timeline.filter import Moment

# A run takes in no more than this, so that a firehose cannot keep it from judging.
MAX_WAITING = 2 * records.REACH


class Intake:
    def __init__(self, db: Database, arrivals: Arrivals, reader: Reader, feed: Feed) -> None:
        self.notes: list[Note] = []
        self.cut_short = False
        self._db, self._arrivals, self._reader, self._feed = db, arrivals, reader, feed
        self._basis = records.basis_of(feed)

    async def restart(self, state: records.LastRun) -> None:
        """After an edit, the look back is made again. What already has a verdict is not new then."""
        if not state.basis and state.sentence == self._feed.definition.prompt:
            # These verdicts came with an upgrade, and they hold for this sentence.
            adopting = update(verdicts).filter_by(feed_id=self._feed.id).values(basis=self._basis)
            await self._db.write(lambda connection: connection.execute(adopting).rowcount)
        await self._arrivals.forget(self._feed, "sift")

    async def take_arrivals(self, describer: Describer) -> AsyncIterator[int]:
        """Yields how many it has taken so far."""
        taken, live = 0, True
        while live or self.cut_short:
            batch = await self._arrivals.read(self._reader.grant, self._feed, "sift", live=live)
            self.notes += batch.notes
            keyed = {key_of(entry): entry for entry in timely(self._feed, batch)}
            for key in await self._db.read(_known, self._feed.id, list(keyed)) if keyed else ():
                del keyed[key]
            if keyed:
                described = await describer.describe(list(keyed.values()))
                await self._db.write(self._add, keyed, described, flush=False)
            await self._arrivals.advance(self._feed, "sift", batch.cursor)
            taken, live, self.cut_short = taken + len(keyed), False, batch.more
            yield taken
            if taken >= MAX_WAITING:
                return

    async def renew(self, describer: Describer) -> None:
        """Describes again each verdict that rests on another sentence, filter or embedding model."""
        for ids in batches(await self._db.write(self._outdated, describer.embedder)):
            entries = await self._db.read(records.load_entries, self._reader, ids)
            described = dict(zip(entries, await describer.describe(list(entries.values())), strict=True))
            ruled_out = [id for id, entry in entries.items() if not passes_filter(self._feed, entry)]
            await self._db.write(self._renew, ids, described, ruled_out, flush=False)

    def _add(
        self, connection: Connection, keyed: dict[str, Entry], described: Sequence[dict[str, Any]]
    ) -> None:
        numbers.lock_catalog(connection)
        picks.slug_of(connection, self._feed.project_id, self._feed.id)
        shared = {"feed_id": self._feed.id, "basis": self._basis, "judged_at": clock.now()}
        shared |= {"score": 0, "picked": False, "waiting": True}
        there = _existing(connection, [int(entry.id) for entry in keyed.values() if entry.origin])
        rows = [
            {"key": key, **_pointer(entry), **shared, **columns}
            for (key, entry), columns in zip(keyed.items(), described, strict=True)
            if not entry.origin or int(entry.id) in there
        ]
        if rows:
            connection.execute(upsert(connection, verdicts).on_conflict_do_nothing(), rows)

    def _outdated(self, connection: Connection, embedder: str) -> Sequence[int]:
        """It deletes those that are out of reach and that nobody will miss."""
        c, mine = verdicts.c, verdicts.c.feed_id == self._feed.id
        edited, kept = c.basis != self._basis, or_(c.picked, c.wanted.is_not(None))
        first = (
            connection.scalar(select(c.id).where(mine).order_by(c.id.desc()).offset(records.REACH).limit(1))
            or 0
        )
        connection.execute(delete(verdicts).where(mine, edited, ~kept, c.id <= first))
        # Words only stand in until the embedding model is back, so they do not replace its vectors.
        moved = (c.embedder != embedder) & (c.waiting if embedder == WORDS else c.waiting | (c.id > first))
        unranked = c.wanted.is_not(None) & c.embedder.is_distinct_from(embedder)
        return connection.scalars(select(c.id).where(mine, edited | moved | unranked)).all()

    def _renew(
        self,
        connection: Connection,
        ids: Sequence[int],
        described: dict[int, dict[str, Any]],
        ruled_out: Sequence[int],
    ) -> None:
        numbers.lock_catalog(connection)
        c = verdicts.c
        unwanted = (c.id.in_(ruled_out), c.wanted.is_(None))
        for item_id in connection.scalars(select(c.item_id).where(*unwanted, c.picked)).all():
            picks.unpick(connection, self._feed.project_id, self._feed.id, item_id or 0)
        connection.execute(delete(verdicts).where(*unwanted))
        these = update(verdicts).where(c.id.in_(ids))
        connection.execute(these.where(c.embedder.is_not(None)).values(waiting=True))
        connection.execute(
            these.where(c.basis != self._basis).values(
                basis=self._basis, waiting=True, reading=None, why=None
            )
        )
        # One whose entry is gone or hidden cannot be judged again.
        connection.execute(
            these.where(c.id.not_in(described)).values(embedder=None, vector=None, waiting=False)
        )
        if described:
            rows = [{"which": id, **columns} for id, columns in described.items()]
            connection.execute(update(verdicts).where(c.id == bindparam("which")), rows)


def key_of(entry: Entry) -> str:
    """An item keeps its number, and a live entry its id, when the headline is edited."""
    return hash_of(None if entry.origin else entry.source, entry.id)


def timely(feed: Feed, batch: Batch) -> list[Entry]:
    """Of the archive that comes with a new subscription, only what lies within the look back counts."""
    since, now = Moment.parse(feed.definition.filter.since, "filter.since"), clock.now()
    earliest = clock.from_micros(since.at(now) if since else now - FIRST_LOOK)
    return [
        entry
        for entry in batch.entries
        if not (entry.origin and entry.id in batch.backlog and entry.published_at < earliest)
    ]


def passes_filter(feed: Feed, entry: Entry) -> bool:
    """Whenever it is dated: growing old does not drop a pick."""
    return replace(feed.definition.filter.criteria(), since=None).passes(entry, clock.now())


def _pointer(entry: Entry) -> dict[str, Any]:
    if entry.origin:
        return {"item_id": int(entry.id), "entry": None}
    return {"item_id": None, "entry": msgspec.json.encode(replace(entry, cursor=None, read=None)).decode()}


def _known(connection: Connection, feed_id: int, keys: Sequence[str]) -> list[str]:
    mine = select(verdicts.c.key).where(verdicts.c.feed_id == feed_id)
    return [key for some in batches(keys) for key in connection.scalars(mine.where(verdicts.c.key.in_(some)))]


def _existing(connection: Connection, ids: Sequence[int]) -> set[int]:
    return {
        id
        for some in batches(ids)
        for id in connection.scalars(select(items.c.id).where(items.c.id.in_(some)))
    }
