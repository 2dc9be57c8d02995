"""From what is known of each entry to the log-odds that it matches. Pure arithmetic.

There are two logistic regressions. One compares an entry with the rest of the pool, which is the better
guide when the pool is large and most of it is about other things. The other looks at the entry alone. The
more entries there are that do not match, the more the first one counts.

A chat model that passed the quiz then outweighs that when it is sure. A lesser one only tips close calls.
"""

from collections.abc import Sequence

import numpy as np

from headwater.catalog.enrich.vectors import Matrix
from headwater.runs.sift.pool import Candidate, Reading, Topic, column
from headwater.runs.sift.ranking import Ranking, log_odds_of, probability
from headwater.runs.sift.skill import SURE

# With and without the classifier, in the order of `Evidence.features`.
# `python -m evaluation.fit` prints them.
WEIGHTS = {
    True: (-2.44, 0.21, 0.47, -1.16, -0.15, 0.37, 3.46, 1.91),
    False: (-3.2, 0.0, 0.38, -0.01, -2.62, 0.0, 4.45, 2.54),
}
# What the classifier typically says of an entry that ranks too low to be read.
_UNREAD_ODDS = -8.0
# The two regressions count alike in a pool with this many entries that do not match.
_ENOUGH_OTHERS = 100
# An entry in another language is weighed alone, which is too hopeful where few entries match.
_FOREIGN_DOUBT = 1.5
# The most that everything else can weigh against a trusted model.
_DISSENT = 2.0
# What a sure second opinion weighs, from a model that all but passed the quiz.
SECOND_OPINION = 1.5
# The chance that is left to an entry whose numbers are wrong, or have not been checked.
UNMET = 0.05


class Evidence:
    def __init__(self, pool: Sequence[Candidate], topic: Topic | None, strict: bool) -> None:
        """Without a topic, anything will do. A `strict` sentence has numbers or exclusions to check."""
        self._unread = Reading(passes=UNMET if strict else 1)
        self.pool = pool
        self._has_topic = topic is not None
        vectors = np.stack([one.vector for one in pool])
        hits = np.frombuffer(b"".join(one.hits for one in pool), np.uint8).reshape(len(pool), -1) / 2
        topic = topic or Topic(np.zeros_like(vectors[0]), 0, 1)
        self.ranking = Ranking(vectors, topic.vector, hits)
        # It is 1 for each entry of which the ranking says nothing useful.
        self.unranked = column([one.foreign for one in pool])
        self._foreign = self.unranked.copy()
        similarity = (vectors @ topic.vector - topic.unrelated) / (topic.related - topic.unrelated)
        self._similarity = np.clip(similarity, -1, 3)
        self.update()

    def update(self) -> None:
        """Takes in the readings and corrections as they are now."""
        readings = [one.reading or self._unread for one in self.pool]
        self.odds = column([reading.odds for reading in readings])
        self.wanted = column([one.wanted for one in self.pool])
        self._opinion = column([reading.opinion for reading in readings])
        self._trust = column([reading.trust for reading in readings]) * ~np.isnan(self._opinion)
        self._passes = column([reading.passes for reading in readings])
        # The judges' own view, which owes nothing to the ranking.
        self.judged = np.where(self._trust == 1, self._opinion, np.nan_to_num(self.odds / 2, nan=-10))
        self.matches = np.where(self.wanted == 1, 1, probability(self.judged) ** 2 * (self.wanted != 0))
        self.rank = self.ranking.refitted(self.matches)

    def features(self) -> Matrix:
        contrast = self._contrast() * (1 - self.unranked)
        one, odds = np.ones(len(self.pool)), np.nan_to_num(self.odds, nan=_UNREAD_ODDS)
        # The matches of a narrow sentence lie close to it, and so do its near misses. It needs a higher line.
        narrowness = self.matches @ (self._similarity - 1) / (self.matches.sum() + 1)
        among_others = np.array([one, odds, self.rank, narrowness * one])
        alone = np.array([one, odds, self.ranking.word_share, self._similarity])
        return np.vstack([among_others * contrast, alone * (1 - contrast)]).T

    def log_odds(self) -> Matrix:
        """Before any learning from corrections."""
        if self._has_topic:
            features, classified = self.features(), ~np.isnan(self.odds)
            # Where the classifier is at work, an entry that it has not read ranks low.
            uses_odds = classified | (classified.any() & np.isnan(self._opinion))
            fitted = np.where(uses_odds, features @ WEIGHTS[True], features @ WEIGHTS[False])
            fitted -= _FOREIGN_DOUBT * self._foreign * classified * self._contrast()
            return _heeding(fitted, self._opinion, self._trust)
        return np.full(len(self.pool), 3.0)

    def passing(self, log_odds: Matrix) -> Matrix:
        return log_odds_of(probability(log_odds) * self._passes)

    def _contrast(self) -> float:
        """From 0 to 1: how far the pool is large and about other things."""
        others = max(len(self.pool) - 2 * self.matches.sum(), 0)
        return float(others / (others + _ENOUGH_OTHERS) * (1 - self.matches.mean()))


def _heeding(fitted: Matrix, opinion: Matrix, trust: Matrix) -> Matrix:
    opinion = np.nan_to_num(opinion)
    trusted = opinion + _DISSENT * np.tanh(fitted / _DISSENT)
    return np.where(trust == 1, trusted, fitted + SECOND_OPINION * trust * opinion / SURE)
