"""The entries that one sentence is weighed over, and all that is known of each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from headwater.catalog.enrich.vectors import Matrix


class Reading(Struct, frozen=True, array_like=True):
    """What the judge made of an entry."""

    # The name of the chat model that was connected, if any.
    model: str = ""
    # The classifier was at work.
    classified: bool = False
    # The classifier's log-odds that the entry is on the topic.
    odds: float | None = None
    # The chat model's, and how far it is trusted, from 0 to 1.
    opinion: float | None = None
    trust: float = 0
    # The chance that the numbers are right and that nothing rules the entry out.
    passes: float = 1
    # Which of the entry's `passages` is shown as the reason.
    passage: int = 0


@dataclass(slots=True)
class Candidate:
    # The id of its verdict.
    id: int
    # Of length 1.
    vector: Matrix
    # For each keyword: 0 if it is absent, 1 if it is only further down, 2 if it is in the lead.
    hits: bytes
    # The embedded models know English.
    foreign: bool = False
    reading: Reading | None = None
    # The reader's correction.
    wanted: bool | None = None
    picked: bool = False
    score: float = 0
    # It has no final score yet.
    waiting: bool = False


@dataclass(frozen=True, slots=True)
class Topic:
    vector: Matrix
    # The cosines of an unrelated story and of a typical match. Embedding models differ fivefold in them.
    unrelated: float
    related: float


def column(values: Sequence[float | bool | None]) -> Matrix:
    """None becomes NaN."""
    return np.array(values, dtype=float)
