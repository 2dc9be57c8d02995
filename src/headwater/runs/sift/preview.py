"""What another sentence would add and drop. It goes through the same cascade, and stores only answers."""

import asyncio
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, select

from headwater.catalog.enrich.vectors import unpack_vectors
from headwater.catalog.reader import Reader
from headwater.errors import Invalid
from headwater.feeds.arrivals import Arrivals
from headwater.runs.context import Result, RunContext
from headwater.runs.sift import coverage, records, topic_change
from headwater.runs.sift.describing import Describer
from headwater.runs.sift.entry_text import EntryText
from headwater.runs.sift.intake import passes_filter, timely
from headwater.runs.sift.panel import Panel
from headwater.runs.sift.pool import Candidate, Topic
from headwater.runs.sift.sentence import read_sentence
from headwater.runs.sift.weighing import Weighing
from headwater.store.database import Database
from headwater.store.tables.verdicts import verdicts
from headwater.timeline.contract import Note
from headwater.timeline.entry import Entry

# A preview weighs this many of the latest entries and picks, and has at most `MAX_READ` of them read.
POOL, PICKS = 2000, 40
MAX_READ = 100
_SHOWN = 60


async def preview(run: RunContext, db: Database, arrivals: Arrivals, reader: Reader, panel: Panel) -> Result:
    feed, sentence = run.feed, read_sentence(str(run.input.get("prompt") or ""))
    if not sentence.text:
        raise Invalid("prompt: give the sentence to preview.", field="prompt")
    rows = await db.read(_latest, feed.id)
    entries = await db.read(records.entries_of, reader, list(rows.values()))
    notes: list[Note] = []
    if not rows:
        batch = await arrivals.read(reader.grant, feed, "sift", limit=POOL)
        entries, notes = dict(enumerate(timely(feed, batch))), batch.notes

    async def describe(describer: Describer) -> tuple[Topic | None, list[dict[str, Any]]]:
        return await describer.topic(), await describer.describe(list(entries.values()))

    async def load(ids: Sequence[int]) -> dict[int, Entry]:
        return entries

    topic, described = await panel.describing(sentence, describe)
    pool = [_candidate(id, rows.get(id), columns) for id, columns in zip(entries, described, strict=True)]
    state = await db.read(records.read_state, feed.id)
    if (instead := topic_change.corrections_under(state, sentence.text)) is not None:
        wanted = {correction.verdict_id: correction.wanted for correction in instead}
        for one in pool:
            one.wanted = wanted.get(one.id)
    threshold, remarks = records.threshold_of(feed), []
    shown: list[dict[str, Any]] = []
    if pool:
        weighing = await asyncio.to_thread(
            Weighing, pool, topic, sentence, await panel.judge(sentence, ()), load
        )
        async for _ in weighing.read(MAX_READ):
            read = len(weighing.notes)
            total = min(read + len(weighing.left()), MAX_READ)
            await run.report(f"previewed {read} of {total} entries", read, total)
        await weighing.second_opinions(threshold, MAX_READ)
        for n, why in weighing.notes.items():
            one, after = pool[n], weighing.score(n)
            entry = entries[one.id]
            picked = after >= threshold and passes_filter(feed, entry) if one.wanted is None else one.wanted
            passage = one.reading.passage if one.reading else 0
            shown.append(
                {
                    "title": entry.title,
                    "url": entry.url,
                    "origin": entry.origin,
                    "byModel": entry.by_model,
                    "before": one.score if rows else None,
                    "after": after,
                    "pickedBefore": one.picked,
                    "pickedAfter": picked,
                    "why": why or (EntryText(entry).reason(sentence.subject, passage) if picked else ""),
                }
            )
        remarks = weighing.remarks
    shown.sort(key=lambda one: (one["pickedBefore"] == one["pickedAfter"], -one["after"]))
    moves = [one["pickedAfter"] - one["pickedBefore"] for one in shown]
    covered = f"previewed the picks and the likeliest others: {len(shown)} of {len(pool):,} entries"
    return Result(
        " ".join([f"It would add {moves.count(1)} and drop {moves.count(-1)}.", *remarks, *panel.remarks]),
        "; ".join([covered, *coverage.unavailable(notes)]),
        {
            "prompt": sentence.text,
            "threshold": threshold,
            "entries": shown[: max(_SHOWN, len(moves) - moves.count(0))],
        },
    )


def _latest(connection: Connection, feed_id: int) -> dict[int, Row[Any]]:
    c = verdicts.c
    mine = (
        select(c.id, c.item_id, c.entry, c.score, c.picked, c.wanted)
        .where(c.feed_id == feed_id)
        .order_by(c.id.desc())
    )
    queries = (mine.where(c.picked).limit(PICKS), mine.where(~c.picked).limit(POOL))
    return {row.id: row for query in queries for row in connection.execute(query)}


def _candidate(id: int, row: Row[Any] | None, columns: dict[str, Any]) -> Candidate:
    one = Candidate(
        id, unpack_vectors([columns["vector"]])[0], columns["hits"], columns["is_foreign"], waiting=True
    )
    if row:
        one.wanted, one.picked, one.score = row.wanted, row.picked, row.score
    return one
