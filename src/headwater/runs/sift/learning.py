"""Learning from the reader's answers: a Gaussian process around the score. Pure arithmetic.

The covariance has a part that all entries share, which moves the line as a whole, and parts for likeness.
So one answer changes its near twins and little else, and many that agree move everything.
"""

import numpy as np

from headwater.catalog.enrich.vectors import Matrix
from headwater.runs.sift.ranking import probability

MAX_CORRECTIONS = 200

# Variances, in log-odds squared.
_SHARED, _ALIKE, _TWIN = 0.5, 10.0, 40.0
_NEWTON_STEPS = 8
# Where the logistic is flat, a full step would overshoot.
_LEAST_SLOPE = 0.1


class Lessons:
    def __init__(self, centred: Matrix, wanted: Matrix) -> None:
        """`wanted` is 1 or 0 for each entry that the reader answered for, and NaN for the rest."""
        self._taught = np.flatnonzero(~np.isnan(wanted))
        self._wanted = wanted[self._taught]
        likeness = centred @ centred[self._taught].T
        self._covariance = _SHARED + _ALIKE * likeness + _TWIN * likeness**3

    def shift(self, prior: Matrix) -> Matrix:
        """What to add to each entry's log-odds."""
        among, pulls = self._covariance[self._taught], np.zeros(len(self._taught))
        for _ in range(_NEWTON_STEPS if len(pulls) else 0):
            chance = probability(prior[self._taught] + among @ pulls)
            slope = np.maximum(chance * (1 - chance), _LEAST_SLOPE)
            pulls += np.linalg.solve(
                np.eye(len(pulls)) + slope[:, None] * among, self._wanted - chance - pulls
            )
        return np.asarray(self._covariance @ pulls, dtype=float)
