"""A sift run: take in the arrivals, have the likely ones read, and give every one its score."""

import asyncio
import functools
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from headwater.catalog.enrich.vectors import Vectors
from headwater.catalog.reader import Reader
from headwater.catalog.service import Catalog
from headwater.config.feed import Feed
from headwater.feeds.arrivals import Arrivals
from headwater.inference.service import Models
from headwater.markup import counted
from headwater.runs.context import Mode, Result, RunContext
from headwater.runs.sift import coverage, records, topic_change
from headwater.runs.sift.answers import Answers
from headwater.runs.sift.describing import Describer
from headwater.runs.sift.entry_text import EntryText
from headwater.runs.sift.intake import Intake
from headwater.runs.sift.judge import CORRECTIONS_SHOWN
from headwater.runs.sift.panel import Panel
from headwater.runs.sift.preview import preview
from headwater.runs.sift.questions import hash_of
from headwater.runs.sift.records import LastRun, Weighed
from headwater.runs.sift.sentence import read_sentence
from headwater.runs.sift.weighing import Weighing
from headwater.settings import Settings
from headwater.store.database import Database, batches
from headwater.timeline.entry import Entry

# Arrivals are weighed among this many of the latest entries.
POOL = 2000
# A score can still move while the judge reads on. One this far above the threshold is picked at once.
_SAFE_MARGIN = 0.2


class Sift:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        catalog: Catalog,
        vectors: Vectors,
        arrivals: Arrivals,
        models: Models,
    ) -> None:
        self._limit = settings.sift_limit
        self._db, self._catalog, self._vectors, self._arrivals, self._models = (
            db,
            catalog,
            vectors,
            arrivals,
            models,
        )

    async def applies_to(self, feed: Feed) -> bool:
        """A prompt feed that names nothing to read sifts the catalog, unless a model can drive the loop."""
        if feed.mode == "agent" and not feed.definition.has_inputs:
            return not await self._models.can_drive_loop()
        return feed.mode == "sift"

    def in_place_of(self, agent: Mode) -> Mode:
        async def either(run: RunContext) -> Result:
            return await (self.run if await self.applies_to(run.feed) else agent)(run)

        return either

    async def run(self, run: RunContext) -> Result:
        feed, panel = run.feed, self._panel(run)
        sentence = read_sentence(feed.definition.prompt or "")
        reader = await self._reader(run)
        reader.grant.require("catalog:write")
        if not feed.definition.has_inputs:
            reader.grant.require("catalog:read")
        intake = Intake(self._db, self._arrivals, reader, feed)
        before = await self._db.read(records.read_state, feed.id)
        if before.answered != feed.definition.prompt and (
            aside := await self._db.write(topic_change.switch_corrections, feed)
        ):
            panel.remarks.append(
                f"The topic is new, so it set aside {counted(aside, 'answer')} until the earlier one returns."
            )
        warming = asyncio.create_task(panel.warm_up()) if before.basis != records.basis_of(feed) else None
        try:
            await run.report("reading the streams")
            state = await panel.describing(sentence, functools.partial(self._take_in, run, intake))
        finally:
            if warming:
                warming.cancel()
        model, corrections = await panel.chat_model(), await self._db.read(records.corrections, feed.id)
        judge = hash_of(model and model.name, list(corrections.items()))
        total = await self._db.read(records.count_waiting, feed.id)
        result = Result(
            "Nothing new.", "; ".join([coverage.judged(0, 0), *coverage.unavailable(intake.notes)])
        )
        if (total or (state.judge and judge != state.judge)) and (
            pool := await self._db.read(records.load_pool, feed.id, state, POOL)
        ):
            shown = list(corrections)[:CORRECTIONS_SHOWN]
            entries = await self._db.read(records.load_entries, await self._reader(run), shown)
            examples = [
                (EntryText(entries[id]).for_model(""), sentence.text, corrections[id])
                for id in shown
                if id in entries
            ]
            weighing = await asyncio.to_thread(
                Weighing,
                pool,
                state.topic,
                sentence,
                await panel.judge(sentence, examples),
                functools.partial(self._load, run),
            )
            result = await self._judge(run, intake, weighing)
        if judge != state.judge:
            await self._db.write(records.write_state, feed, replace(state, judge=judge), flush=False)
        return replace(result, outcome=" ".join([result.outcome, *panel.remarks]))

    async def preview(self, run: RunContext) -> Result:
        return await preview(run, self._db, self._arrivals, await self._reader(run), self._panel(run))

    async def _take_in(self, run: RunContext, intake: Intake, describer: Describer) -> LastRun:
        feed = run.feed
        state = before = await self._db.read(records.read_state, feed.id)
        basis, inputs = records.basis_of(feed), records.inputs_hash(feed)
        if (basis, inputs) != (before.basis, before.inputs):
            await intake.restart(before)
            state = replace(state, inputs=inputs)
        if (basis, describer.embedder) != (before.basis, before.embedder):
            state = LastRun(
                sentence=feed.definition.prompt or "",
                basis=basis,
                inputs=inputs,
                embedder=describer.embedder,
                answered=before.answered,
                set_aside=before.set_aside,
            )
            if topic := await describer.topic():
                state = replace(
                    state, vector=topic.vector.tolist(), unrelated=topic.unrelated, related=topic.related
                )
        if (state.basis, state.embedder) != (before.basis, before.embedder) or await self._db.read(
            records.has_unranked_corrections, feed.id
        ):
            await intake.renew(describer)
        if state != before:
            await self._db.write(records.write_state, feed, state)
        async for taken in intake.take_arrivals(describer):
            await run.report(f"ranking {counted(taken, 'entry', 'entries')}")
        return state

    async def _judge(self, run: RunContext, intake: Intake, weighing: Weighing) -> Result:
        pool, feed = weighing.pool, run.feed
        mine = {n for n, one in enumerate(pool) if one.waiting}

        def covered(left: int, ended: bool) -> str:
            total = len(mine | weighing.notes.keys())
            parts = [coverage.judged(total - left, total, intake.cut_short)]
            if ended:
                parts += coverage.how_read(weighing, total - left)
                if left or intake.cut_short:
                    parts.append(f"{left:,}{' or more' * intake.cut_short} left for a later run")
            return "; ".join([*parts, *coverage.unavailable(intake.notes)])

        async def report(ended: bool = False) -> None:
            left, read = len(mine.intersection(weighing.left())), len(weighing.notes)
            await run.report(covered(left, ended), read, min(read + left, self._limit))

        try:
            await report()
            async for places in weighing.read(self._limit):
                await self._store(run, weighing, places, final=False)
                await weighing.teach(await self._db.read(records.corrections, feed.id))
                await report()
            await weighing.second_opinions(records.threshold_of(feed), self._limit)
            await weighing.teach(await self._db.read(records.corrections, feed.id))
        finally:
            # Also a run that fails or is cancelled names what it leaves.
            await report(ended=True)
        left = mine.intersection(weighing.left())
        done = (mine | weighing.notes.keys()) - left
        await self._store(run, weighing, done, final=True)
        picked = sum(pool[n].picked for n in done)
        outcome = (
            f"Picked {picked:,} of {counted(len(done), 'entry', 'entries')}." if done else "Nothing new."
        )
        foreign = sum(pool[n].foreign and not weighing.is_trusted for n in done)
        remarks = [*weighing.remarks, *coverage.on_language(foreign, len(done))]
        return Result(" ".join([outcome, *remarks]), covered(len(left), ended=True))

    async def _store(self, run: RunContext, weighing: Weighing, places: Iterable[int], final: bool) -> None:
        reader = await self._reader(run)
        # The reader may have moved the threshold meanwhile.
        feed = reader.project.feeds_by_id[run.feed.id]
        threshold, outcomes = records.threshold_of(feed), []
        for n in places:
            one = weighing.pool[n]
            one.score = weighing.score(n)
            one.waiting = not final and one.score < threshold + _SAFE_MARGIN
            outcomes.append(Weighed(one, weighing.notes.get(n)))
        # Each write holds the catalog's lock, so none may be long.
        for some in batches(outcomes):
            await self._db.write(records.store_outcomes, reader, feed, some, flush=False)
        for one, _ in outcomes:
            if not one.waiting:
                one.picked = one.score >= threshold if one.wanted is None else one.wanted
        self._catalog.index_soon()

    async def _load(self, run: RunContext, ids: Sequence[int]) -> dict[int, Entry]:
        return await self._db.read(records.load_entries, await self._reader(run), ids)

    async def _reader(self, run: RunContext) -> Reader:
        """With the owner's rights and content policy as they are at this moment."""
        return await self._catalog.readers.of(await run.grant())

    def _panel(self, run: RunContext) -> Panel:
        return Panel(run, self._models, self._vectors, Answers(self._db, run.feed.project_id))
