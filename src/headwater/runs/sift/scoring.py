"""From signals to the log-odds that a story is about a topic. Pure arithmetic.

A score never depends on the other entries of a run, so one entry alone scores as it would among
thousands, and a day without a match yields nothing. What makes that possible is a fixed yardstick:

- A model's odds are put on its own scale, which the quiz shows: small models hedge and large ones shout.
- Some topics draw a yes, or a similar vector, from anything. The background stories show by how much.
- The quiz also shows whether the model's own yes or no can be trusted. The better it does, the more
  it decides alone, until keywords and embeddings only order what it has decided.
"""

import math
import statistics
from collections.abc import Sequence

from msgspec import Struct

from headwater.runs.sift.questions import Opinion

# By whether the server gave logprobs and whether there are embeddings, in the order of `Signals.features`.
# `python -m evaluation.fit` prints them.
WEIGHTS: dict[tuple[bool, bool], tuple[float, ...]] = {
    (True, True): (-8.59, 6.15, -1.97, 0.99, 2.03),
    (True, False): (-7.95, 6.8, -2.83, 0.99, 0.0),
    (False, True): (-6.3, 5.15, 0.0, 0.97, 3.19),
    (False, False): (-4.08, 6.53, 0.0, 0.99, 0.0),
}
# Real stories are less clear than made-up ones. This draws scores towards 0.5, and moves none across it.
_CAUTION = 0.5
# The fit weighs a wrong pick and a miss alike, but most of a feed does not match. Only odds are fine
# enough to raise the bar by a little.
_MARGIN = 0.25

# The shares of the quiz at which a model starts to be trusted, and is trusted alone.
_GUESSING, _SKILLED = 0.72, 0.86
_SURE = 3.0
_LEAST_SPREAD = 0.1


class Skill(Struct, frozen=True):
    # From 0 to 1.
    trust: float
    # The mean and deviation of its odds in the quiz.
    middle: float = 0.0
    spread: float = 0.0
    # It said yes to the whole quiz, with no odds to tell its answers apart.
    agrees_to_all: bool = False

    @classmethod
    def shown_by(cls, opinions: Sequence[Opinion], truths: Sequence[bool]) -> "Skill":
        # A hedged answer is only partly right.
        right = statistics.fmean(
            o.yes == truth if o.odds is None else probability(o.odds if truth else -o.odds)
            for o, truth in zip(opinions, truths, strict=True)
        )
        trust = _clamp((right - _GUESSING) / (_SKILLED - _GUESSING), 0, 1)
        odds = [opinion.odds for opinion in opinions if opinion.odds is not None]
        if len(odds) < len(opinions) / 2 or statistics.pstdev(odds) < _LEAST_SPREAD:
            return cls(trust, agrees_to_all=all(opinion.yes for opinion in opinions))
        return cls(trust, statistics.fmean(odds), statistics.pstdev(odds))

    def scaled(self, opinion: Opinion) -> float | None:
        if opinion.odds is None or not self.spread:
            return None
        return _clamp((opinion.odds - self.middle) / self.spread, -4, 4)


class Hints(Struct, frozen=True):
    """What can be known without the model."""

    # The share of the topic's keywords that the story has.
    keywords: float
    # 0 is as close to the topic as the background, 1 as a typical match. None without embeddings.
    similarity: float | None

    @property
    def log_odds(self) -> float:
        return Signals(self, Opinion(False), (), Skill(0)).weighed()


class Signals(Struct, frozen=True):
    hints: Hints
    opinion: Opinion
    background: Sequence[Opinion]
    skill: Skill

    def features(self) -> tuple[tuple[bool, bool], tuple[float, ...]]:
        """The key to `WEIGHTS`, and what they multiply."""
        model = self.skill.scaled(self.opinion)
        graded = model is not None
        if model is None:
            model, lean = float(self.opinion.yes), 0.0
        else:
            leans = [value for value in map(self.skill.scaled, self.background) if value is not None]
            lean = statistics.fmean(leans) if leans else 0.0
        keywords, similarity = math.sqrt(self.hints.keywords), self.hints.similarity
        return (graded, similarity is not None), (1.0, model, lean, keywords, _clamp(similarity or 0, -1, 3))

    def weighed(self) -> float:
        kind, features = self.features()
        fitted = sum(weight * feature for weight, feature in zip(WEIGHTS[kind], features, strict=True))
        return _CAUTION * fitted - (_MARGIN if kind[0] else 0)

    def log_odds(self) -> float:
        if self.skill.agrees_to_all and self.opinion.yes:
            # Its yes says nothing, so any keyword, or most of a match's similarity, decides.
            return max(1.0 if self.hints.keywords else -2.0, 3 * ((self.hints.similarity or 0) - 0.75))
        odds = self.opinion.odds
        own = (2.5 if self.opinion.yes else -2.5) if odds is None else _SURE * math.tanh(odds / _SURE)
        alone = own + 0.5 * math.tanh(self.hints.log_odds / _SURE)
        return (
            alone
            if self.skill.trust == 1
            else self.skill.trust * alone + (1 - self.skill.trust) * self.weighed()
        )


def probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(-_clamp(log_odds, -30, 30)))


def log_odds_of(probability: float) -> float:
    probability = _clamp(probability, 1e-4, 1 - 1e-4)
    return math.log(probability / (1 - probability))


def _clamp(value: float, low: float, high: float) -> float:
    return max(low, min(value, high))
