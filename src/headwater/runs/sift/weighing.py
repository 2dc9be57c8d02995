"""Having the judge read what the cascade asks for. A run and a preview both do this."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence

import numpy as np

from headwater.inference.embedded.process import ModelMissing
from headwater.inference.errors import ModelError
from headwater.markup import counted, teaser
from headwater.runs.sift.cascade import Cascade
from headwater.runs.sift.entry_text import EntryText
from headwater.runs.sift.judge import Judge
from headwater.runs.sift.pool import Candidate, Reading, Topic
from headwater.runs.sift.questions import Unreadable
from headwater.runs.sift.ranking import log_odds_of
from headwater.runs.sift.sentence import Sentence
from headwater.timeline.entry import Entry

# It gives the entries of the candidates with these ids, as far as they may still be read.
Load = Callable[[Sequence[int]], Awaitable[Mapping[int, Entry]]]

# The classifier reads this many between two refits. A chat model is slow enough for one at a time.
_BATCH = 8
_UNREADABLE_IN_A_ROW = 3
_NAMED = 3


class Weighing:
    def __init__(
        self, pool: Sequence[Candidate], topic: Topic | None, sentence: Sentence, judge: Judge, load: Load
    ) -> None:
        self.pool = pool
        self.is_trusted = judge.is_trusted
        self.cascade = Cascade(pool, topic, sentence.is_strict)
        # By their place in the pool: the entries that were read now, and what there is to say of each.
        self.notes: dict[int, str] = {}
        self.remarks: list[str] = []
        self._topic, self._sentence, self._judge, self._load = topic, sentence, judge, load
        self._declined: dict[int, tuple[str, str]] = {}
        self._declined_in_a_row = 0

    @property
    def has_judge(self) -> bool:
        return bool(self._judge.classify or self._judge.questions)

    def left(self) -> list[int]:
        """The places of the entries that the judge should still read."""
        unread = np.array(
            [
                (one.waiting or one.wanted is None) and not self._judge.has_read(one.reading)
                for one in self.pool
            ]
        )
        unread[list(self._declined)] = False
        return self.cascade.to_read(unread)

    async def teach(self, corrections: Mapping[int, bool]) -> None:
        """Takes in the reader's corrections as they are now."""
        if any(one.wanted != corrections.get(one.id) for one in self.pool):
            for one in self.pool:
                one.wanted = corrections.get(one.id)
            self.cascade = await asyncio.to_thread(Cascade, self.pool, self._topic, self._sentence.is_strict)

    async def read(self, limit: int) -> AsyncIterator[list[int]]:
        """Yields the places of the entries that it has just read."""
        while (room := limit - len(self.notes)) > 0 and (places := self.left()):
            places = places[: 1 if self._judge.asks_model else min(_BATCH, room)]
            entries = await self._load([self.pool[n].id for n in places])
            read = [n for n in places if await self._read(n, entries.get(self.pool[n].id))]
            await asyncio.to_thread(self.cascade.refit)
            yield read
        if self._declined:
            yield await self._give_up_on_declined()

    async def second_opinions(self, threshold: float, limit: int) -> None:
        """A chat model that is not trusted to judge may still tip the close calls."""
        judge = self._judge
        if not (judge.classify and judge.skill.trust and self._topic):
            return
        close = self.cascade.close_calls(float(log_odds_of(threshold)), judge.skill.trust)
        places = [n for n in close if n in self.notes and self.pool[n].wanted is None][:limit]
        entries = await self._load([self.pool[n].id for n in places])
        for one in (self.pool[n] for n in places):
            try:
                if one.reading and one.id in entries:
                    one.reading = await judge.second_opinion(EntryText(entries[one.id]), one.reading)
            except Unreadable:
                continue
            except ModelError as error:
                self.remarks.append(f"{error.message} The built-in judge worked without it.")
                break
        await asyncio.to_thread(self.cascade.refit)

    def score(self, place: int) -> float:
        return float(self.cascade.scores[place])

    async def _read(self, place: int, entry: Entry | None) -> bool:
        if entry is None:
            self._set_aside(place, "it is gone, or hidden")
            return True
        try:
            story = await asyncio.to_thread(EntryText, entry)
            reading, notes = await self._judge.read(story)
            self.pool[place].reading = await self._judge.with_passage(story, reading)
        except ModelMissing as error:
            self._judge.classify = None
            instead = "The connected model judged" if self._judge.questions else "Entries were judged"
            self.remarks.append(f"{error.message} {instead} without it.")
            return False
        except Unreadable as error:
            self._declined[place] = (entry.title, error.message)
            self._declined_in_a_row += 1
            if self._declined_in_a_row % _UNREADABLE_IN_A_ROW == 0:
                await self._check_model()
            return False
        self.notes[place], self._declined_in_a_row = "; ".join(notes), 0
        return True

    async def _give_up_on_declined(self) -> list[int]:
        """They are named once and not asked about again, provided that the fault is not the model's."""
        if self._declined_in_a_row:
            await self._check_model()
        for place in self._declined:
            self._set_aside(place, "the model gave no answer about it")
        titles, causes = zip(*self._declined.values(), strict=True)
        named = ", ".join(f"“{teaser(title, 80)}”" for title in titles[:_NAMED]) + " and more" * (
            len(titles) > _NAMED
        )
        self.remarks.append(f"{counted(len(titles), 'entry', 'entries')} got no answer: {named}. {causes[0]}")
        await asyncio.to_thread(self.cascade.refit)
        return list(self._declined)

    def _set_aside(self, place: int, why: str) -> None:
        self.pool[place].reading, self.notes[place] = (
            Reading(self._judge.model, classified=True, passes=0),
            why,
        )

    async def _check_model(self) -> None:
        assert self._judge.questions
        await self._judge.questions.check_model()
