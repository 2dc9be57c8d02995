"""How far a chat model can be trusted, and on what scale its odds lie, as its answers to the quiz show."""

import math
import statistics
from collections.abc import Sequence

from msgspec import Struct

from headwater.runs.sift.questions import Opinion
from headwater.runs.sift.ranking import probability

# The log-odds that the surest answer counts for, and those of a bare yes.
SURE, _BARE = 3.0, 2.5
# The shares of the quiz at which a model starts to be trusted, and is trusted to judge alone.
_GUESSING, _SKILLED = 0.72, 0.86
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
            o.yes == truth if o.odds is None else float(probability(o.odds if truth else -o.odds))
            for o, truth in zip(opinions, truths, strict=True)
        )
        trust = max(0, min((right - _GUESSING) / (_SKILLED - _GUESSING), 1))
        odds = [opinion.odds for opinion in opinions if opinion.odds is not None]
        if len(odds) < len(opinions) / 2 or statistics.pstdev(odds) < _LEAST_SPREAD:
            return cls(trust, agrees_to_all=all(opinion.yes for opinion in opinions))
        return cls(trust, statistics.fmean(odds), statistics.pstdev(odds))

    def as_classifier(self, opinion: Opinion, background: Sequence[Opinion]) -> float:
        """An answer on the classifier's scale, for a model that has to stand in for it.

        Small models hedge, and some topics draw a yes from anything. The background shows by how much.
        """
        if opinion.odds is None or not self.spread:
            return 5.0 if opinion.yes else -10.0
        leans = [(other.odds - self.middle) / self.spread for other in background if other.odds is not None]
        odds = 11 * (opinion.odds - self.middle) / self.spread - 4.5 * statistics.fmean(leans or [0]) - 13
        return max(-10, min(odds, 7))


def weight_of(opinion: Opinion) -> float:
    """A trusted model's answer as log-odds. Large models shout, so they are capped."""
    if opinion.odds is None:
        return _BARE if opinion.yes else -_BARE
    return SURE * math.tanh(opinion.odds / SURE)
