"""Scores the `fast` model of the home that HEADWATER_HOME names, and prints Markdown tables."""

import argparse
import asyncio
import statistics
import sys
from dataclasses import replace
from pathlib import Path

from evaluation import cases, methods
from evaluation.cases import Case
from evaluation.replies import Replies
from headwater.app import open_app
from headwater.errors import HeadwaterError
from headwater.inference.model import Model

SETS = {
    "news": cases.news,
    # The first 50 stories were looked at during development.
    "news-held-out": lambda: cases.news(50),
    "other-news": cases.other_news,
    "conditions": lambda: cases.own("conditions"),
    "conditions-held-out": lambda: cases.own("conditions-held-out"),
    "topics": lambda: cases.own("topics"),
}
COLUMNS = ("Method", "Precision", "Recall", "F1", "Picked of no match", "Model s/entry", "F1 by sentence")
BASELINES = {
    "keywords": methods.keyword_search,
    "yes-no": methods.yes_or_no,
    "tool-loop": methods.tool_loop,
}


def measures(picks: list[bool], matches: list[bool]) -> tuple[float, float, float]:
    """Precision, recall and F1. Picking nothing scores 0."""
    hits = sum(pick and match for pick, match in zip(picks, matches, strict=True))
    return hits / (sum(picks) or 1), hits / (sum(matches) or 1), 2 * hits / (sum(picks) + sum(matches) or 1)


def print_row(method: str, tried: list[Case], picks: list[list[bool]], seconds: float | None = None) -> None:
    scores = [measures(row, case.matches) for case, row in zip(tried, picks, strict=True)]
    means = [f"{statistics.fmean(column):.2f}" for column in zip(*scores, strict=True)]
    # No method here looks at the other stories, except the loop. So these are a batch without a match.
    others = [
        p
        for case, row in zip(tried, picks, strict=True)
        for p, m in zip(row, case.matches, strict=True)
        if not m
    ]
    cost = "" if seconds is None else f"{seconds / sum(map(len, picks)):.2f}"
    each = " ".join(f"{f1:.2f}" for _, _, f1 in scores)
    print(
        f"| {method} | {' | '.join(means)} | {statistics.fmean(others):.1%} | {cost} | {each} |", flush=True
    )


async def print_corrected(tried: list[Case], picks: list[list[bool]], replies: Replies, embedder) -> None:
    after = [await methods.corrected_sift(case, replies, embedder) for case in tried]
    remaining = [
        replace(c, matches=[c.matches[n] for n in kept]) for c, kept in zip(tried, after, strict=True)
    ]
    print_row(
        "sift after ten corrections, remaining stories", remaining, [list(kept.values()) for kept in after]
    )
    before = [[row[n] for n in kept] for row, kept in zip(picks, after, strict=True)]
    print_row("the same stories, uncorrected", remaining, before)


async def print_table(tried: list[Case], model: Model, embedder, path: Path, baselines: list[str]) -> None:
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    replies = Replies(model, path)
    picks = await methods.sift(tried, replies, embedder)
    print_row("sift", tried, picks, sum(replies.spent.values()))
    # In a smaller set the corrections would use up the matches.
    if all(len(case.entries) >= 6 * methods.CORRECTIONS for case in tried):
        await print_corrected(tried, picks, replies, embedder)
    if embedder:
        print_row("sift without embeddings", tried, await methods.sift(tried, replies, None))
    blind = Replies(model, path, logprobs=False)
    print_row("sift without logprobs", tried, await methods.sift(tried, blind, embedder))
    for name in baselines:
        replies = Replies(model, path)
        print_row(
            f"baseline: {name}", tried, await BASELINES[name](tried, replies), sum(replies.spent.values())
        )


async def evaluate(names: list[str], baselines: list[str], stories: int | None) -> None:
    async with open_app() as app:
        model, embedder = await app.models.for_role("fast"), await app.models.embedder()
        path = app.settings.home / "cache" / "evaluation.jsonl"
        print(f"Model: {model.name}. Embeddings: {embedder.name if embedder else 'none'}.")
        print(f"Replies are kept in {path}. Delete it to measure afresh.")
        for name in names:
            if "news" in name and not cases.NEWS.exists():
                print(f"\nSkipped {name}: {cases.NEWS} is missing. HEADWATER_TEST_DATA names its root.")
                continue
            tried = cases.shortened(SETS[name](), stories)
            credit = cases.CREDIT if "news" in name else "Model-labelled."
            print(f"\n{name}: {', '.join(case.name for case in tried)}. {credit}\n")
            await print_table(tried, model, embedder, path, baselines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m evaluation", description=__doc__)
    parser.add_argument("--set", action="append", choices=SETS, help="only this set; may be repeated")
    parser.add_argument(
        "--baselines", nargs="*", choices=BASELINES, default=list(BASELINES), help="only these"
    )
    parser.add_argument("--stories", type=int, metavar="N", help="only the first N of each sentence")
    arguments = parser.parse_args()
    try:
        asyncio.run(evaluate(arguments.set or list(SETS), arguments.baselines, arguments.stories))
    except HeadwaterError as error:
        sys.exit(f"Error: {error.message}")


if __name__ == "__main__":
    main()
