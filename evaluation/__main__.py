"""Measures sift on labelled stories, through the product's own run, and prints Markdown tables."""

import argparse
import asyncio
import statistics
import sys
from collections.abc import Collection

from evaluation import cases
from evaluation.cases import Case
from evaluation.home import HOME, evaluating
from evaluation.trial import Trial
from headwater.access.grant import Grant
from headwater.app import App
from headwater.errors import HeadwaterError
from headwater.runs.sift.words import keywords, stems_of

ANSWERS = 20
COLUMNS = (
    "Matches",
    "Keywords F1",
    "Precision",
    "Recall",
    "F1",
    "Read",
    "Matches read",
    "Rest, untaught",
    "Rest, taught",
)
# The cost of the judge is reported apart for sentences that fewer than this match.
RARE = 0.05


def measures(
    picked: Collection[int], case: Case, without: Collection[int] = ()
) -> tuple[float, float, float]:
    """Precision, recall and F1. Picking nothing scores 0."""
    labels = {n: match for n, match in enumerate(case.matches) if match is not None and n not in without}
    picks, matches = sum(n in labels for n in picked), sum(labels.values())
    hits = sum(labels.get(n, False) for n in picked)
    return hits / (picks or 1), hits / (matches or 1), 2 * hits / (picks + matches or 1)


async def figures(app: App, grant: Grant, case: Case, answers: int) -> list[float]:
    """In the order of `COLUMNS`."""
    trial, words = Trial(app, grant, case), keywords(case.sentence).keys()
    found = await trial.sift()
    by_words = [n for n, story in enumerate(case.stories) if words & stems_of(" ".join(story))]
    row = [
        case.matches.count(True) / len(case.stories),
        measures(by_words, case)[2],
        *measures(found.picked, case),
    ]
    row += [len(found.read) / len(case.stories), measures(found.read, case)[1]]
    # In a smaller set the answers would use up the matches.
    if answers and len(case.stories) > 10 * answers:
        asked = await trial.teach(answers)
        row += [measures(picked, case, asked)[2] for picked in (found.picked, (await trial.found()).picked)]
    return row


def print_row(name: str, row: list[float]) -> None:
    cells = [f"{value:.1%}" if n in (0, 5, 6) else f"{value:.3f}" for n, value in enumerate(row)]
    print(f"| {' | '.join([name, *cells])} |", flush=True)


def print_means(rows: list[list[float]]) -> None:
    for name, some in (("all", rows), (f"those under {RARE:.0%}", [row for row in rows if row[0] < RARE])):
        if some:
            print_row(
                f"**Mean of {name}** ({len(some)})", list(map(statistics.fmean, zip(*some, strict=False)))
            )


async def evaluate(arguments: argparse.Namespace) -> None:
    print(
        f"Chat model: {arguments.model[1] if arguments.model else 'none'}. Delete {HOME} to measure afresh."
    )
    together: list[list[float]] = []
    async with evaluating(arguments.model) as (app, grant):
        for name in arguments.set or (*cases.CREDITS, *cases.OWN_SETS):
            if name in cases.CREDITS and not cases.NEWS.exists():
                print(f"\nSkipped {name}: {cases.NEWS} is missing. HEADWATER_TEST_DATA names its root.")
                continue
            print(f"\n{name}: {cases.CREDITS.get(name, 'made up and model-labelled')}.\n")
            print(f"| Sentence | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 1)}|")
            rows = []
            for case in cases.of_set(name):
                if not arguments.only or any(word in case.sentence for word in arguments.only):
                    rows.append(await figures(app, grant, case, arguments.answers))
                    print_row(case.sentence, rows[-1])
            print_means(rows)
            together += rows if name in ("business", "general") else []
    print("\nbusiness and general together:\n" if together else "")
    print_means(together)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m evaluation", description=__doc__)
    parser.add_argument(
        "--set", action="append", choices=[*cases.CREDITS, *cases.OWN_SETS], help="only these sets"
    )
    parser.add_argument(
        "--only", action="append", metavar="WORD", help="only sentences with one of these words"
    )
    parser.add_argument("--model", nargs=2, metavar=("BASE_URL", "NAME"), help="connect this chat model")
    parser.add_argument("--answers", type=int, default=ANSWERS, help="how many answers the reader gives")
    try:
        asyncio.run(evaluate(parser.parse_args()))
    except HeadwaterError as error:
        sys.exit(f"Error: {error.message}")


if __name__ == "__main__":
    main()
