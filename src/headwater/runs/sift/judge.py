"""Reading one story against one sentence, with whatever there is: a chat model, the classifier, or keywords.

A chat model that passed the quiz is the judge. Otherwise the classifier is, and the chat model reads the
numbers and gives second opinions. So connecting a weak model takes nothing away.
"""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from headwater.runs.sift.entry_text import EntryText
from headwater.runs.sift.numbers import compare
from headwater.runs.sift.pool import Reading
from headwater.runs.sift.questions import Example, Questions, Unreadable
from headwater.runs.sift.ranking import probability
from headwater.runs.sift.samples import BACKGROUND, QUIZ
from headwater.runs.sift.scoring import UNMET
from headwater.runs.sift.sentence import Clause, Sentence
from headwater.runs.sift.skill import Skill, weight_of
from headwater.runs.sift.words import keywords

# It gives the log-odds that a claim follows from a text.
Classify = Callable[[str, str], Awaitable[float]]

CORRECTIONS_SHOWN = 6
# Below this chance of being on the topic, numbers and exclusions are not worth a question.
_HOPELESS = 0.01
# Below this one, an entry is seldom picked.
_WORTH_A_REASON = 0.2
# In the classifier's log-odds. A passage further down is less often what a story is about.
_FURTHER_DOWN = 1.5
# A story need not be mainly about a thing to be ruled out by it, so a faint answer is enough.
_EXCLUDED_FROM = -5.0


class Judge:
    def __init__(self, sentence: Sentence, questions: Questions | None) -> None:
        self.skill = Skill(0)
        self.classify: Classify | None = None
        self._sentence = sentence
        self.questions = questions

    @property
    def model(self) -> str:
        return self.questions.model_id if self.questions else ""

    @property
    def is_trusted(self) -> bool:
        return self.skill.trust == 1

    @property
    def asks_model(self) -> bool:
        """Whether reading a story takes a chat model's time."""
        return bool(self.questions) and (not self.classify or self._sentence.has_conditions)

    def has_read(self, reading: Reading | None) -> bool:
        """Whether a reading is as good as a new one would be."""
        return (
            reading is not None and reading.model == self.model and (reading.classified or not self.classify)
        )

    async def prepare(self, corrections: Sequence[Example]) -> None:
        """Gives the chat model its quiz, whose answers are remembered."""
        if not self.questions:
            return
        opinions = [await self.questions.is_about(story, topic) for story, topic, _ in QUIZ]
        self.skill = Skill.shown_by(opinions, [truth for _, _, truth in QUIZ])
        numbers = self._sentence.has_conditions
        shown = []
        # Examples would move a small model's odds off the scale that the quiz measured.
        for story, topic, wanted in corrections if self.is_trusted and not numbers else ():
            # A story that the model declines would make it decline every question that shows it.
            with suppress(Unreadable):
                await self.questions.is_about(story, topic)
                shown.append((story, topic, wanted))
        self.questions.open_with(numbers=numbers, corrections=shown)

    async def read(self, story: EntryText) -> tuple[Reading, list[str]]:
        """With what a reader would want to be told of it."""
        wanted, excluded = self._sentence.wanted, self._sentence.excluded
        if self.is_trusted and not self._sentence.has_conditions:
            wanted, excluded = (Clause(self._sentence.text),), ()
        results = [await self._meets(story, part) for part in wanted]
        reading, notes = max(results, key=lambda result: _chance(result[0]) * result[0].passes)
        if excluded and _chance(reading) * reading.passes < _HOPELESS:
            return replace(reading, passes=UNMET), notes
        for part in excluded:
            against, reasons = await self._meets(story, part)
            ruled_out = _rules_out(story, part, against) * against.passes
            reading = replace(reading, passes=reading.passes * (1 - ruled_out))
            if ruled_out > 0.25:
                name = f"“{part.topic}”" if part.topic else reasons[-1]
                notes.append(f"{'ruled out' if ruled_out >= 0.5 else 'may be ruled out'}: {name}")
        return reading, notes

    async def with_passage(self, story: EntryText, reading: Reading) -> Reading:
        """Where no keyword points to a passage of a likely pick, it is the first that matches by itself."""
        subject = self._sentence.subject
        if self.classify and subject and _chance(reading) * reading.passes > _WORTH_A_REASON:
            passages = story.passages(subject)
            for n, passage in enumerate(passages if len(passages) > 1 else ()):
                if await self.classify(passage, claim_of(subject)) > 0:
                    return replace(reading, passage=n)
        return reading

    async def second_opinion(self, story: EntryText, reading: Reading) -> Reading:
        assert self.questions
        subject = self._sentence.subject
        opinion = await self.questions.is_about(story.for_model(subject), subject)
        return replace(reading, opinion=weight_of(opinion), trust=self.skill.trust)

    async def _meets(self, story: EntryText, part: Clause) -> tuple[Reading, list[str]]:
        reading, notes = await self._on_topic(story, part), list[str]()
        for condition, phrase in part.conditions:
            if _chance(reading) < _HOPELESS or reading.passes < 1:
                return replace(reading, passes=UNMET), notes
            holds, note = await compare(story, condition, phrase, self.questions)
            reading = replace(reading, passes=1 if holds else UNMET)
            notes.append(note)
        return reading, notes

    async def _on_topic(self, story: EntryText, part: Clause) -> Reading:
        questions = self.questions
        reading = Reading(self.model, classified=bool(self.classify))
        if not part.topic:
            return reading
        if self.is_trusted and questions:
            opinion = await questions.is_about(story.for_model(part.subject), part.topic)
            return replace(reading, opinion=weight_of(opinion), trust=1)
        if self.classify:
            claim = claim_of(part.subject)
            odds = await self.classify(story.lead, claim)
            if passage := story.further_down(part.subject):
                odds = max(odds, await self.classify(passage, claim) - _FURTHER_DOWN)
            return replace(reading, odds=odds)
        if questions and not self.skill.agrees_to_all:
            background = [await questions.is_about(text, part.topic) for text in BACKGROUND]
            opinion = await questions.is_about(story.for_model(part.subject), part.topic)
            return replace(reading, odds=self.skill.as_classifier(opinion, background))
        return reading


def claim_of(subject: str) -> str:
    return f"This text is about {subject}."


def _chance(reading: Reading) -> float:
    """That the story is on the topic, by the judge alone."""
    if reading.opinion is not None:
        return float(probability(2 * reading.opinion))
    return 1 if reading.odds is None else float(probability(reading.odds / 2))


def _rules_out(story: EntryText, part: Clause, reading: Reading) -> float:
    if reading.opinion is not None or not part.topic:
        return _chance(reading)
    words = keywords(part.subject).keys()
    share = len(words & keywords(story.lead).keys()) / (len(words) or 1)
    if reading.odds is None:
        return 0.95 * bool(share)
    return float(probability(0.6 * (reading.odds - _EXCLUDED_FROM) + 2 * share))
