"""Fits sift's weights on data/topics.json and prints them: `python -m evaluation.fit`."""

import asyncio

import numpy
from msgspec.structs import replace

from evaluation import cases
from evaluation.methods import ready, story_by_story
from evaluation.replies import Replies
from headwater.app import open_app

# A Gaussian prior on each weight. That of keywords is narrow: these stories were written to
# mislead keywords, and would teach a negative weight.
_MEANS = numpy.array([0, 0, 0, 1, 0])
_DEVIATIONS = numpy.array([10, 3, 3, 0.1, 5])


def logistic_regression(features: numpy.ndarray, labels: numpy.ndarray) -> numpy.ndarray:
    weights, precision = numpy.zeros(features.shape[1]), numpy.diag(1 / _DEVIATIONS**2)
    for _ in range(50):
        chance = 1 / (1 + numpy.exp(-features @ weights))
        slope = features.T @ (labels - chance) - precision @ (weights - _MEANS)
        weights += numpy.linalg.solve((features.T * chance * (1 - chance)) @ features + precision, slope)
    return weights


async def main() -> None:
    async with open_app() as app:
        replies = Replies(await app.models.for_role("fast"), app.settings.home / "cache" / "evaluation.jsonl")
        topics, embedder = cases.own("topics"), await app.models.embedder()
        judges = [await ready(case, replies, embedder) for case in topics]
        rows: dict[tuple[bool, bool], list] = {}
        for c, n in story_by_story(topics):
            judge, stories = judges[c]
            full = await judge.signals(stories[n], topics[c].sentence)
            for graded in (full, replace(full, opinion=replace(full.opinion, odds=None))):
                for signals in (graded, replace(graded, hints=replace(full.hints, similarity=None))):
                    kind, features = signals.features()
                    rows.setdefault(kind, []).append((*features, topics[c].matches[n]))
    for kind, table in rows.items():
        data = numpy.array(table, dtype=float)
        print(f"{kind}: {tuple(logistic_regression(data[:, :-1], data[:, -1]).round(2).tolist())},")


if __name__ == "__main__":
    asyncio.run(main())
