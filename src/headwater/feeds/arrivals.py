"""What has come into a feed since one of its consumers last looked. Sift, digests and alerts all ask here.

For items that is exact: a cursor is an arrival number. A live entry has no number, so a live stream is
read down to a floor that stays a day behind, and the cursor remembers which entries above it were seen.
"""

from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection, delete, select

from headwater import clock
from headwater.access.grant import Grant
from headwater.catalog import numbers
from headwater.catalog.chunks import load_listed
from headwater.catalog.listing import Listing
from headwater.catalog.picks import slug_of
from headwater.catalog.reader import Reader
from headwater.catalog.selection import Selection
from headwater.catalog.service import Catalog
from headwater.config.feed import Feed
from headwater.feeds.contents import Contents, contents_of, inputs_of
from headwater.feeds.paging.pager import Pager
from headwater.feeds.paging.request import PageRequest
from headwater.json_text import to_json
from headwater.store.database import Database, insert_or_replace
from headwater.store.tables.catalog import clips, items, picks
from headwater.store.tables.feeds import arrival_cursors
from headwater.timeline.contract import Note
from headwater.timeline.entry import Entry
from headwater.timeline.filter import Filter, Moment
from headwater.timeline.links import short_hash

Consumer = Literal["sift", "digest", "alerts"]

FIRST_LOOK = 7 * clock.DAY
# How late a live source may sort an entry in.
_BACKDATING = clock.DAY
# Of each live stream: the most that one batch reads, and the most that the cursor remembers.
MAX_LIVE_ENTRIES = 2000
_REMEMBERED = 200


class LiveCursor(Struct, frozen=True):
    floor: int
    seen: frozenset[bytes] = frozenset()


class ArrivalCursor(Struct, frozen=True):
    number: int
    # By subscription.
    live: dict[int, LiveCursor] = {}


class Batch(Struct, frozen=True, kw_only=True):
    # Items in the order that they were stored, and then live entries.
    entries: list[Entry]
    # The ids of the items that came with a first sync or an import.
    backlog: frozenset[str]
    # One for each stream that may have more than it gave.
    notes: list[Note]
    # Another batch is waiting.
    more: bool
    # Hand it to `advance` once the entries are dealt with. Until then they come again.
    cursor: ArrivalCursor


class Unloaded(NamedTuple):
    """The new items are those of `selection` above `floor`, up to the number in the batch's cursor."""

    reader: Reader
    selection: Selection
    floor: int
    # The time from which a first batch reads.
    first_look: int
    # It has only the live entries.
    batch: Batch


class _Stored(NamedTuple):
    entries: list[Entry]
    backlog: set[str]
    ceiling: int
    undecided: bool


class Arrivals:
    def __init__(self, db: Database, catalog: Catalog, pager: Pager) -> None:
        self._db, self._catalog, self._pager = db, catalog, pager

    async def read(
        self, grant: Grant, feed: Feed, consumer: Consumer, *, limit: int = 1000, live: bool = True
    ) -> Batch:
        """Of what the feed's runs read or, for alerts, of what its page shows.

        A consumer's first batch starts a week back, or at the feed's relative `since`; that of alerts, now.
        `limit` bounds the items. Without `live`, no source is asked and no first sync is waited for.
        """
        reader, selection, floor, _, batch = await self._look(grant, feed, consumer, live)
        latest = batch.cursor.number
        stored = await self._db.read_one_moment(_stored, reader, selection, floor, latest, limit)
        if stored.undecided:
            await self._catalog.index()
            stored = await self._db.read_one_moment(_stored, reader, selection, floor, latest, limit)
        return replace(
            batch,
            entries=stored.entries + batch.entries,
            backlog=frozenset(stored.backlog),
            more=stored.ceiling < latest and not stored.undecided,
            cursor=replace(batch.cursor, number=stored.ceiling),
        )

    async def unloaded(self, grant: Grant, feed: Feed, consumer: Consumer) -> Unloaded:
        """All that `read` would give, for a consumer that chooses among the items before it loads any."""
        new = await self._look(grant, feed, consumer, True)
        if new.reader.reads_words(new.selection):
            await self._catalog.index()
        return new

    async def _look(self, grant: Grant, feed: Feed, consumer: Consumer, live: bool) -> Unloaded:
        grant.require("feeds:read")
        inputs = consumer != "alerts"
        request = PageRequest(feed=feed.slug)
        notes = await self._pager.await_polls(grant, request, inputs=inputs) if live else []
        # The number is read before the configuration, so that the configuration knows the subscription of
        # every item up to it.
        latest = await self._catalog.latest()
        reader = await self._catalog.readers.of(grant)
        contents = (inputs_of if inputs else contents_of)(reader.project, reader.project.feed(feed.slug))
        start = clock.now() - _look_back(contents) if inputs else clock.now()
        cursor = await self._db.read(_cursor_of, feed.id, consumer, start)
        entries: list[Entry] = []
        streams = cursor.live
        if live:
            streams = {id: old for id, old in cursor.live.items() if id in reader.project.subscriptions}
            for subscription, _ in contents.live.values():
                old = streams.get(subscription.id)
                found, streams[subscription.id], problems = await self._live(
                    grant, feed.slug, subscription.id, inputs, old or LiveCursor(start)
                )
                entries, notes = entries + found, notes + problems
        reached = ArrivalCursor(max(latest, cursor.number), streams)
        batch = Batch(entries=entries, backlog=frozenset(), notes=notes, more=False, cursor=reached)
        return Unloaded(reader, _whenever_dated(contents.selection), cursor.number, start, batch)

    async def advance(self, feed: Feed, consumer: Consumer, cursor: ArrivalCursor) -> None:
        def store(connection: Connection) -> None:
            slug_of(connection, feed.project_id, feed.id)
            row = {"feed_id": feed.id, "consumer": consumer, "cursor": to_json(cursor)}
            connection.execute(insert_or_replace(connection, arrival_cursors), row)

        await self._db.write(store, flush=False)

    async def forget(self, feed: Feed, consumer: Consumer) -> None:
        """The consumer's next batch is a first one again."""
        forgetting = delete(arrival_cursors).filter_by(feed_id=feed.id, consumer=consumer)
        await self._db.change(forgetting)

    async def _live(
        self, grant: Grant, slug: str, subscription_id: int, inputs: bool, old: LiveCursor
    ) -> tuple[list[Entry], LiveCursor, list[Note]]:
        now, since = clock.now(), Filter(since=clock.from_micros(old.floor).isoformat())
        reading = await self._pager.read(
            grant,
            PageRequest(feed=slug, filter=since),
            MAX_LIVE_ENTRIES,
            patient=True,
            inputs=inputs,
            only=subscription_id,
        )
        times = {short_hash(entry.id): clock.to_micros(entry.published_at) for entry in reading.entries}
        new = [entry for entry in reversed(reading.entries) if short_hash(entry.id) not in old.seen]
        if reading.notes:
            # The floor stays, so that what the stream withheld is found when it answers again.
            return new, LiveCursor(old.floor, old.seen.union(times)), reading.notes
        notes = []
        if not reading.complete and new:
            message = f"Only its newest {len(reading.entries):,} entries were read."
            notes.append(Note("DELAYED", new[0].source, new[0].selector, message, new[0].stream_title))
        latest = sorted(times.values(), reverse=True)
        floor = max(old.floor, now - _BACKDATING, *latest[_REMEMBERED : _REMEMBERED + 1])
        return new, LiveCursor(floor, frozenset(key for key, time in times.items() if time >= floor)), notes


def _look_back(contents: Contents) -> int:
    since = Moment.parse(contents.filter.since, "filter.since")
    return clock.now() - since.at(clock.now()) if since else FIRST_LOOK


def _whenever_dated(selection: Selection) -> Selection:
    """A `since` such as -7d only says how far the first batch looks. One that is a date holds for good."""
    criteria = (
        replace(one, since=None) if one.since and one.since.relative else one for one in selection.criteria
    )
    return replace(selection, criteria=tuple(criteria))


def _cursor_of(connection: Connection, feed_id: int, consumer: Consumer, start: int) -> ArrivalCursor:
    stored = select(arrival_cursors.c.cursor).filter_by(feed_id=feed_id, consumer=consumer)
    if text := connection.scalar(stored):
        return msgspec.json.decode(text, type=ArrivalCursor)
    return ArrivalCursor(numbers.at(connection, start))


def _stored(
    connection: Connection, reader: Reader, selection: Selection, floor: int, latest: int, limit: int
) -> _Stored:
    """It takes steps of `limit` arrivals in the whole catalog, until one has anything for this selection."""
    while floor < latest:
        nth = (
            select(table.c.id).where(table.c.id > floor).order_by(table.c.id)
            for table in (items, picks, clips)
        )
        ceiling = min(
            latest, *(connection.scalar(query.offset(limit - 1).limit(1)) or latest for query in nth)
        )
        listing = Listing(connection, selection, reader.viewer, floor=floor, ceiling=ceiling)
        if ids := listing.ids():
            if listing.undecided(ids):
                return _Stored([], set(), floor, True)
            found = load_listed(connection, reader, selection, listing, ids)
            backlog = {str(id) for id, is_backlog in listing.rows(items.c.id, items.c.backlog) if is_backlog}
            return _Stored([found[id] for id in ids if id in found], backlog, ceiling, False)
        floor = ceiling
    return _Stored([], set(), max(floor, latest), False)
