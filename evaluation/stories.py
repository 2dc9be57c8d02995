"""Scores the folding of stories with the built-in embedder, and prints a Markdown table."""

import asyncio
import gzip
import json
from collections.abc import Sequence
from pathlib import Path

from evaluation.cases import NEWS
from headwater import clock
from headwater.app import open_app
from headwater.catalog.enrich.folding import StoryItem, fold
from headwater.catalog.enrich.leads import lead_of
from headwater.catalog.enrich.vectors import Vectors, pack_vector, unpack_vectors
from headwater.timeline.entry import Entry

LABELLED = NEWS / "stories.json.gz"
FORM_LETTERS = Path(__file__).parent / "data" / "form-letters.json"


async def stories_of(vectors: Vectors, rows: Sequence[dict]) -> dict[int, int]:
    """Each row has a title, a publisher and a time. They are numbered from 1."""
    publishers = {row["publisher"]: n for n, row in enumerate(rows)}
    reports = [
        StoryItem(n, publishers[row["publisher"]], row["time"] * clock.SECOND, None, row["title"], "")
        for n, row in enumerate(rows, 1)
    ]
    entries = (Entry(id="", url="", title=row["title"], published_at=clock.from_micros(0)) for row in rows)
    stored = unpack_vectors(list(map(pack_vector, await vectors.of_texts(list(map(lead_of, entries))))))
    return fold([], reports, dict(enumerate(stored, 1)), known_scale=True)


async def folded_form_letters(vectors: Vectors) -> list[list[str]]:
    pairs = json.loads(FORM_LETTERS.read_text("utf-8"))["pairs"]
    rows = ([{"title": title, "publisher": n, "time": 0} for n, title in enumerate(pair)] for pair in pairs)
    return [pair for pair, two in zip(pairs, rows, strict=True) if await stories_of(vectors, two)]


async def main() -> None:
    async with open_app() as app:
        print("| Headlines | Folded | Right |\n|---|---|---|")
        if LABELLED.exists():
            rows = json.loads(gzip.decompress(LABELLED.read_bytes()))["entries"]
            stories = await stories_of(app.vectors, rows)
            labels = list(dict.fromkeys(row["story"] for row in rows))
            for name, half in (("Tuned on", labels[::2]), ("Held out", labels[1::2]), ("All", labels)):
                own = [n for n, row in enumerate(rows, 1) if row["story"] in half]
                # A headline is folded if it goes under an earlier one, and rightly if that has its label.
                folds = [
                    rows[stories[n] - 1]["story"] == rows[n - 1]["story"]
                    for n in own
                    if stories.get(n, n) != n
                ]
                print(
                    f"| {name}: {len(own):,} | {len(folds) / len(own):.1%} | {sum(folds) / len(folds):.1%} |"
                )
        print(f"\nForm letters that were folded: {await folded_form_letters(app.vectors) or 'none'}")


if __name__ == "__main__":
    asyncio.run(main())
