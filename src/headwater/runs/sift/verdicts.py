"""Verdicts: what sift picked and dropped, and the reader's say in it.

An entry is picked when the reader wants it or, without a correction, when its score reaches the threshold.
"""

import asyncio
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection, Row, Select, delete, func, select, tuple_, update

from headwater import clock
from headwater.access.access import Access
from headwater.access.grant import Grant, Scope
from headwater.catalog.service import Catalog
from headwater.config.feed import Feed
from headwater.errors import Invalid, NotFound
from headwater.markup import plain_text, teaser
from headwater.store.database import Database, upsert
from headwater.store.tables.catalog import items
from headwater.store.tables.verdicts import sift_answers, verdicts
from headwater.timeline.entry import Entry, Origin

DEFAULT_THRESHOLD = 0.5
MAX_LISTED = 200
TEASER_DAYS = 30
ANSWER_DAYS = 90
DROPPED_DAYS = 365

_MAX_ID = 2**63 - 1


class Verdict(Struct, frozen=True, kw_only=True, rename="camel"):
    id: int
    title: str
    url: str
    teaser: str
    source: str
    origin: Origin | None
    stream_title: str | None
    published_at: datetime
    judged_at: datetime
    score: float
    # Written by code, from the signals behind the score.
    why: str
    picked: bool
    # The reader's correction: more like this, less like this, or none.
    wanted: bool | None
    item_id: str | None


class Listing(Struct, frozen=True, kw_only=True, rename="camel"):
    verdicts: list[Verdict]
    next_cursor: str | None
    threshold: float


class Moved(Struct, frozen=True):
    picked: int
    dropped: int


class Judged(Struct, frozen=True):
    """A verdict's row, with its entry."""

    row: Row[Any]
    entry: Entry


# The class has a method called `list`.
JudgedList = list[Judged]


def threshold_of(feed: Feed) -> float:
    threshold = feed.definition.threshold
    return DEFAULT_THRESHOLD if threshold is None else threshold


class Verdicts:
    def __init__(self, db: Database, access: Access, catalog: Catalog) -> None:
        self.db = db
        self._access = access
        self._catalog = catalog

    async def list(
        self, grant: Grant, feed: Feed, picked: bool | None = None, limit: int = 50, cursor: str | None = None
    ) -> Listing:
        """Highest score first. Content policy can make a page short."""
        _require(grant, feed, write=False)
        if not 1 <= limit <= MAX_LISTED:
            raise Invalid(f"limit: use a number from 1 to {MAX_LISTED}.", field="limit")
        query = _with_teaser(feed).order_by(verdicts.c.score.desc(), verdicts.c.id.desc()).limit(limit + 1)
        if picked is not None:
            query = query.where(verdicts.c.picked == picked)
        if cursor:
            query = query.where(tuple_(verdicts.c.score, verdicts.c.id) < _read_cursor(cursor))
        rows = await self._rows(query)
        last = rows[limit - 1] if len(rows) > limit else None
        return Listing(
            verdicts=[_shown(judged) for judged in await self._visible(feed, rows[:limit])],
            next_cursor=f"{last.score!r}_{last.id}" if last else None,
            threshold=threshold_of(feed),
        )

    async def of_items(self, grant: Grant, feed: Feed, item_ids: Iterable[str]) -> dict[str, Verdict]:
        """The verdicts behind these picks, by item id."""
        _require(grant, feed, write=False)
        numbers = [int(id) for id in item_ids if id.isdecimal() and len(id) < 19]
        found = await self._select(feed, _with_teaser(feed).where(verdicts.c.item_id.in_(numbers)))
        return {str(judged.row.item_id): _shown(judged) for judged in found}

    async def correct(self, grant: Grant, feed: Feed, verdict_id: int, wanted: bool | None) -> Verdict:
        """Picks or drops the entry, and later verdicts learn from it. None takes a correction back."""
        _require(grant, feed, write=True)
        this = verdicts.c.id == max(0, min(verdict_id, _MAX_ID))
        found = await self._select(feed, _with_teaser(feed).where(this))
        if not found:
            raise NotFound(f"The feed {feed.slug} has no verdict {verdict_id}, or it has expired.")
        row, entry = found[0].row, found[0].entry
        picked = row.score >= threshold_of(feed) if wanted is None else wanted
        placed = await self._place(feed, None, entry, row.item_id, picked)
        corrected_at = None if wanted is None else clock.now()
        await self._write(
            update(verdicts).where(this).values(wanted=wanted, corrected_at=corrected_at, **placed)
        )
        return _shown(Judged((await self._rows(select(verdicts).where(this)))[0], entry))

    async def apply_threshold(self, grant: Grant, feed: Feed) -> Moved:
        """Picks and drops by the feed's threshold as it now stands. No model is asked."""
        _require(grant, feed, write=True)
        return await self.settle(feed)

    async def settle(self, feed: Feed) -> Moved:
        misplaced = _with_teaser(feed).where(
            verdicts.c.wanted.is_(None),
            verdicts.c.picked != (verdicts.c.score >= threshold_of(feed)),
            verdicts.c.judged_at > clock.now() - TEASER_DAYS * clock.DAY,
        )
        found = await self._select(feed, misplaced)
        for judged in found:
            row = judged.row
            placed = await self._place(feed, None, judged.entry, row.item_id, not row.picked)
            await self._write(update(verdicts).where(verdicts.c.id == row.id).values(placed))
        dropped = sum(judged.row.picked for judged in found)
        return Moved(len(found) - dropped, dropped)

    async def record(self, feed: Feed, run_id: str, entry: Entry, key: str, **columns: Any) -> bool:
        """Stores a run's verdict, and says whether the entry is picked. A correction outlasts it."""
        before = select(verdicts.c.wanted, verdicts.c.item_id, verdicts.c.picked)
        rows = await self._rows(before.where(verdicts.c.feed_id == feed.id, verdicts.c.key == key))
        wanted, item_id, was_picked = rows[0] if rows else (None, None, False)
        picked: bool = columns["score"] >= threshold_of(feed) if wanted is None else wanted
        # The pick comes first: after a crash the entry is still new, and picking it again changes nothing.
        if picked != was_picked:
            columns |= await self._place(feed, run_id, entry, item_id, picked)
        # An item's body is in the catalog. A live entry's is kept, for the day that it is picked after all.
        kept = replace(entry, body=None if entry.origin else entry.body, cursor=None)
        columns = {
            "picked": picked,
            "entry": msgspec.json.encode(kept).decode(),
            "judged_at": clock.now(),
        } | columns

        def store(connection: Connection) -> None:
            row = upsert(connection, verdicts).values(feed_id=feed.id, key=key, **columns)
            connection.execute(row.on_conflict_do_update(index_elements=["feed_id", "key"], set_=columns))

        await self.db.write(store)
        return bool(columns["picked"])

    async def corrected(self, feed: Feed, limit: int) -> JudgedList:
        """The latest corrections, newest first."""
        query = _with_teaser(feed).where(verdicts.c.corrected_at.is_not(None))
        return await self._select(feed, query.order_by(verdicts.c.corrected_at.desc()).limit(limit))

    async def correction_stamp(self, feed: Feed) -> object:
        """A value that changes when the feed's corrections do."""
        query = select(func.count(), func.max(verdicts.c.corrected_at))
        mine = query.where(verdicts.c.feed_id == feed.id, verdicts.c.corrected_at.is_not(None))
        return tuple((await self._rows(mine))[0])

    async def recent(self, feed: Feed, picked: bool, limit: int) -> JudgedList:
        query = _with_teaser(feed).where(verdicts.c.picked == picked)
        return await self._select(feed, query.order_by(verdicts.c.id.desc()).limit(limit))

    async def allows(self, feed: Feed, entry: Entry) -> bool:
        """Whether content policy, as it now stands, lets through an entry that was read earlier."""
        return (await self._allowed(feed, [entry]))[0] is not None

    async def tidy(self) -> None:
        now = clock.now()
        unused = (~verdicts.c.picked, verdicts.c.wanted.is_(None))
        expired = verdicts.c.judged_at < now - TEASER_DAYS * clock.DAY, verdicts.c.entry.is_not(None)
        await self._write(update(verdicts).where(*unused, *expired).values(entry=None, why=None))
        await self._write(
            delete(verdicts).where(*unused, verdicts.c.judged_at < now - DROPPED_DAYS * clock.DAY)
        )
        await self._write(delete(sift_answers).where(sift_answers.c.asked_at < now - ANSWER_DAYS * clock.DAY))

    async def _place(
        self, feed: Feed, run_id: str | None, entry: Entry, item_id: int | None, picked: bool
    ) -> dict[str, Any]:
        """Picks or unpicks, and gives the columns that say so."""
        if not picked:
            if item_id is not None:
                await self._catalog.unpick(await self._acting(feed, run_id), feed.id, str(item_id))
            return {"picked": False}
        try:
            number = int(await self._catalog.pick(await self._acting(feed, run_id), feed.id, entry))
        except NotFound:
            # The item was deleted since it was read.
            return {"picked": False}
        return {"picked": True, "item_id": select(items.c.id).where(items.c.id == number).scalar_subquery()}

    async def _acting(self, feed: Feed, run_id: str | None) -> Grant:
        project = await self._access.projects.name_of(feed.project_id)
        scopes: frozenset[Scope] = frozenset({"catalog:read", "catalog:write"})
        return Grant(
            project_id=feed.project_id,
            project=project,
            scopes=scopes,
            actor=f"feed:{feed.slug}",
            feed_id=feed.id,
            run_id=run_id,
        )

    async def _select(self, feed: Feed, query: Select[Any]) -> JudgedList:
        return await self._visible(feed, await self._rows(query))

    async def _visible(self, feed: Feed, rows: Sequence[Row[Any]]) -> JudgedList:
        stored = await asyncio.to_thread(lambda: [msgspec.json.decode(row.entry, type=Entry) for row in rows])
        entries = await self._allowed(feed, stored)
        return [Judged(row, entry) for row, entry in zip(rows, entries, strict=True) if entry]

    async def _allowed(self, feed: Feed, entries: Sequence[Entry]) -> Sequence[Entry | None]:
        """Each entry with its body, or None if it is an item that is gone, or if policy hides it."""
        reader = await self._catalog.readers.of(await self._acting(feed, None))
        # An item read through a `catalog` stream falls under the policy of the source that it came from.
        ids = [entry.id for entry in entries if entry.origin]
        bodies: dict[str, str | None] = {}
        for start in range(0, len(ids), MAX_LISTED):
            found = await self._catalog.get_many(reader, ids[start : start + MAX_LISTED])
            bodies |= {item.id: item.body for item in found}

        def allowed(entry: Entry) -> Entry | None:
            if entry.origin:
                return replace(entry, body=bodies[entry.id]) if entry.id in bodies else None
            return entry if reader.allows(entry) else None

        return list(map(allowed, entries))

    async def _rows(self, query: Select[*tuple[Any, ...]]) -> Sequence[Any]:
        return await self.db.read(lambda connection: connection.execute(query).all())

    async def _write(self, statement: Any) -> None:
        await self.db.write(lambda connection: connection.execute(statement).rowcount)


def _require(grant: Grant, feed: Feed, *, write: bool) -> None:
    grant.require("feeds:write" if write else "feeds:read")
    if feed.project_id != grant.project_id:
        raise NotFound(f"There is no feed {feed.slug}.")


def _with_teaser(feed: Feed) -> Select[Any]:
    return select(verdicts).where(verdicts.c.feed_id == feed.id, verdicts.c.entry.is_not(None))


def _read_cursor(cursor: str) -> tuple[float, int]:
    try:
        score, id = cursor.split("_")
        if 0 <= float(score) <= 1 and 0 <= int(id) <= _MAX_ID:
            return float(score), int(id)
    except ValueError:
        pass
    raise Invalid("cursor: it is not the nextCursor of a list of verdicts.", field="cursor")


def _shown(judged: Judged) -> Verdict:
    row, entry = judged.row, judged.entry
    return Verdict(
        id=row.id,
        title=entry.title,
        url=entry.url,
        teaser=teaser(entry.summary or plain_text((entry.body or "")[:4000])),
        source=entry.source,
        origin=entry.origin,
        stream_title=entry.stream_title,
        published_at=entry.published_at,
        judged_at=clock.from_micros(row.judged_at),
        score=row.score,
        why=row.why,
        picked=row.picked,
        wanted=row.wanted,
        item_id=None if row.item_id is None else str(row.item_id),
    )
