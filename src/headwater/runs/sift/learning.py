"""Learning from corrections: a shift of the log-odds, largest for the stories most like a corrected one.

This is logistic regression with a Gaussian prior around the uncorrected score. The prior's covariance
has a part that all stories share, which moves the line as a whole, and a part for likeness. So one
correction changes its near twins and little else, and many that agree move everything.
"""

import math
from collections.abc import Sequence

from msgspec import Struct

from headwater.runs.sift.scoring import probability
from headwater.runs.sift.stories import Story, cosine

MAX_CORRECTIONS = 100

# Variances, in log-odds squared.
_SHARED = 0.5
_ALIKE = 30.0
_ROUNDS = 30


class Correction(Struct, frozen=True):
    story: Story
    wanted: bool
    # The log-odds that it had. None if that was under another sentence or model.
    prior: float | None


class Lessons:
    def __init__(self, corrections: Sequence[Correction]) -> None:
        self._corrections = corrections
        self._pulls = pulls = [0.0] * len(corrections)
        covariance = [
            [_covariance(one, other.story, other.prior is not None) for one in corrections]
            for other in corrections
        ]
        for _ in range(_ROUNDS):
            for n, (correction, row) in enumerate(zip(corrections, covariance, strict=True)):
                shift = sum(pull * shared for pull, shared in zip(pulls, row, strict=True))
                error = correction.wanted - probability((correction.prior or 0) + shift)
                # The logistic's slope is at most a quarter, so this step cannot overshoot.
                pulls[n] += (error - pulls[n]) / (1 + row[n] / 4)

    def shift(self, story: Story) -> float:
        pairs = zip(self._pulls, self._corrections, strict=True)
        return sum(pull * _covariance(correction, story, True) for pull, correction in pairs)


def _covariance(correction: Correction, story: Story, current: bool) -> float:
    one = correction.story
    words = len(one.stems & story.stems) / (math.sqrt(len(one.stems) * len(story.stems)) or 1)
    meaning = cosine(one, story)
    likeness = words if meaning is None else (words + max(meaning, 0) ** 2) / 2
    # All stories on a topic are somewhat alike, so slight likeness must count for little.
    return _SHARED * (current and correction.prior is not None) + _ALIKE * likeness * math.sqrt(likeness)
