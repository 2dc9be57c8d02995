"""Prints `scoring.WEIGHTS`, fitted on the sentences that are not held out.

A score must hold in any pool, so each sentence is fitted in several: all of its stories, those that do not
match, a few matches among many, mostly matches, and a handful.
"""

import asyncio
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from evaluation import cases
from evaluation.cases import Case
from evaluation.home import evaluating
from evaluation.trial import Trial
from headwater.access.grant import Grant
from headwater.app import App
from headwater.runs.sift import records
from headwater.runs.sift.cascade import Cascade
from headwater.runs.sift.pool import Candidate, Topic
from headwater.runs.sift.ranking import probability
from headwater.runs.sift.scoring import Evidence
from headwater.runs.sift.sentence import read_sentence

# A story's features, whether it matches, and how much it counts.
Example = tuple[np.ndarray, bool, float]

# F1 is best where a story is picked from a chance of about a quarter, so both intercepts are raised.
_LEAN = (1.25, 0.5)
_INTERCEPTS, _ODDS_COLUMNS = [0, 4], [1, 5]


async def judged_pool(app: App, grant: Grant, case: Case) -> tuple[list[Candidate], Topic]:
    """In the order of the case's stories, as a run leaves them."""
    trial = Trial(app, grant, case)
    await trial.sift()
    state = await app.db.read(records.read_state, trial.feed.id)
    pool = await app.db.read(records.load_pool, trial.feed.id, state, len(case.stories))
    return sorted(pool, key=lambda one: trial.places[one.id]), state.topic


def examples(case: Case, pool: list[Candidate], topic: Topic, classified: bool) -> Iterator[Example]:
    """One for each story that the judge has read, in each pool."""
    for count, places in pools(case, Cascade(pool, topic, False)):
        # A sentence with many matches must not outweigh the others.
        count *= 30 / max(15, sum(bool(case.matches[n]) for n in places))
        some = [pool[n] if classified else replace(pool[n], reading=None) for n in places]
        features = Evidence(some, topic, False).features()
        features[:, _ODDS_COLUMNS] *= classified
        for n, row in zip(places, features, strict=True):
            if pool[n].reading and case.matches[n] is not None:
                yield row, case.matches[n], count


def pools(case: Case, cascade: Cascade) -> Iterator[tuple[float, list[int]]]:
    """Each with how much it counts."""
    shuffled = np.random.default_rng(0).permutation
    others = [n for n in shuffled(len(case.stories)) if not case.matches[n]]
    hits, misses = (
        [n for n in shuffled(cascade.likeliest) if bool(case.matches[n]) == kind] for kind in (True, False)
    )
    unrelated = [n for n in cascade.sample if not case.matches[n]]
    yield 1, list(range(len(case.stories)))
    yield 0.05, others
    yield 0.3, others[:500] + hits[:3]
    yield 0.3, unrelated[:10] + hits[:60] + misses[:8]
    yield 0.5, unrelated + hits[3:5] + misses[:2]
    yield 0.5, unrelated[10:14] + hits[-1:]


def regression(rows: list[Example]) -> np.ndarray:
    features, labels, counts = map(np.array, zip(*rows, strict=True))
    weights, penalty = np.zeros(features.shape[1]), 0.1
    for _ in range(12):
        chance = probability(features @ weights)
        curvature = (features.T * (counts * chance * (1 - chance))) @ features
        slope = features.T @ (counts * (labels - chance)) - penalty * weights
        weights += np.linalg.solve(curvature + penalty * np.eye(len(weights)), slope)
    weights[_INTERCEPTS] += _LEAN
    return weights


async def main() -> None:
    rows: dict[bool, list[Example]] = {True: [], False: []}
    async with evaluating() as (app, grant):
        for case in (case for name in cases.FITTED for case in cases.of_set(name)):
            if not read_sentence(case.sentence).is_strict:
                pool, topic = await judged_pool(app, grant, case)
                for classified, kept in rows.items():
                    kept += examples(case, pool, topic, classified)
    for classified, kept in rows.items():
        print(f"{classified}: {tuple(regression(kept).round(2).tolist())},")


if __name__ == "__main__":
    asyncio.run(main())
