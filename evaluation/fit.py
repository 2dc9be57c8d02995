"""Prints `scoring.WEIGHTS`, fitted on the sentences that are not held out.

A score must hold in any pool, so each sentence is fitted in several: all of its stories, those that do not
match, a few matches among many, mostly matches, and a handful.
"""

import asyncio
from collections.abc import Iterator

import numpy as np

from evaluation import cases
from evaluation.cases import Case
from evaluation.home import evaluating
from evaluation.trial import Trial, place_of
from headwater.access.grant import Grant
from headwater.app import App
from headwater.catalog.enrich.vectors import unpack_vectors
from headwater.feeds.paging.request import PageRequest
from headwater.runs.sift.answers import Answers
from headwater.runs.sift.describing import Describer
from headwater.runs.sift.entry_text import EntryText
from headwater.runs.sift.judge import claim_of
from headwater.runs.sift.pool import Candidate, Reading, Topic
from headwater.runs.sift.ranking import probability
from headwater.runs.sift.scoring import Evidence
from headwater.runs.sift.sentence import read_sentence

_LIKELIEST, _AT_RANDOM = 130, 30
# F1 is best where a story is picked from a chance of about a third, so both intercepts are raised.
_LEAN = (0.75, 0.5)
_ODDS_COLUMNS = [1, 5]


async def judged_pool(
    app: App, grant: Grant, case: Case
) -> tuple[list[Candidate], Topic, list[int], list[int]]:
    """With the places of the likeliest stories and of some at random, which the classifier has read."""
    sentence, request = (
        read_sentence(case.sentence),
        PageRequest(feed=await Trial(app, grant, case).publish()),
    )
    entries = sorted((await app.pager.read(grant, request, len(case.stories))).entries, key=place_of)
    describer = Describer(sentence, app.vectors, app.models.local_embedder.name)
    topic, described = await describer.topic(), await describer.describe(entries)
    vectors = unpack_vectors([one["vector"] for one in described])
    pool = [Candidate(n, vectors[n], one["hits"]) for n, one in enumerate(described)]
    likeliest = np.argsort(-Evidence(pool, topic, False).rank)[:_LIKELIEST].tolist()
    at_random = np.random.default_rng(0).choice(len(pool), _AT_RANDOM, replace=False).tolist()
    answers, claim = Answers(app.db, grant.project_id), claim_of(sentence.subject)
    for n in likeliest + at_random:
        pool[n].reading = Reading(
            odds=await answers.classify(app.models.classifier, EntryText(entries[n]).lead, claim)
        )
    return pool, topic, likeliest, at_random


def pools(case: Case, likeliest: list[int], at_random: list[int]) -> Iterator[tuple[float, list[int]]]:
    """Each with how much it counts."""
    shuffled = np.random.default_rng(0).permutation
    others = [n for n in shuffled(len(case.stories)) if not case.matches[n]]
    hits, misses = (
        [n for n in shuffled(likeliest) if bool(case.matches[n]) == kind] for kind in (True, False)
    )
    unrelated = [n for n in at_random if not case.matches[n]]
    yield 1, list(range(len(case.stories)))
    yield 0.05, others
    yield 0.3, others[:500] + hits[:3]
    yield 0.3, unrelated[:10] + hits[:60] + misses[:8]
    yield 0.5, unrelated + hits[3:5] + misses[:2]
    yield 0.5, unrelated[10:14] + hits[-1:]


def regression(features: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    weights, penalty = np.zeros(features.shape[1]), 0.1
    for _ in range(30):
        chance = probability(features @ weights)
        curvature = (features.T * (counts * chance * (1 - chance))) @ features + penalty * np.eye(
            len(weights)
        )
        weights += np.linalg.solve(curvature, features.T @ (counts * (labels - chance)) - penalty * weights)
    return weights


async def main() -> None:
    rows: dict[bool, list[tuple[np.ndarray, bool, float]]] = {True: [], False: []}
    async with evaluating() as (app, grant):
        for case in (case for name in cases.FITTED for case in cases.of_set(name)):
            if read_sentence(case.sentence).is_strict:
                continue
            pool, topic, likeliest, at_random = await judged_pool(app, grant, case)
            for count, places in pools(case, likeliest, at_random):
                # A sentence with many matches must not outweigh the others.
                count *= (30 / max(30, sum(bool(case.matches[n]) for n in places))) ** 0.5
                for classified, kept in rows.items():
                    some = [
                        pool[n] if classified else Candidate(n, pool[n].vector, pool[n].hits) for n in places
                    ]
                    features = Evidence(some, topic, False).features()
                    features[:, _ODDS_COLUMNS] *= classified
                    labelled = (
                        (row, case.matches[n])
                        for n, row in zip(places, features, strict=True)
                        if pool[n].reading
                    )
                    kept += [(row, label, count) for row, label in labelled if label is not None]
    for classified, kept in rows.items():
        weights = regression(*map(np.array, zip(*kept, strict=True)))
        weights[[0, 4]] += _LEAN
        print(f"{classified}: {tuple(weights.round(2).tolist())},")


if __name__ == "__main__":
    asyncio.run(main())
