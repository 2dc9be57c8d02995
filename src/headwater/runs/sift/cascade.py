"""Which entries the judge reads next, and what each entry scores. It has no clock, model or database.

The judge reads from the top of the ranking, and its answers refit the ranking. It stops where matches have
dried up: after a long enough stretch of the ranking without one. That rule needs no memory of its own. An
entry that arrives later is read if it ranks above that point, so one at a time costs what all at once does.

The judge also reads a random sample. If it finds matches there that the ranking would leave out, the ranking
does not suit this sentence, and the judge reads everything.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from headwater.runs.sift.learning import Lessons
from headwater.runs.sift.pool import Candidate, Topic
from headwater.runs.sift.ranking import probability
from headwater.runs.sift.scoring import SECOND_OPINION, Evidence

# Each pair is a least number of entries, and a share of the pool.
_DRY_STRETCH = (40, 0.023)
_SAMPLE = (20, 0.01)
_TELLING_MATCHES = (3, 0.12)
# An entry that comes this close to the line, in log-odds, keeps the judge reading.
_NEAR_MISS = -1.5
# The log-odds at which the judge is sure by itself.
_CLEAR_YES = 1.0
_GOLDEN = 0.618_033_988_749_895


class Cascade:
    def __init__(self, pool: Sequence[Candidate], topic: Topic | None, strict: bool) -> None:
        self._evidence = evidence = Evidence(pool, topic, strict)
        self._lessons = Lessons(evidence.ranking.centred, evidence.wanted)
        # An id draws the same lot in every run, so the sample is not read anew each time.
        self.sample = np.argsort([one.id * _GOLDEN % 1 for one in pool])[: _portion(_SAMPLE, len(pool))]
        # No pick is dropped unread.
        self._picked = np.array([one.picked and one.waiting for one in pool])
        self.reads_everything = topic is None
        self._weigh()

    def refit(self) -> None:
        """Takes in the readings that were added to the pool."""
        self._evidence.update()
        self._weigh()

    def to_read(self, unread: NDArray[np.bool_]) -> list[int]:
        """Those of the unread that should be read as things stand: picks, and then the likeliest."""
        wanted = self._evidence.unranked == 1
        wanted[self.order[: self._depth]] = wanted[self.sample] = True
        groups = (self._picked, (wanted | self.reads_everything) & ~self._picked)
        return [int(n) for group in groups for n in self.order[(unread & group)[self.order]]]

    def close_calls(self, line: float, trust: float) -> list[int]:
        """The entries that a second opinion could move across the line, the closest first."""
        distance = np.abs(self.log_odds - line)
        return [int(n) for n in np.argsort(distance) if distance[n] < SECOND_OPINION * trust]

    @property
    def likeliest(self) -> NDArray[np.intp]:
        return self.order[: self._depth]

    def _weigh(self) -> None:
        evidence = self._evidence
        self.prior = evidence.log_odds()
        self.shift = self._lessons.shift(self.prior)
        on_topic = self.prior + self.shift
        self.log_odds = evidence.passing(on_topic)
        self.scores = probability(self.log_odds).round(4)
        self.order = np.argsort(-(evidence.rank + 2 * self.shift), kind="stable")
        self._depth = _where_dry(np.flatnonzero(on_topic[self.order] > _NEAR_MISS), len(self.order))
        below = self.sample[on_topic[self.sample] < 0]
        below = below[evidence.unranked[below] == 0]
        if (evidence.judged[below] > _CLEAR_YES).sum() >= _portion(_TELLING_MATCHES, len(below)):
            self.reads_everything = True
            evidence.unranked[:] = 1
            self._weigh()


def _where_dry(found: NDArray[np.intp], size: int) -> int:
    """How far down the ranking to read, given the places at which something was found."""
    stretch = _portion(_DRY_STRETCH, size)
    places = np.concatenate([[-1], found, [size + stretch]])
    return int(places[np.argmax(np.diff(places) > stretch)]) + 1 + stretch


def _portion(rule: tuple[int, float], size: int) -> int:
    return max(rule[0], round(rule[1] * size))
