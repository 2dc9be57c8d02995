"""Which story an item joins. It is pure: no clock, model or database.

An item joins the story of its closest neighbour from another subscription, if their headlines share words
and do not contradict each other, and no item of that story is the same form letter about something else.
Stories never merge, so a vague headline cannot tie two events together.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from headwater import clock
from headwater.catalog.enrich.headlines import Casing, Headline
from headwater.catalog.enrich.vectors import Matrix
from headwater.priority import giving_way

# Raise it when the rules change, and the recent stories are found again.
VERSION = 2
# How far an item may lie from its neighbour, and from the first of its story.
SPAN = 3 * clock.DAY

_CLOSE = 0.68
_LEAST_OVERLAP = 0.2
# Where the cosine's scale is unknown, or the model cannot read the language, the words have to decide.
_OVERLAP_ALONE = 0.6
# Titles say nothing if they are as short as "Weekly update".
_LEAST_TERMS = 3
_NEIGHBOURS = 8


class StoryItem(NamedTuple):
    id: int
    subscription_id: int
    published_at: int
    story: int | None
    title: str
    language: str


def fold(
    settled: Sequence[StoryItem],
    new: Sequence[StoryItem],
    vectors: Mapping[int, Matrix],
    *,
    known_scale: bool,
) -> dict[int, int]:
    """The story of each item that gets one or changes it. A story's id is that of its first item.

    `known_scale` says that the vectors are the built-in model's, for which the thresholds were set.
    """
    reports = [*settled, *new]
    casing = Casing(one.title for one in reports)
    headline = cache(lambda n: Headline(reports[n].title, casing))
    stories = [one.story or one.id for one in reports]
    members: defaultdict[int, list[int]] = defaultdict(list)
    for n, story in enumerate(stories):
        members[story].append(n)
    begun = {one.id: one.published_at for one in reports}
    neighbours = _Neighbours(reports, vectors)

    def agrees(n: int, other: int, cosine: float | None) -> bool:
        mine, theirs, story = headline(n), headline(other), stories[other]
        if story not in begun or abs(begun[story] - reports[n].published_at) > SPAN:
            return False
        is_alike = max(len(mine.terms), len(theirs.terms)) >= _LEAST_TERMS
        if cosine is not None:
            trusted = known_scale and _is_english(reports[n]) and _is_english(reports[other])
            is_alike &= mine.overlap(theirs) >= (_LEAST_OVERLAP if trusted else _OVERLAP_ALONE)
            is_alike &= len(mine.terms & theirs.terms) > 1
        return (
            is_alike
            and not mine.contradicts(theirs)
            and not any(mine.is_same_form(headline(member)) for member in members[story])
        )

    for n in giving_way(range(len(settled), len(reports))):
        # Twins share a story already, so they all move when the first of them is placed.
        if min(members[stories[n]]) < n:
            continue
        for other, cosine in neighbours.before(n):
            if agrees(n, other, cosine):
                for moved in members.pop(stories[n]):
                    stories[moved] = stories[other]
                    members[stories[other]].append(moved)
                break
    shared = (
        (reports[n], story) for story, together in members.items() if len(together) > 1 for n in together
    )
    return {one.id: story for one, story in shared if one.story != story}


class _Neighbours:
    def __init__(self, reports: Sequence[StoryItem], vectors: Mapping[int, Matrix]) -> None:
        self._titles = [" ".join(one.title.casefold().split()) for one in reports]
        self._subscriptions = np.array([one.subscription_id for one in reports])
        self._times = np.array([one.published_at for one in reports])
        # A title that a subscription uses again and again, as a column's, identifies nothing.
        uses = Counter(zip(self._titles, (one.subscription_id for one in reports), strict=True))
        self._repeated = {title for (title, _), count in uses.items() if count > 1}
        self._by_title: defaultdict[str, list[int]] = defaultdict(list)
        for n, title in enumerate(self._titles):
            self._by_title[title].append(n)
        blank = np.zeros_like(next(iter(vectors.values()), np.zeros(1)))
        self._matrix = np.array([vectors.get(one.id, blank) for one in reports])

    def before(self, n: int) -> Iterator[tuple[int, float | None]]:
        """The earlier ones that may be its story, the likeliest first. An equal title has no cosine."""
        if self._titles[n] in self._repeated:
            return
        near = (self._subscriptions[:n] != self._subscriptions[n]) & (
            np.abs(self._times[:n] - self._times[n]) <= SPAN
        )
        yield from ((other, None) for other in self._by_title[self._titles[n]] if other < n and near[other])
        cosines = self._matrix[:n] @ self._matrix[n]
        close = np.flatnonzero(near & (cosines >= _CLOSE))
        for other in close[np.argsort(-cosines[close])[:_NEIGHBOURS]]:
            yield int(other), float(cosines[other])


def _is_english(report: StoryItem) -> bool:
    """Few feeds state their language, and the others are taken for English if their letters are."""
    return report.language in ("", "en") and all(c.isascii() for c in report.title if c.isalpha())
