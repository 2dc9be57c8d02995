"""Verdicts: what sift picked and dropped, and the reader's say in it.

An entry is picked when the reader wants it or, without a correction, when its score reaches the threshold.
"""

import asyncio
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, Row, Select, delete, exists, func, select, tuple_, update

from headwater import clock
from headwater.access.grant import Grant
from headwater.catalog import numbers
from headwater.catalog.reader import Reader
from headwater.catalog.service import Catalog
from headwater.config.feed import Feed
from headwater.errors import Invalid, NotFound
from headwater.markup import plain_text, teaser
from headwater.runs.sift import records
from headwater.runs.sift.cascade import Cascade
from headwater.runs.sift.ranking import log_odds_of, probability
from headwater.runs.sift.records import threshold_of
from headwater.runs.sift.sentence import read_sentence
from headwater.store.database import Database, batches
from headwater.store.tables.feeds import arrival_cursors
from headwater.store.tables.verdicts import sift_answers, verdicts
from headwater.timeline.entry import Entry, Origin

MAX_LISTED = 200
DROPPED_DAYS = 30
ANSWER_DAYS = 90

# In log-odds. An answer teaches most just under the line, where the missed matches are.
_ASK_UNDER_THE_LINE = 0.7
# A smaller change of a score is not worth storing.
_NOTICEABLE = 0.01
_MAX_ID = 2**63 - 1


class Verdict(Struct, frozen=True, kw_only=True, rename="camel"):
    id: int
    title: str
    url: str
    teaser: str
    source: str
    origin: Origin | None
    by_model: bool
    stream_title: str | None
    published_at: datetime
    judged_at: datetime
    score: float
    # Written by code, in a reader's words.
    why: str
    picked: bool
    # The reader's correction: more like this, less like this, or none.
    wanted: bool | None
    item_id: str | None


class VerdictPage(Struct, frozen=True, kw_only=True, rename="camel"):
    verdicts: list[Verdict]
    next_cursor: str | None
    threshold: float


class Moved(Struct, frozen=True):
    picked: int
    dropped: int


# The class has a method called `list`.
VerdictList = list[Verdict]


class Verdicts:
    def __init__(self, db: Database, catalog: Catalog) -> None:
        self._db = db
        self._catalog = catalog

    async def list(
        self, grant: Grant, feed: Feed, picked: bool | None = None, limit: int = 50, cursor: str | None = None
    ) -> VerdictPage:
        """Highest score first. Content policy can make a page short."""
        _require(grant, feed, write=False)
        if not 1 <= limit <= MAX_LISTED:
            raise Invalid(f"limit: use a number from 1 to {MAX_LISTED}.", field="limit")
        query = _of(feed).order_by(verdicts.c.score.desc(), verdicts.c.id.desc()).limit(limit + 1)
        if picked is not None:
            query = query.where(verdicts.c.picked == picked)
        if cursor:
            query = query.where(tuple_(verdicts.c.score, verdicts.c.id) < _read_cursor(cursor))
        rows = await self._db.read(lambda connection: connection.execute(query).all())
        last = rows[limit - 1] if len(rows) > limit else None
        return VerdictPage(
            verdicts=await self._db.read(_shown, await self._catalog.readers.of(grant), rows[:limit]),
            next_cursor=f"{last.score!r}_{last.id}" if last else None,
            threshold=threshold_of(feed),
        )

    async def of_items(self, grant: Grant, feed: Feed, item_ids: Iterable[str]) -> dict[str, Verdict]:
        """The verdicts behind these picks, by item id."""
        query = _of(feed).where(verdicts.c.item_id.in_([numbers.number_of(id) for id in item_ids]))
        return {str(verdict.item_id): verdict for verdict in await self._select(grant, feed, query)}

    async def least_sure(self, grant: Grant, feed: Feed, limit: int = 5) -> VerdictList:
        """The entries whose answer would teach the most, of those that the judge has read."""
        aim = float(probability(log_odds_of(threshold_of(feed)) - _ASK_UNDER_THE_LINE))
        query = _of(feed).where(verdicts.c.wanted.is_(None), verdicts.c.reading.is_not(None))
        # Some may be hidden by content policy.
        query = query.order_by(func.abs(verdicts.c.score - aim), verdicts.c.id).limit(4 * limit)
        return (await self._select(grant, feed, query))[:limit]

    async def are_settled(self, feed: Feed) -> bool:
        """Whether a run has gone through under the feed's present sentence and filter."""
        state = await self._db.read(records.read_state, feed.id)
        return bool(state.judge) and state.basis == records.basis_of(feed)

    async def count_answers(self, grant: Grant, feed: Feed) -> int:
        _require(grant, feed, write=False)
        return len(await self._db.read(records.corrections, feed.id))

    async def correct(self, grant: Grant, feed: Feed, verdict_id: int, wanted: bool | None) -> Verdict:
        """Picks or drops the entry, and picks again in the light of that. None takes a correction back."""
        _require(grant, feed, write=True)
        this = verdicts.c.id == max(0, min(verdict_id, _MAX_ID))
        if not await self._select(grant, feed, _of(feed).where(this)):
            raise NotFound(f"The feed {feed.slug} has no verdict {verdict_id}, or it has expired.")
        reader = await self._catalog.readers.of(grant)

        def store(connection: Connection) -> None:
            numbers.lock_catalog(connection)
            corrected_at = None if wanted is None else clock.now()
            connection.execute(update(verdicts).where(this).values(wanted=wanted, corrected_at=corrected_at))
            records.place(connection, reader, feed, [verdict_id])

        await self._db.write(store)
        await self._pick_again(reader, feed)
        return (await self._select(grant, feed, _of(feed).where(this)))[0]

    async def more_like(self, grant: Grant, feed: Feed, item_id: str, wanted: bool | None = True) -> bool:
        """Corrects the verdict behind an item, as for a star on a pick. False if the feed has none on it."""
        found = await self.of_items(grant, feed, [item_id])
        for verdict in found.values():
            if verdict.wanted != wanted:
                await self.correct(grant, feed, verdict.id, wanted)
        return bool(found)

    async def apply_threshold(self, grant: Grant, feed: Feed) -> Moved:
        """Picks and drops by the feed's threshold as it now stands. No model is asked."""
        _require(grant, feed, write=True)
        return await self._settle(await self._catalog.readers.of(grant), feed, {})

    async def tidy(self) -> None:
        c, now = verdicts.c, clock.now()
        # Until a feed has a cursor, its verdicts are all that tells what is not new.
        has_cursor = exists().where(
            arrival_cursors.c.feed_id == c.feed_id, arrival_cursors.c.consumer == "sift"
        )
        unused = (~c.picked, c.wanted.is_(None), ~c.waiting, c.judged_at < now - DROPPED_DAYS * clock.DAY)

        def forget(connection: Connection) -> None:
            connection.execute(delete(verdicts).where(*unused, has_cursor))
            connection.execute(
                delete(sift_answers).where(sift_answers.c.asked_at < now - ANSWER_DAYS * clock.DAY)
            )

        await self._db.write(forget)

    async def _pick_again(self, reader: Reader, feed: Feed) -> None:
        state = await self._db.read(records.read_state, feed.id)
        pool = await self._db.read(records.load_pool, feed.id, state, records.REACH)
        scores: dict[int, float] = {}
        if pool and state.basis == records.basis_of(feed):
            cascade = await asyncio.to_thread(
                Cascade, pool, state.topic, read_sentence(state.sentence).is_strict
            )
            line = threshold_of(feed)
            scores = {
                one.id: score
                for one, score in zip(pool, cascade.scores.tolist(), strict=True)
                if abs(score - one.score) > _NOTICEABLE or (score >= line) != (one.score >= line)
            }
        await self._settle(reader, feed, scores)

    async def _settle(self, reader: Reader, feed: Feed, scores: dict[int, float]) -> Moved:
        c = verdicts.c
        misplaced = select(c.id).where(
            c.feed_id == feed.id,
            c.wanted.is_(None),
            ~c.waiting,
            c.picked != (c.score >= threshold_of(feed)),
            c.judged_at > clock.now() - DROPPED_DAYS * clock.DAY,
        )

        if scores:
            await self._db.write(records.store_scores, scores, flush=False)
        ids = await self._db.read(lambda connection: connection.scalars(misplaced).all())
        moves = [await self._db.write(records.place, reader, feed, some) for some in batches(ids)]
        self._catalog.index_soon()
        return Moved(sum(added for added, _ in moves), sum(dropped for _, dropped in moves))

    async def _select(self, grant: Grant, feed: Feed, query: Select[Any]) -> VerdictList:
        _require(grant, feed, write=False)
        reader = await self._catalog.readers.of(grant)
        return await self._db.read(
            lambda connection: _shown(connection, reader, connection.execute(query).all())
        )


def _require(grant: Grant, feed: Feed, *, write: bool) -> None:
    grant.require("feeds:write" if write else "feeds:read")
    if feed.project_id != grant.project_id:
        raise NotFound(f"There is no feed {feed.slug}.")


def _of(feed: Feed) -> Select[Any]:
    """Those that have something to show."""
    c = verdicts.c
    has_entry, has_score = (
        c.entry.is_not(None) | c.item_id.is_not(None),
        ~c.waiting | c.picked | c.reading.is_not(None),
    )
    return select(verdicts).where(c.feed_id == feed.id, has_entry, has_score)


def _read_cursor(cursor: str) -> tuple[float, int]:
    try:
        score, id = cursor.split("_")
        if 0 <= float(score) <= 1 and 0 <= int(id) <= _MAX_ID:
            return float(score), int(id)
    except ValueError:
        pass
    raise Invalid("cursor: it is not the nextCursor of a list of verdicts.", field="cursor")


def _shown(connection: Connection, reader: Reader, rows: Sequence[Row[Any]]) -> list[Verdict]:
    entries = records.entries_of(connection, reader, rows)
    return [_verdict(row, entries[row.id]) for row in rows if row.id in entries]


def _why(row: Row[Any]) -> str:
    if row.why:
        return str(row.why)
    if row.wanted is not None:
        return "you said so"
    if not row.reading:
        return (
            "too far from the sentence to be read closely" if not row.picked else "like the others that match"
        )
    return "it reads like a match" if row.picked else "it does not read like a match"


def _verdict(row: Row[Any], entry: Entry) -> Verdict:
    return Verdict(
        id=row.id,
        title=entry.title,
        url=entry.url,
        teaser=teaser(entry.summary or plain_text((entry.body or "")[:4000])),
        source=entry.source,
        origin=entry.origin,
        by_model=entry.by_model,
        stream_title=entry.stream_title,
        published_at=entry.published_at,
        judged_at=clock.from_micros(row.judged_at),
        score=row.score,
        why=_why(row),
        picked=row.picked,
        wanted=row.wanted,
        item_id=None if row.item_id is None else str(row.item_id),
    )
