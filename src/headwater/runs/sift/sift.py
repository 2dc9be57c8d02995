"""A sift run, and the preview of an edited sentence."""

import asyncio
import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from headwater import clock
from headwater.errors import Invalid
from headwater.feeds.arrivals import Arrivals
from headwater.feeds.paging.pager import Pager
from headwater.feeds.paging.request import PageRequest
from headwater.feeds.service import Feeds
from headwater.inference.errors import ModelError
from headwater.inference.models import Models
from headwater.markup import counted, storable
from headwater.runs.context import Halted, Result, RunContext
from headwater.runs.sift.intake import Intake, Waiting
from headwater.runs.sift.judge import Judge
from headwater.runs.sift.learning import MAX_CORRECTIONS, Correction
from headwater.runs.sift.ledger import Ledger
from headwater.runs.sift.questions import Questions, Unreadable, digest
from headwater.runs.sift.stories import Story, text_of
from headwater.runs.sift.verdicts import Verdicts, threshold_of
from headwater.settings import Settings
from headwater.timeline.contract import Note
from headwater.timeline.entry import Entry

# A preview judges this many of the picks, and this many of the rest, chosen from the latest `PREVIEW_POOL`.
PREVIEW_SIZE = 20
PREVIEW_POOL = 500

_UNREADABLE_IN_A_ROW = 3
_STREAMS_NAMED = 5


@dataclass
class _Progress:
    intake: Intake
    total: int
    judged: int
    picked: int
    # The keys of the entries that no longer wait.
    settled: set[str] = field(default_factory=set)

    def coverage(self, ended: bool) -> str:
        more = self.intake.cut_short
        parts = [f"judged {self.judged:,} of {'at least ' * more}{counted(self.total, 'entry', 'entries')}"]
        if ended and (self.total > self.judged or more):
            parts.append(f"{self.total - self.judged:,}{' or more' * more} left for a later run")
        return "; ".join([*parts, *_unavailable(self.intake.notes.values())])

    async def report(self, run: RunContext, limit: int, ended: bool = False) -> None:
        await run.report(self.coverage(ended), self.judged, min(self.total, limit))


class Sift:
    def __init__(
        self,
        settings: Settings,
        feeds: Feeds,
        pager: Pager,
        arrivals: Arrivals,
        verdicts: Verdicts,
        models: Models,
    ) -> None:
        self._arrivals = arrivals
        self._limit = settings.sift_limit
        self._feeds, self._pager, self._verdicts, self._models = feeds, pager, verdicts, models

    async def run(self, run: RunContext) -> Result:
        ledger = Ledger(self._verdicts.db, run.feed)
        judge, questions, basis = await self._judge(run, ledger, run.feed.definition.prompt or "")
        # After a crash the run starts again, and what it had judged is no longer waiting.
        judged, picked = await ledger.tally(clock.to_micros(run.started_at))
        await run.report("reading the streams")
        await self._verdicts.settle(await self._feeds.by_id(run.feed.id) or run.feed)
        intake = Intake(self._arrivals, ledger, await run.grant(), run.feed, basis)
        await intake.gather(self._limit)
        progress = _Progress(intake, judged + len(intake.waiting), judged, picked)
        try:
            unreadable = await self._judge_waiting(run, judge, questions, basis, progress)
        finally:
            # Also a run that fails or is cancelled names what it leaves.
            await progress.report(run, self._limit, ended=True)
        await intake.advance([one for one in intake.waiting if one.key not in progress.settled])
        if unreadable and not progress.judged:
            raise ModelError(f"No entry could be judged. {unreadable}")
        outcome = f"Picked {progress.picked:,} of {counted(progress.judged, 'entry', 'entries')}."
        remarks = filter(None, (judge.warning, unreadable))
        return Result(
            " ".join([outcome if progress.total else "Nothing new.", *remarks]), progress.coverage(True)
        )

    async def _judge_waiting(
        self, run: RunContext, judge: Judge, questions: Questions, basis: str, progress: _Progress
    ) -> str | None:
        """Returns the reason, if the model left an entry without an answer."""
        unreadable, in_a_row, stamp = None, 0, None
        await progress.report(run, self._limit)
        for waiting, story in await _likeliest_first(judge, progress.intake.waiting):
            if progress.judged >= self._limit:
                break
            if not await self._verdicts.allows(run.feed, waiting.entry):
                progress.total -= 1
                progress.settled.add(waiting.key)
                continue
            if stamp != (stamp := await self._verdicts.correction_stamp(run.feed)):
                await self._teach(run, judge, basis)
            try:
                judgement = await judge.judge(story)
            except Unreadable as error:
                unreadable, in_a_row = error.message, in_a_row + 1
                if in_a_row % _UNREADABLE_IN_A_ROW == 0:
                    await questions.check_model()
                continue
            # The reader may have moved the threshold meanwhile.
            if not (feed := await self._feeds.by_id(run.feed.id)):
                raise Halted("cancelled", "The feed was deleted.")
            hashes = {"stream": waiting.stream, "story": waiting.story, "basis": basis}
            scores = {"score": judgement.score, "prior": judgement.prior, "why": storable(judgement.why)}
            progress.picked += await self._verdicts.record(
                feed, run.id, waiting.entry, waiting.key, **hashes, **scores
            )
            progress.judged, in_a_row = progress.judged + 1, 0
            progress.settled.add(waiting.key)
            await progress.report(run, self._limit)
        return unreadable

    async def preview(self, run: RunContext) -> Result:
        """Judges a sample under `run.input["prompt"]`. Only the model's answers are kept."""
        feed, sentence = run.feed, str(run.input.get("prompt") or "").strip()
        if not sentence:
            raise Invalid("prompt: give the sentence to preview.", field="prompt")
        judge, _, basis = await self._judge(run, Ledger(self._verdicts.db, feed), sentence)
        await self._teach(run, judge, basis)
        picks = [(j.entry, j.row) for j in await self._verdicts.recent(feed, True, PREVIEW_SIZE)]
        others = [(j.entry, j.row) for j in await self._verdicts.recent(feed, False, PREVIEW_POOL)]
        pool: list[tuple[Entry, Any]] = [*picks, *others]
        notes: list[Note] = []
        if not pool:
            request = PageRequest(feed=feed.slug)
            reading = await self._pager.read(
                await run.grant(), request, PREVIEW_POOL, patient=True, inputs=True
            )
            pool, notes = [(entry, None) for entry in reading.entries], reading.notes
        stories = await judge.read(await asyncio.to_thread(lambda: [text_of(entry) for entry, _ in pool]))
        rest = sorted(range(len(picks), len(pool)), key=lambda n: -judge.likelihood(stories[n]))
        chosen, threshold = [*range(len(picks)), *rest[:PREVIEW_SIZE]], threshold_of(feed)
        entries: list[dict[str, Any]] = []
        for n in chosen:
            await run.report(f"previewed {len(entries)} of {len(chosen)} entries", len(entries), len(chosen))
            (entry, row), after = pool[n], await judge.judge(stories[n])
            entries.append(
                {
                    "title": entry.title,
                    "url": entry.url,
                    "origin": entry.origin,
                    "before": row.score if row else None,
                    "after": after.score,
                    "pickedBefore": bool(row and row.picked),
                    "pickedAfter": row.wanted if row and row.wanted is not None else after.score >= threshold,
                    "why": after.why,
                }
            )
        entries.sort(key=lambda one: (one["pickedBefore"] == one["pickedAfter"], -one["after"]))
        moves = [one["pickedAfter"] - one["pickedBefore"] for one in entries]
        coverage = f"previewed the picks and the likeliest others: {len(entries)} of {len(pool):,} entries"
        return Result(
            f"It would add {moves.count(1)} and drop {moves.count(-1)}.",
            "; ".join([coverage, *_unavailable(notes)]),
            {"prompt": sentence, "threshold": threshold, "entries": entries},
        )

    async def _judge(self, run: RunContext, ledger: Ledger, sentence: str) -> tuple[Judge, Questions, str]:
        """With the hash of what its verdicts rest on."""
        model = await self._models.for_role("fast")
        questions = Questions(functools.partial(run.chat, model), ledger, model.name)
        return (
            Judge(sentence, questions, await self._models.embedder()),
            questions,
            digest(sentence, model.name),
        )

    async def _teach(self, run: RunContext, judge: Judge, basis: str) -> None:
        corrected = await self._verdicts.corrected(run.feed, MAX_CORRECTIONS)
        stories = await judge.read([text_of(one.entry) for one in corrected])
        corrections = [
            Correction(story, one.row.wanted, one.row.prior if one.row.basis == basis else None)
            for one, story in zip(corrected, stories, strict=True)
        ]
        await asyncio.to_thread(judge.learn, corrections)


async def _likeliest_first(judge: Judge, waiting: Sequence[Waiting]) -> list[tuple[Waiting, Story]]:
    if not waiting:
        return []
    pairs = zip(waiting, await judge.read([one.text for one in waiting]), strict=True)
    return await asyncio.to_thread(sorted, pairs, key=lambda pair: -judge.likelihood(pair[1]))


def _unavailable(notes: Collection[Note]) -> list[str]:
    names = [note.stream_title or note.source for note in notes]
    more = f" and {len(names) - _STREAMS_NAMED:,} more" * (len(names) > _STREAMS_NAMED)
    named = ", ".join(names[:_STREAMS_NAMED])
    return [f"{counted(len(names), 'stream')} unavailable ({named}{more})"] if names else []
