"""Whatever people and sources do, each count is the length of its list, and the index holds no stray word."""

import random
from functools import partial

from headwater.catalog import changes, rows
from headwater.catalog.rows import NewItem
from headwater.config.feed import Definition
from headwater.feeds.catch_up.service import CatchUpRequest
from headwater.feeds.mutes import NewMute
from headwater.feeds.paging.request import PageRequest, View
from headwater.timeline.entry import Stream
from headwater.timeline.filter import Filter
from tests.support.items import address, block, entry, follow_streams, other_project, store
from tests.support.people import member

WORDS = ["rain", "AI", "ferries", "harbour", "tide"]
FEEDS = {
    "few": Definition(streams=(address(0), address(1))),
    "others": Definition(streams=(address(1), address(2), address(3))),
    "calm": Definition(includes=("all",), filter=Filter(exclude="AI")),
    "found": Definition(prompt="x", includes=("all",)),
    "mixed": Definition(streams=(address(2),), includes=("found",), filter=Filter(exclude="tide")),
    "saved": Definition(streams=(Stream("catalog", "clips"),)),
    "whole": Definition(streams=(Stream("catalog", "all"),)),
}
MUTES = [
    NewMute("words", "rain"),
    NewMute("author", "bore"),
    NewMute("host", "loud.example"),
    NewMute("picks", "found"),
]


class World:
    """One project. Each public method is something that can happen to it."""

    def __init__(self, app, chance, operator, people, subscriptions, found):
        self.app, self.chance, self.operator, self.people = app, chance, operator, people
        self.subscriptions, self.found, self.ids, self.made = subscriptions, found, [], 0

    def _entry(self):
        chance, self.made = self.chance, self.made + 1
        link = chance.randrange(self.made // 4, self.made // 4 + 4)
        return entry(
            f"e{self.made}",
            chance.randrange(30),
            body=" ".join(chance.sample(WORDS, 2)),
            author=chance.choice(["spam", "bore", None, None, None]),
            url=f"https://{'news' if link % 5 else 'loud'}.example/{link}",
        )

    def _some(self, count):
        return self.chance.sample(self.ids, min(count, len(self.ids)))

    async def _visible(self, count):
        return await self.app.catalog.get_many(
            await self.app.catalog.readers.of(self.operator), self._some(count)
        )

    async def arrive(self):
        for _ in range(12):
            subscription = self.chance.choice(self.subscriptions)
            self.ids += await store(self.app, self.operator, subscription, self._entry())

    async def edit(self):
        edits = {int(id): NewItem(self._entry(), id) for id in self._some(4)}
        await self.app.db.write(changes.update, self.operator.project_id, edits)

    async def delete(self):
        gone = await self.app.db.write(rows.delete_items, list(map(int, self._some(4))))
        self.ids = [id for id in self.ids if int(id) not in gone]

    async def pick_and_clip(self):
        for item in await self._visible(5):
            await self.app.catalog.pick(self.operator, self.found, item)
        for item in await self._visible(3):
            await self.app.catalog.clips.add_item(self.chance.choice(self.people), item.id)
        for id in self._some(6):
            await self.app.catalog.clips.remove(self.chance.choice(self.people), id)

    async def mint(self):
        cited = await self._visible(3)
        text = "\n\n".join(f"[{one.title}]({one.url}) brings {one.body}" for one in cited)
        urls = [one.url for one in cited]
        made = await self.app.catalog.mint(self.operator, title="Note", markdown=text, allowed_urls=urls)
        await self.app.catalog.set_summary(self.operator, made.id, "A summary", "model")

    async def mark(self):
        for person in self.people:
            await self.app.read_state.mark(person, self._some(10), True)
            await self.app.read_state.mark(person, self._some(5), False)

    async def mark_all(self):
        person, slug = self.chance.choice(self.people), self.chance.choice(["all", *FEEDS])
        unread = partial(self.app.read_state.unread, exact=True)
        before = {one: await unread(one) for one in self.people}
        marked = await self.app.read_state.mark_view(person, View(feed=slug), None)
        assert (marked.count, (await unread(person)).feeds[slug]) == (before[person].feeds[slug], 0)
        if marked.undo and self.chance.random() < 0.6:
            await self.app.read_state.undo(person, marked.undo)
        else:
            del before[person]
        assert {one: await unread(one) for one in before} == before

    async def mute(self):
        person = self.chance.choice(self.people)
        await self.app.mutes.add(person, self.chance.choice(MUTES))
        if len(mutes := await self.app.mutes.of(person)) > 2:
            await self.app.mutes.remove(person, mutes[0].id)

    async def change_policy(self):
        block(self.app, blockedAuthors=self.chance.choice(["spam", "nobody"]))

    async def check(self, person):
        async def listed(**view):
            page = await self.app.pager.page(person, PageRequest(unread=True, page_size=200, **view))
            assert not page.has_more
            return len(page.items)

        unread = await self.app.read_state.unread(person, exact=True)
        assert unread.feeds == {slug: await listed(feed=slug) for slug in unread.feeds}
        assert unread.subscriptions == {
            id: await listed(subscription=id) for id in map(str, self.subscriptions)
        }
        for slug in ("all", "mixed"):
            assert (await self.app.catch_up.of(person, CatchUpRequest(feed=slug))).total == unread.feeds[slug]


EVENTS = [
    *(World.arrive, World.edit, World.delete, World.pick_and_clip, World.mint),
    *(World.mark, World.mark_all, World.mute, World.change_policy),
]


async def world_of(app, chance, operator, people):
    subscriptions = await follow_streams(app, operator, 4)
    feeds = {slug: await app.feeds.put(operator, slug, one, fetch=False) for slug, one in FEEDS.items()}
    world = World(app, chance, operator, people, subscriptions, feeds["found"].id)
    await world.arrive()
    return world


def words_left_in_index(connection):
    """Once every item is taken out. FTS5 does not notice when it is told to remove the wrong words."""
    rows.take_out_of_index(connection, connection.exec_driver_sql("SELECT id FROM items").scalars().all())
    if connection.dialect.name != "sqlite":
        return connection.exec_driver_sql("SELECT * FROM item_search").all()
    connection.exec_driver_sql("CREATE VIRTUAL TABLE temp.words USING fts5vocab(main, item_search, instance)")
    return connection.exec_driver_sql("SELECT * FROM temp.words").all()


async def test_counts_lists_and_the_index_agree(app, grant):
    chance, other = random.Random(1), await other_project(app, grant)
    here = await world_of(app, chance, grant, [grant, await member(app, "ada", "reader")])
    there = await world_of(app, chance, other, [other])
    for event in chance.sample(EVENTS * 2, 2 * len(EVENTS)):
        await event(chance.choice([here, here, here, there]))
    for person in here.people:
        await here.check(person)
    await app.catalog.index()
    assert await app.db.write(words_left_in_index) == []


async def test_a_muted_item_that_was_marked_unread_counts_in_no_feed(app, grant):
    (paper,) = await follow_streams(app, grant)
    await app.feeds.put(grant, "calm", FEEDS["calm"])
    ids = await store(app, grant, paper, *(entry(name) for name in ("rain", "sun", "fog", "hail", "snow")))
    await app.read_state.mark(grant, ids[1:4])
    await app.mutes.add(grant, NewMute("words", "rain"))
    assert (await app.read_state.unread(grant, exact=True)).feeds == {"all": 1, "calm": 1}
