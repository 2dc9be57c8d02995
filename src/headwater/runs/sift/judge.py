"""One sentence, one model: the score of a story, and why."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct

from headwater.inference.embedding import Embedder
from headwater.runs.sift.conditions import Condition, named_in, without_asides
from headwater.runs.sift.learning import Correction, Lessons
from headwater.runs.sift.questions import Opinion, Questions
from headwater.runs.sift.samples import BACKGROUND, QUIZ
from headwater.runs.sift.scoring import Hints, Signals, Skill, log_odds_of, probability
from headwater.runs.sift.sentence import Part, read_sentence
from headwater.runs.sift.stories import Story, cosine, read_stories, similarity_unit
from headwater.runs.sift.words import keywords

# How sure it is that a story meets a part that names no topic.
_ANYTHING = 0.95
# What is left of a score when a number is wrong or missing.
_UNMET = 0.05
# Below this, further questions could only lower a score that is already far from any useful threshold.
_HOPELESS = 0.1
# In log-odds. To a small model, any story on the wanted topic looks a little like its excluded neighbour.
_EXCLUSION_MARGIN = 1.0
_CORRECTIONS_SHOWN = 6
_MAX_PASSAGES = 5


class Judgement(Struct, frozen=True):
    score: float
    # The log-odds before learning from corrections.
    prior: float
    why: str


@dataclass
class _Topic:
    story: Story
    words: dict[str, str]
    usual_similarity: float
    background: list[Opinion] | None = None


class Judge:
    def __init__(self, sentence: str, questions: Questions, embedder: Embedder | None) -> None:
        self._sentence = read_sentence(sentence)
        self._questions = questions
        self._embedder = embedder
        self._topics: dict[str, _Topic] = {}
        self._unit = 1.0
        self._skill: Skill | None = None
        self._corrections: Sequence[Correction] = ()
        self._lessons = Lessons(())

    async def read(self, texts: Sequence[tuple[str, str]]) -> list[Story]:
        """Readies stories for `likelihood` and `judge`. The chat model is not asked."""
        if not self._topics:
            self._unit = await similarity_unit(self._embedder)
            background = await read_stories([(text, "") for text in BACKGROUND], self._embedder)
            parts = (*self._sentence.wanted, *self._sentence.excluded, Part(self._sentence.text))
            for story in await read_stories([(part.topic, "") for part in parts], self._embedder):
                usual = statistics.fmean(cosine(story, other) or 0 for other in background)
                self._topics[story.lead] = _Topic(story, keywords(story.lead), usual)
        return await read_stories(texts, self._embedder)

    def learn(self, corrections: Sequence[Correction]) -> None:
        """Newest first."""
        self._corrections, self._lessons = corrections, Lessons(corrections)

    @property
    def warning(self) -> str | None:
        if self._skill and self._skill.agrees_to_all:
            return "The model says yes to everything, so keywords and similarity decided. Try another model."
        return None

    def likelihood(self, story: Story) -> float:
        return max(self._hints(story, part.topic).log_odds for part in self._sentence.wanted)

    async def judge(self, story: Story) -> Judgement:
        wanted, excluded = self._sentence.wanted, self._sentence.excluded
        skill = await self._prepare()
        if skill.trust == 1 and not self._sentence.has_conditions:
            wanted, excluded = (Part(self._sentence.text),), ()
        score, why = max([await self._meets(story, part) for part in wanted])
        for part in excluded if score >= _HOPELESS else ():
            ruled_out, reasons = await self._meets(story, part, _EXCLUSION_MARGIN * (1 - skill.trust))
            score *= 1 - ruled_out
            if ruled_out > 0.25:
                name = f"“{part.topic}”" if part.topic else reasons[-1]
                why.append(f"{'ruled out' if ruled_out >= 0.5 else 'may be ruled out'}: {name}")
        prior = log_odds_of(score)
        shift = self._lessons.shift(story)
        if abs(shift) >= 0.25:
            why.append(f"{'raised' if shift > 0 else 'lowered'} by your corrections")
        return Judgement(
            round(probability(prior + shift), 4), prior, "; ".join(why) or "nothing rules it out"
        )

    async def signals(self, story: Story, topic: str) -> Signals:
        skill, known = await self._prepare(), self._topics[topic]
        if known.background is None:
            asked = BACKGROUND if skill.trust < 1 else ()
            known.background = [await self._questions.is_about(text, topic) for text in asked]
        opinion = await self._questions.is_about(story.lead, topic)
        return Signals(self._hints(story, topic), opinion, known.background, skill)

    async def _prepare(self) -> Skill:
        if self._skill is None:
            opinions = [await self._questions.is_about(story, topic) for story, topic, _ in QUIZ]
            self._skill = Skill.shown_by(opinions, [truth for _, _, truth in QUIZ])
        # Examples would move a small model's odds off the scale that the quiz measured.
        taught = self._corrections if self._skill.trust == 1 and not self._sentence.has_conditions else ()
        shown = [(c.story.lead, self._sentence.text, c.wanted) for c in taught if c.prior is not None]
        self._questions.open_with(
            numbers=self._sentence.has_conditions, corrections=shown[:_CORRECTIONS_SHOWN]
        )
        return self._skill

    def _hints(self, story: Story, topic: str) -> Hints:
        known = self._topics[topic]
        similarity = cosine(story, known.story) if topic else None
        return Hints(
            len(story.stems & known.words.keys()) / (len(known.words) or 1),
            None if similarity is None else (similarity - known.usual_similarity) / self._unit,
        )

    async def _meets(self, story: Story, part: Part, margin: float = 0) -> tuple[float, list[str]]:
        score, why = _ANYTHING, []
        if part.topic:
            signals = await self.signals(story, part.topic)
            score, why = probability(signals.log_odds() - margin), [_said(signals.opinion)]
            if found := [
                word for stem, word in self._topics[part.topic].words.items() if stem in story.stems
            ]:
                why.append(f"keywords: {', '.join(found[:5])}")
            if (similarity := signals.hints.similarity) is not None:
                why.append(f"similarity {similarity:+.1f}")
        for condition, phrase in part.conditions:
            if score < _HOPELESS:
                return score * _UNMET, why
            holds, reason = await self._compare(story, condition, phrase)
            score *= 1 if holds else _UNMET
            why.append(reason)
        return score, why

    async def _compare(self, story: Story, condition: Condition, phrase: str) -> tuple[bool, str]:
        later = condition.candidates(story.rest)[:_MAX_PASSAGES]
        passages = (_around(story.rest, found.start, found.end) for found in later)
        text = " … ".join((story.lead, *passages))
        every = condition.candidates(text)
        candidates = without_asides(every, text, phrase)
        if not any(map(condition.holds, candidates)):
            return False, f"no number in it is {condition.text}"
        named = named_in(await self._questions.fill_in(text, phrase), every)
        if named is None:
            return False, f"the model found no number to compare with “{condition.text}”"
        named = named if named in candidates else candidates[0]
        holds = condition.holds(named)
        return holds, f"{named.text} is {'' if holds else 'not '}{condition.text}"


def _around(text: str, start: int, end: int) -> str:
    """Whole words, so that no number is cut into another."""
    before, after = text[max(0, start - 200) : start].split(" "), text[end : end + 100].split(" ")
    return " ".join(before[-14:]) + text[start:end] + " ".join(after[:7])


def _said(opinion: Opinion) -> str:
    if opinion.odds is None:
        return f"model: {'yes' if opinion.yes else 'no'}"
    return f"model: {probability(opinion.odds):.0%} yes"
