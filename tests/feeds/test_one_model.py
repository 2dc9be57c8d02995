"""Pages, counts, search, marking and arrivals all agree with a plain model of what each feed holds."""

import random

import pytest
from msgspec.structs import replace
from sqlalchemy import func, select

from headwater.catalog import listing
from headwater.config.feed import Definition
from headwater.feeds.paging.request import PageRequest, View
from headwater.feeds.search import Wanted
from headwater.store.tables.reading import read_exceptions
from headwater.timeline.filter import Filter
from tests.support.items import address, block, entry, follow_streams, store

WORDS = ["rain", "AI", "said", "ferries", "harbour", "tide"]


class Model:
    """The same project, worked out the slow and obvious way."""

    def __init__(self, chance):
        self.chance, self.items, self.read, self.picks = chance, {}, set(), set()

    async def arrive(self, app, grant, ids, count):
        for _ in range(count):
            subscription = self.chance.choice([*ids, *ids[:3] * 9])
            name = f"e{len(self.items)}"
            shared = self.chance.random() < 0.3
            made = entry(
                name,
                self.chance.randrange(30),
                body=" ".join(self.chance.sample(WORDS, 2)),
                author="spam" if self.chance.random() < 0.1 else None,
                url=f"https://news.example/{self.chance.randrange(25) if shared else name}",
            )
            (id,) = await store(app, grant, subscription, made)
            self.items[int(id)] = (subscription, made)

    def twins(self, id):
        def carriers(subscription):
            return [
                n for n, (s, e) in self.items.items() if s == subscription and e.url == self.items[id][1].url
            ]

        alone = [found[0] for s in {s for s, _ in self.items.values()} if len(found := carriers(s)) == 1]
        return set(alone) if id in alone else {id}

    def held(self, belongs):
        return {
            id for id, (s, e) in self.items.items() if e.author != "spam" and belongs(id, s, e.body.split())
        }

    def shown(self, belongs):
        held = self.held(belongs)
        once = [id for id in held if id == min(self.twins(id) & held)]
        return sorted(once, key=lambda id: (self.items[id][1].published_at, id), reverse=True)


async def scroll(app, grant, **fields):
    found, request = [], PageRequest(**fields)
    while True:
        page = await app.pager.page(grant, request)
        found += page.items
        if not page.has_more:
            return found
        request = replace(request, cursor=page.next_cursor)


def ids_of(entries):
    return [int(each.id) for each in entries]


@pytest.mark.parametrize("seed", range(3))
async def test_every_door_agrees_with_the_model(app, grant, seed, monkeypatch):
    if seed:
        # A small archive then takes the scans of a large one.
        monkeypatch.setattr(listing, "_FEW_HITS", 5 * seed)
        monkeypatch.setattr(listing, "_WALKS", (15,))
        monkeypatch.setattr(listing, "_WALKS_FOR_WORDS", (10, 40))
        listing._count_of_few.cache_clear()
    chance, ids = random.Random(seed), await follow_streams(app, grant, 30)
    model = Model(chance)
    block(app, blockedAuthors="spam")
    definitions = {
        "few": Definition(streams=(address(0), address(1))),
        "calm": Definition(includes=("all",), filter=Filter(exclude="AI")),
        "boats": Definition(includes=("few",), filter=Filter(include="ferry, harb*")),
        "found": Definition(prompt="x", includes=("all",)),
        "mixed": Definition(
            streams=(address(2),), includes=("boats", "found"), filter=Filter(exclude="tide")
        ),
    }
    saved = {slug: await app.feeds.put(grant, slug, one, fetch=False) for slug, one in definitions.items()}

    def boats(id, s, words):
        return s in ids[:2] and ("ferries" in words or "harbour" in words)

    belongs = {
        "all": lambda id, s, words: True,
        "few": lambda id, s, words: s in ids[:2],
        "calm": lambda id, s, words: "AI" not in words,
        "boats": boats,
        "found": lambda id, s, words: id in model.picks,
        "mixed": lambda id, s, w: "tide" not in w and (s == ids[2] or boats(id, s, w) or id in model.picks),
    }
    for _ in range(3):
        before = {slug: await app.pager.page(grant, PageRequest(feed=slug)) for slug in belongs}
        held_before = {slug: model.held(test) for slug, test in belongs.items()}
        await model.arrive(app, grant, ids, 50)
        for id in chance.sample(sorted(model.held(belongs["all"])), 8):
            await app.catalog.pick(grant, saved["found"].id, await app.catalog.get(grant, str(id)))
            model.picks.add(id)
        for read in (True, True, False):
            some = chance.sample(sorted(model.items), 12)
            await app.read_state.mark(grant, some, read)
            chosen = {twin for id in some for twin in model.twins(id)}
            model.read = model.read | chosen if read else model.read - chosen

        unread = await app.read_state.unread(grant, exact=True)
        for slug, test in belongs.items():
            shown, size = model.shown(test), chance.choice([7, 200])
            left = [id for id in shown if id not in model.read]
            entries = await scroll(app, grant, feed=slug, page_size=size)
            assert [(int(each.id), each.read) for each in entries] == [(id, id in model.read) for id in shown]
            assert [len(each.also_in) for each in entries] == [
                len(model.twins(id) & model.held(test)) - 1 for id in shown
            ]
            assert ids_of(await scroll(app, grant, feed=slug, page_size=size, unread=True)) == left
            assert ids_of(await scroll(app, grant, feed=slug, page_size=size, order="oldest")) == shown[::-1]
            assert unread.feeds[slug] == len(left)
            newer = await scroll(
                app, grant, feed=slug, page_size=size, direction="NEWER", cursor=before[slug].newer_cursor
            )
            assert ids_of(newer) == [id for id in shown[::-1] if id not in held_before[slug]]
            hits = await app.search.find(grant, Wanted(feed=slug, q="rain -said"), 200)
            assert ids_of(hits.items) == [
                id for id in shown if {"rain", "said"} & set(model.items[id][1].body.split()) == {"rain"}
            ]
        for subscription in ids:
            own = model.held(lambda id, s, words, subscription=subscription: s == subscription)
            assert unread.subscriptions[str(subscription)] == len(own - model.read)

        slug = chance.choice(list(belongs))
        marked = await app.read_state.mark_view(grant, View(feed=slug), None)
        assert marked.count == unread.feeds[slug]
        assert (await app.read_state.unread(grant)).feeds[slug] == 0
        twins = {twin for id in model.held(belongs[slug]) - model.read for twin in model.twins(id)}
        for elsewhere in ("all", "few"):
            assert not twins & set(
                ids_of(await scroll(app, grant, feed=elsewhere, unread=True, page_size=200))
            )
        await app.read_state.undo(grant, marked.undo)
        assert await app.read_state.unread(grant) == unread


async def test_read_state_follows_what_was_marked_and_not_the_archive(app, grant):
    async def exceptions():
        return await app.db.read(lambda c: c.scalar(select(func.count()).select_from(read_exceptions)))

    (subscription,) = await follow_streams(app, grant)
    ids = await store(
        app, grant, subscription, *(entry(f"e{n}", n, body="AI" * (n == 7)) for n in range(300))
    )
    await app.feeds.put(grant, "calm", Definition(includes=("all",), filter=Filter(exclude="AI")))
    for id in reversed(ids[-20:]):
        await app.read_state.mark(grant, [id])
    assert await exceptions() == 20
    await app.read_state.mark_view(grant, View(feed="calm"), None)
    assert ids_of(await scroll(app, grant, feed="all", unread=True)) == [int(ids[7])]
    assert await exceptions() == 1
    await app.read_state.mark(grant, ids, False)
    assert (await exceptions(), (await app.read_state.unread(grant)).feeds["all"]) == (0, 300)
