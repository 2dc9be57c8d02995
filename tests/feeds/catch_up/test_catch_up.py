import json
import random

import pytest
from sqlalchemy import insert, update

from headwater.config.feed import Definition
from headwater.errors import Invalid
from headwater.feeds.catch_up.service import CatchUpRequest, stories_in
from headwater.feeds.paging.request import PageRequest, View
from headwater.store.tables.catalog import items
from headwater.store.tables.reading import mutes
from headwater.timeline.entry import Stream
from headwater.timeline.filter import Filter
from tests.support.items import START, block, entry, follow_streams, prompt_feed, store, titles
from tests.support.people import member

DAY = 24 * 60


async def catch_up(app, grant, feed="all", **asked):
    return await app.catch_up.of(grant, CatchUpRequest(feed=feed, **asked))


async def one_story(app, ids):
    joining = update(items).where(items.c.id.in_(map(int, ids))).values(story=int(ids[0]))
    await app.db.write(lambda connection: connection.execute(joining).rowcount)


async def mute(app, grant, words):
    row = {"user_id": grant.user_id, "project_id": grant.project_id, "kind": "words", "value": words}
    await app.db.write(lambda connection: connection.execute(insert(mutes).values(row)).rowcount)


async def opened(app, grant, feed, first, section):
    """Every entry of a section, page by page."""
    found, start = [], None
    while True:
        page = await catch_up(app, grant, feed, cursor=first.cursor, section=section.key, start=start)
        (mine,) = [one for one in (*page.sections, page.muted) if one and one.items]
        found += mine.items
        if not (start := mine.next):
            return found


async def test_a_morning(app, grant):
    wire, other, blog = await follow_streams(app, grant, 3)
    news = await store(app, grant, wire, *(entry(f"wire {n}", n) for n in range(30)))
    more = await store(app, grant, other, *(entry(f"other {n}", n) for n in range(10)))
    await store(app, grant, blog, *(entry(f"essay {n}", -n * DAY) for n in range(9)))
    await store(app, grant, other, entry("same link", url="https://news.example/wire-7"))
    await one_story(app, [news[3], more[3], more[4]])
    feed, run = await prompt_feed(app, grant)
    await app.catalog.pick(run, feed.id, await app.catalog.get(grant, news[0]), reason="cheap", score=0.9)
    await mute(app, grant, "wire 29")

    found = await catch_up(app, grant)

    assert [(one.kind, one.count) for one in found.sections] == [
        ("picks", 1),
        ("stories", 4),
        ("seldom", 9),
        ("subscription", 26),
        ("subscription", 8),
    ]
    picks, stories, seldom, line, _ = found.sections
    assert (picks.feed, picks.items[0].pick.reason) == ("buy", "cheap")
    assert list(map(titles, stories_in(stories.items))) == [["wire 7"], ["wire 3", "other 3", "other 4"]]
    assert [twin.stream_title for twin in stories.items[0].also_in] == ["Paper 1"]
    assert (len(seldom.items), seldom.next) == (9, None)
    assert (line.title, line.subscription, line.items[0].title) == ("Paper 0", str(wire), "wire 28")
    assert titles(found.muted.items) == ["wire 29"]

    await store(app, grant, wire, entry("backdated", -DAY))
    marked = await app.read_state.mark_view(grant, View(feed="all"), found.cursor)
    assert marked.count == found.total == 48
    assert titles((await catch_up(app, grant)).sections[0].items) == ["backdated"]
    newer = PageRequest(feed="all", cursor=found.cursor, direction="NEWER")
    assert titles((await app.pager.page(grant, newer)).items) == ["backdated"]
    assert (await catch_up(app, await member(app, "ada", "reader"))).total == 50


@pytest.mark.parametrize("seed", range(2))
async def test_the_sections_hold_each_unread_entry_once(app, grant, seed):
    chance, ids = random.Random(seed), []
    for n, subscription in enumerate(await follow_streams(app, grant, 6)):
        count, step = (260, 1) if n == 0 else chance.choice([(40, 1), (25, DAY)])
        links = chance.sample(range(600), count)
        words = [chance.choice(["rain", "sun", "snow"]) for _ in links]
        made = (
            entry(f"{word} {n} {k}", k // 2 * step, url=f"https://h{link % 9}.example/{link}")
            for k, (link, word) in enumerate(zip(links, words, strict=True))
        )
        ids += await store(app, grant, subscription, *made)
    for _ in range(15):
        await one_story(app, chance.sample(ids, 3))
    feed, run = await prompt_feed(app, grant)
    for id in chance.sample(ids, 12):
        await app.catalog.pick(run, feed.id, await app.catalog.get(grant, id), score=chance.random())
    await app.read_state.mark(grant, chance.sample(ids, 40))
    await app.feeds.put(grant, "dry", Definition(includes=("all", "buy"), filter=Filter(exclude=("rain",))))
    await mute(app, grant, "snow")
    block(app, blockedHosts="h3.example")

    for slug in ("buy", "dry", "all"):
        found = await catch_up(app, grant, slug)
        unread = (await app.pager.read(grant, PageRequest(feed=slug, unread=True), 1000)).entries
        assert found.total == len(unread) == (await app.read_state.unread(grant, exact=True)).feeds[slug] > 0
        listed = []
        for section in found.sections:
            listed += (whole := await opened(app, grant, slug, found, section))
            assert len(whole) == section.count
            assert whole[: len(section.items)] == section.items
        assert sorted(one.id for one in listed) == sorted(one.id for one in unread)
        assert (await app.read_state.mark_view(grant, View(feed=slug), found.cursor)).count == found.total
        assert (await catch_up(app, grant, slug)).sections == []


async def test_reading_within_a_section_skips_nothing_after_it(app, grant):
    (wire,) = await follow_streams(app, grant)
    await store(app, grant, wire, *(entry(f"wire {n}", n) for n in range(120)))
    (first,) = (await catch_up(app, grant, section=f"subscription-{wire}")).sections
    await app.read_state.mark(grant, [one.id for one in first.items[:50]])
    (second,) = (await catch_up(app, grant, section=first.key, start=first.next)).sections
    assert titles(second.items) == [f"wire {n}" for n in range(19, -1, -1)]
    with pytest.raises(Invalid, match="start: expected"):
        await catch_up(app, grant, section=first.key, start="1_x")


async def test_live_subscriptions_go_by_position_and_one_that_is_down_loses_nothing(app, grant, ode):
    ode.fill("harbour", 3)
    ode.fill("hills", 2)
    ode.fail("hills", status=400)
    streams = (Stream("ode", "harbour"), Stream("ode", "hills"))
    await app.feeds.put(grant, "live", Definition(streams=streams))

    found = await catch_up(app, grant, "live")
    assert (found.total, [one.count for one in found.live]) == (0, [3])
    assert [note.selector for note in found.notes] == ["hills"]

    await app.read_state.mark_view(grant, View(feed="live"), found.cursor)
    positions = await app.read_state.live_positions(grant)
    assert positions == {int(found.live[0].subscription): START.timestamp() * 10**6}


async def test_the_tool_gives_an_overview_and_opens_a_section(app, grant):
    wire, blog = await follow_streams(app, grant, 2)
    await store(app, grant, wire, *(entry(f"wire {n}", n) for n in range(130)))
    await store(app, grant, blog, entry("essay"))

    async def call(**arguments):
        return json.loads((await app.tools.call(grant, "catch_up", arguments)).text)

    overview = await call()
    seldom, line = overview["sections"]
    assert (overview["total"], seldom["entries"][0]["title"], line["count"]) == (131, "essay", 130)
    seen, asked = [], {"section": line["key"]}
    while True:
        page = await call(**asked)
        seen += (row["title"] for row in page["entries"])
        if "nextOffset" not in page and "next" not in page:
            break
        asked |= {"offset": page.get("nextOffset", 0), "start": page.get("next", asked.get("start"))}
    assert seen == [f"wire {n}" for n in range(129, -1, -1)]
