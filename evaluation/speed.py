"""Measures what sift costs with the built-in models, in seconds of processor time, theirs included.

It needs the `dev` extra.
"""

import argparse
import asyncio
import itertools
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import psutil

from evaluation import cases
from evaluation.home import evaluating
from headwater import clock
from headwater.access.grant import Grant
from headwater.app import App
from headwater.config.feed import ALL, Definition
from headwater.feeds.paging.request import PageRequest
from headwater.runs.execution import execute
from headwater.runs.sift.likeliest import likeliest
from headwater.timeline.entry import Entry
from tests.support.items import follow_streams, store

ARCHIVE = 10_000
ARRIVALS, POLLS = 1500, 96
SENTENCES = (
    "News about crude oil: its price, supply or production",
    "Shipping, ports and what holds them up",
    "Changes in interest rates",
    "coffee",
    "Copper, aluminium, zinc and tin",
)


def processor_seconds() -> float:
    me = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in (me, *me.children()))


@contextmanager
def measuring(work: str) -> Iterator[None]:
    used, began = processor_seconds(), time.monotonic()
    yield
    print(f"| {work} | {processor_seconds() - used:.3f} | {time.monotonic() - began:.3f} |", flush=True)


def entries_of(stories: Sequence[tuple[str, str]]) -> list[Entry]:
    now = clock.from_micros(clock.now())
    return [
        Entry(id=str(n), published_at=now, title=title, summary=text, url=f"https://news.example/{n}")
        for n, (title, text) in enumerate(stories)
    ]


async def sift(app: App, grant: Grant, slug: str) -> None:
    await execute(
        app.run_services, {"sift": app.sift.run}, (await app.runs.start(grant, slug)).id, "evaluation"
    )


async def saving(app: App, grant: Grant) -> None:
    stories = cases.of_set("business")[0].stories + cases.of_set("general")[0].stories
    (subscription,) = await follow_streams(app, grant)
    await store(
        app, grant, subscription, *entries_of(list(itertools.islice(itertools.cycle(stories), ARCHIVE)))
    )
    await app.catalog.index()
    with measuring(f"Embedding {ARCHIVE:,} entries"):
        await app.vectors.embed_missing()
    feed = await app.feeds.put(grant, "new", Definition(includes=(ALL,), prompt=SENTENCES[1]))
    with measuring("The likeliest entries of a new sentence"):
        await likeliest(app.catalog, app.vectors, grant, SENTENCES[1], feed)
    with measuring("Its first picks, with the classifier still to load"):
        running = asyncio.create_task(sift(app, grant, "new"))
        while not (running.done() or (await app.pager.page(grant, PageRequest(feed="new"))).items):
            await asyncio.sleep(0.1)
    memory = sum(child.memory_info().rss for child in psutil.Process().children())
    print(f"| The models' memory, in MB | {memory / 1e6:.0f} | |")
    running.cancel()


async def a_day(app: App, grant: Grant) -> None:
    entries = entries_of(cases.of_set("business")[0].stories)
    (subscription,) = await follow_streams(app, grant)
    await store(app, grant, subscription, *entries[:-ARRIVALS])
    slugs = [f"sentence-{n}" for n in range(len(SENTENCES))]
    for slug, sentence in zip(slugs, SENTENCES, strict=True):
        await app.feeds.put(grant, slug, Definition(includes=(ALL,), prompt=sentence))
        await sift(app, grant, slug)
    with measuring(f"{ARRIVALS:,} arrivals in {POLLS} polls, for {len(slugs)} sentences"):
        ends = [len(entries) - ARRIVALS + ARRIVALS * poll // POLLS for poll in range(POLLS + 1)]
        for start, end in itertools.pairwise(ends):
            await store(app, grant, subscription, *entries[start:end])
            for slug in slugs:
                await sift(app, grant, slug)
        await app.catalog.index()
    with measuring("100 runs with nothing new"):
        for _ in range(100):
            await sift(app, grant, slugs[0])


async def main() -> None:
    parts = {"saving": saving, "day": a_day}
    parser = argparse.ArgumentParser(prog="python -m evaluation.speed", description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    print("| Work | Processor s | Clock s |\n|---|---|---|")
    for part in [parts[only]] if only else parts.values():
        with tempfile.TemporaryDirectory() as home:
            async with evaluating(home=Path(home)) as (app, grant):
                await part(app, grant)


if __name__ == "__main__":
    asyncio.run(main())
