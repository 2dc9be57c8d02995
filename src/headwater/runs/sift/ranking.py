"""What can be told of entries without a judge: their keywords, and where their vectors lie. Pure arithmetic.

Vectors are taken relative to the mean of the pool. That removes what all of a reader's entries have in
common, and makes embedding models comparable.
"""

import numpy as np
from numpy.typing import ArrayLike

from headwater.catalog.enrich.vectors import Matrix, unit

# The entries closest to the sentence show how its topic is really written about.
_SEEDS = 10
# The rarity of a word that one entry in a thousand holds.
_RARE = 7.0
# Likeness to a single match counts for less than likeness to many.
_DOUBT = 0.5
# Less than the whole mean is taken from a pool this small, whose entries would otherwise seem opposites.
_FEW = 20
# What the rank is made of: the cosine to the sentence, its rare words, and likeness to the matches.
_MEANING, _WORDS, _LIKENESS = 8.0, 4.0, 1.8
_NO_MATCH = 0.2
# A handful of entries can lie much closer together than an archive does.
_LEAST_SPREAD = 0.03


class Ranking:
    def __init__(self, vectors: Matrix, topic: Matrix, hits: Matrix) -> None:
        """One row for each entry. `hits` has a column for each keyword, from 0 (absent) to 1."""
        rarity = np.log((len(hits) + 2) / ((hits > 0).sum(axis=0) + 1))
        rare_words = np.sqrt(hits @ rarity**2) / _RARE
        self.word_share: Matrix = hits @ rarity / (rarity.sum() or 1)
        middle = vectors.sum(axis=0) / (len(vectors) + _FEW)
        self.centred = unit(vectors - middle)
        self._closeness = _MEANING * (self.centred @ unit(topic - middle)) + _WORDS * rare_words
        self._seeds = np.zeros(len(hits))
        self._seeds[np.argsort(-self._closeness)[:_SEEDS]] = 1

    def likeness(self, weights: Matrix) -> Matrix:
        """How like the weighted entries each entry is. Its own weight is left out."""
        total = weights.astype(self.centred.dtype) @ self.centred
        along = self.centred @ total
        length = np.sqrt(np.maximum(total @ total - 2 * weights * along + weights**2, 0))
        return np.asarray((along - weights) / (length + _DOUBT))

    def refitted(self, matches: Matrix) -> Matrix:
        """Higher is likelier. `matches` is how surely each entry is known to match, from 0 to 1."""
        likeness = self.likeness(matches + 0.3 * self._seeds)
        # It is measured against the entries that do not match, or a common topic would not stand out.
        others = np.where(matches < _NO_MATCH, 1, 1e-3)
        above = likeness - np.average(likeness, weights=others)
        spread = np.sqrt(np.average(above**2, weights=others))
        return np.asarray(self._closeness + _LIKENESS * above / max(spread, _LEAST_SPREAD))


def probability(log_odds: ArrayLike) -> Matrix:
    return np.asarray(1 / (1 + np.exp(-np.clip(log_odds, -30, 30))))


def log_odds_of(chance: ArrayLike) -> Matrix:
    bounded = np.clip(chance, 1e-6, 1 - 1e-6)
    return np.asarray(np.log(bounded / (1 - bounded)))
