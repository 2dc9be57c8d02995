"""`python -m benchmarks.archive ITEMS`: fills HEADWATER_HOME as years of polling would have.

A million items are five years of 1,000 feeds, of which the largest has a tenth. A smaller archive has the
same feeds at the same pace for a shorter time, so that two of them differ in nothing but their past.
"""

import random
import sys
from collections import defaultdict
from itertools import accumulate

import numpy as np
import uvloop

from benchmarks import corpus
from headwater import clock
from headwater.app import open_app
from headwater.catalog import changes
from headwater.catalog.enrich.vectors import EMBEDDED_DAYS, Vectors
from headwater.inference.embedded.models import LocalEmbedder
from headwater.markup import plain_text, teaser
from headwater.sources.sync.fingerprints import listed_once
from headwater.timeline.entry import Entry, Stream

FEEDS, FOLDERS = 1000, 20
# Nothing listens there. A run points the feeds at its own upstream.
NOWHERE = "http://127.0.0.1:1"

_BETWEEN_ITEMS = 5 * 365 * clock.DAY // 1_000_000
_SHARES = list(accumulate(rank**-0.92 for rank in range(1, FEEDS + 1)))
# The share of entries that link to the same page as the entry before them.
_TWINS = 0.03
# Items are stored about six hours at a time while they are recent, and a month at a time before that.
_RECENT = EMBEDDED_DAYS * clock.DAY // _BETWEEN_ITEMS + 1000
_RECENT_STEP, _OLD_STEP = 137, 16_000


class MadeUpEmbedder:
    """It stands in for the built-in model, which would take hours. A tenth of its vectors echo the last."""

    name = LocalEmbedder.name

    def __init__(self):
        self._chance = np.random.default_rng(0)

    async def embed(self, texts):
        vectors = self._chance.standard_normal((len(texts), 384))
        vectors[1::10] = vectors[:-1:10] + 0.4 * vectors[1::10]
        return vectors.tolist()


async def embed(app, ids):
    async def embedder():
        return MadeUpEmbedder()

    await Vectors(app.db, embedder).of_items(ids)


def _entries(ages, now):
    """By feed, the entries that are these numbers of items old."""
    chance, by_feed, link = random.Random(ages[-1]), defaultdict(list), None
    for age, feed in zip(ages, chance.choices(range(FEEDS), cum_weights=_SHARES, k=len(ages)), strict=True):
        guid = f"{NOWHERE}/sites/{feed}/posts/{age}"
        link = link if link and chance.random() < _TWINS else guid
        body = corpus.body(chance, guid, f"{NOWHERE}/images/{age}.png")
        by_feed[feed].append(
            Entry(
                id=guid,
                published_at=clock.from_micros(now - age * _BETWEEN_ITEMS),
                title=corpus.words(chance, 7),
                url=link,
                summary=teaser(plain_text(body)),
                body=body,
                author=f"Writer {feed}-{age % 7}",
                language="en",
            )
        )
    return by_feed


def _store(connection, project_id, subscriptions, by_feed):
    ids = []
    for feed, entries in by_feed.items():
        ids += changes.insert(connection, project_id, subscriptions[feed], "rss", listed_once(entries))
    return ids


async def build(count):
    now, recent = clock.now(), []
    async with open_app() as app:
        grant = await app.access.grants.operator()
        titles = {Stream("rss", f"{NOWHERE}/growing/{n}"): f"Site {n}" for n in range(FEEDS)}
        registered = await app.subscriptions.registry.register(grant, list(titles), titles=titles)
        ids = [one.id for one in registered]
        folders = {f"folder-{n}": ids[n::FOLDERS] for n in range(FOLDERS)}
        await app.subscriptions.add_to_feeds(grant, {"all": ids, **folders}, {}, fetch=False)
        left = count
        while left:
            step = _RECENT_STEP if left <= _RECENT else min(_OLD_STEP, left - _RECENT)
            ages, left = range(left, max(left - step, 0), -1), max(left - step, 0)
            clock.now = lambda then=now - left * _BETWEEN_ITEMS: then
            stored = await app.db.write(_store, grant.project_id, ids, _entries(ages, now), flush=False)
            await app.catalog.index()
            recent += stored if left < _RECENT else []
            print(f"\r{count - left:,} of {count:,} items", end="", file=sys.stderr)
        await embed(app, recent)
        print(file=sys.stderr)


if __name__ == "__main__":
    uvloop.run(build(int(sys.argv[1])))
