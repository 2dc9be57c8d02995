"""A feed's verdicts in the database. These functions run inside the caller's transaction."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Struct
from sqlalchemy import Connection, Row, bindparam, func, select, update

from headwater import clock
from headwater.catalog import numbers, picks
from headwater.catalog.enrich.vectors import unpack_vectors
from headwater.catalog.hiding import hide_secrets
from headwater.catalog.reader import Reader
from headwater.config.feed import Feed
from headwater.errors import NotFound
from headwater.markup import storable
from headwater.runs.sift.entry_text import EntryText
from headwater.runs.sift.learning import MAX_CORRECTIONS
from headwater.runs.sift.pool import Candidate, Reading, Topic
from headwater.runs.sift.questions import hash_of
from headwater.runs.sift.sentence import read_sentence
from headwater.store.database import batches, upsert
from headwater.store.tables.verdicts import sift_states, verdicts
from headwater.timeline.entry import Entry

DEFAULT_THRESHOLD = 0.5
# How many of a feed's latest verdicts a correction or a new sentence reaches, besides its picks.
REACH = 10_000

_decode_entry = msgspec.json.Decoder(Entry).decode
_decode_reading = msgspec.json.Decoder(Reading).decode


class Correction(NamedTuple):
    verdict_id: int
    wanted: bool
    at: int | None


class LastRun(Struct, frozen=True, kw_only=True):
    """What the last run went by."""

    sentence: str = ""
    # Hashes: of the sentence and filter, of what the feed reads, and of the chat model and the corrections.
    basis: str = ""
    inputs: str = ""
    judge: str = ""
    embedder: str = ""
    vector: list[float] = []
    unrelated: float = 0
    related: float = 1
    # The sentence that the corrections are for, and those that were made for other topics, by their sentence.
    answered: str = ""
    set_aside: dict[str, list[Correction]] = {}

    @property
    def topic(self) -> Topic | None:
        return Topic(np.array(self.vector, np.float32), self.unrelated, self.related) if self.vector else None


class Weighed(NamedTuple):
    """What a run has found out about one candidate."""

    candidate: Candidate
    # None leaves the stored one.
    why: str | None = None


def threshold_of(feed: Feed) -> float:
    threshold = feed.definition.threshold
    return DEFAULT_THRESHOLD if threshold is None else threshold


def basis_of(feed: Feed) -> str:
    return hash_of(feed.definition.prompt, feed.definition.filter)


def inputs_hash(feed: Feed) -> str:
    return hash_of(sorted(feed.subscription_ids), sorted(feed.included_ids))


def read_state(connection: Connection, feed_id: int) -> LastRun:
    stored = connection.scalar(select(sift_states.c.state).where(sift_states.c.feed_id == feed_id))
    return msgspec.json.decode(stored, type=LastRun) if stored else LastRun()


def write_state(connection: Connection, feed: Feed, state: LastRun) -> None:
    picks.slug_of(connection, feed.project_id, feed.id)
    columns = {"state": msgspec.json.encode(state).decode()}
    row = upsert(connection, sift_states).values(feed_id=feed.id, **columns)
    connection.execute(row.on_conflict_do_update(index_elements=["feed_id"], set_=columns))


def count_waiting(connection: Connection, feed_id: int) -> int:
    return (
        connection.scalar(select(func.count()).select_from(verdicts).filter_by(feed_id=feed_id, waiting=True))
        or 0
    )


def corrections(connection: Connection, feed_id: int) -> dict[int, bool]:
    """The latest, newest first, by the id of their verdict."""
    query = select(verdicts.c.id, verdicts.c.wanted).where(
        verdicts.c.feed_id == feed_id, verdicts.c.corrected_at.is_not(None)
    )
    latest = query.order_by(verdicts.c.corrected_at.desc()).limit(MAX_CORRECTIONS)
    return dict(connection.execute(latest).all())


def has_unranked_corrections(connection: Connection, feed_id: int) -> bool:
    """A verdict from before an upgrade gets its vector only once it is corrected."""
    c = verdicts.c
    query = select(c.id).where(
        c.feed_id == feed_id,
        c.corrected_at.is_not(None),
        c.hits.is_(None),
        c.item_id.is_not(None) | c.entry.is_not(None),
    )
    return connection.scalar(query.limit(1)) is not None


def load_pool(connection: Connection, feed_id: int, state: LastRun, latest: int) -> list[Candidate]:
    """The latest verdicts, with all that wait or were corrected."""
    c = verdicts.c
    mine = select(
        c.id, c.vector, c.hits, c.is_foreign, c.reading, c.wanted, c.picked, c.score, c.waiting
    ).where(c.feed_id == feed_id, c.basis == state.basis, c.embedder == state.embedder)
    rows = list(connection.execute(mine.order_by(c.id.desc()).limit(latest)))
    if len(rows) == latest:
        earlier = mine.where(c.id < rows[-1].id)
        taught = c.id.in_(corrections(connection, feed_id))
        rows += connection.execute(earlier.where(c.waiting.is_(True)).limit(2 * REACH))
        rows += connection.execute(earlier.where(taught, ~c.waiting))
    vectors = unpack_vectors([row[1] for row in rows]) if rows else ()
    return [
        Candidate(id, vector, hits, foreign, _decode_reading(reading) if reading else None, *rest)
        for (id, _, hits, foreign, reading, *rest), vector in zip(rows, vectors, strict=True)
    ]


def entries_of(
    connection: Connection, reader: Reader, rows: Sequence[Row[*tuple[Any, ...]]]
) -> dict[int, Entry]:
    """By the id of their verdict, without those that are gone or that content policy hides."""
    items = reader.load(connection, [row.item_id for row in rows if row.item_id and not row.entry])
    found = ((row.id, _decode_entry(row.entry) if row.entry else items.get(row.item_id)) for row in rows)
    return {id: entry for id, entry in found if entry and reader.allows(entry)}


def load_entries(connection: Connection, reader: Reader, ids: Sequence[int]) -> dict[int, Entry]:
    query = select(verdicts.c.id, verdicts.c.item_id, verdicts.c.entry)
    rows = [row for some in batches(ids) for row in connection.execute(query.where(verdicts.c.id.in_(some)))]
    return entries_of(connection, reader, rows)


def store_outcomes(connection: Connection, reader: Reader, feed: Feed, outcomes: Sequence[Weighed]) -> None:
    numbers.lock_catalog(connection)
    changing = update(verdicts).where(verdicts.c.id == bindparam("which"))
    scores = [
        {"which": one.id, "score": one.score, "waiting": one.waiting, "judged_at": clock.now()}
        for one, _ in outcomes
    ]
    readings = [
        {"which": one.id, "reading": msgspec.json.encode(one.reading).decode(), "why": storable(why)}
        for one, why in outcomes
        if why is not None
    ]
    if scores:
        connection.execute(changing, scores)
    if readings:
        connection.execute(changing, readings)
    place(
        connection,
        reader,
        feed,
        [
            one.id
            for one, _ in outcomes
            if not one.waiting and (one.picked or one.wanted or one.score >= threshold_of(feed))
        ],
    )


def store_scores(connection: Connection, scores: Mapping[int, float]) -> None:
    # Under this lock, two answers cannot change the same rows in opposite orders.
    numbers.lock_catalog(connection)
    changing = update(verdicts).where(verdicts.c.id == bindparam("which"))
    connection.execute(changing, [{"which": id, "score": score} for id, score in scores.items()])


def place(connection: Connection, reader: Reader, feed: Feed, ids: Sequence[int]) -> tuple[int, int]:
    """Picks each that the reader wants or, without a correction, that reaches the threshold; drops the rest.

    Returns how many more are picked, and how many were dropped.
    """
    numbers.lock_catalog(connection)
    c, subject, added, dropped = verdicts.c, read_sentence(feed.definition.prompt or "").subject, 0, 0
    query = select(c.id, c.item_id, c.entry, c.score, c.wanted, c.picked, c.reading)
    for some in batches(ids):
        rows = connection.execute(query.where(c.id.in_(some)).order_by(c.score.desc())).all()
        picking = [
            row for row in rows if (row.score >= threshold_of(feed) if row.wanted is None else row.wanted)
        ]
        entries, staying = entries_of(connection, reader, picking), {row.id for row in picking}
        for row in rows:
            this = update(verdicts).where(c.id == row.id)
            if entry := entries.get(row.id):
                reason = _reason(reader, entry, subject, row.reading)
                try:
                    id = picks.pick(connection, reader, feed.id, entry, reason, row.score)
                except NotFound:
                    continue
                connection.execute(this.values(picked=True, item_id=id))
                added += not row.picked
            elif row.picked and row.id not in staying:
                picks.unpick(connection, feed.project_id, feed.id, row.item_id or 0)
                connection.execute(this.values(picked=False))
                dropped += 1
    return added, dropped


def _reason(reader: Reader, entry: Entry, subject: str, reading: str | None) -> str:
    """Everyone is shown it, so it holds no private address even if this reader may see one."""
    secrets = reader.project.all_secrets
    story = EntryText(hide_secrets(entry, secrets) if secrets else entry)
    return story.reason(subject, _decode_reading(reading).passage if reading else 0)
