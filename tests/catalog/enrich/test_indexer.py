"""An item between being stored and being indexed, and when the analyser changes."""

import asyncio

from headwater.app import open_app
from headwater.catalog import changes
from headwater.catalog.rows import NewItem
from headwater.config.feed import Definition
from headwater.feeds.paging.request import PageRequest
from headwater.feeds.search import Wanted
from headwater.timeline import words
from headwater.timeline.filter import Filter
from tests.support.items import entry, follow_streams, store, titles
from tests.support.people import member


async def test_a_later_number_never_commits_before_an_earlier_one(app, grant):
    first, second = await follow_streams(app, grant, 2)
    with app.db.writing() as connection:
        changes.insert(connection, grant.project_id, first, "rss", [NewItem(entry("slow"), "slow")])
        quick = asyncio.create_task(store(app, grant, second, entry("quick")))
        await asyncio.wait([quick], timeout=0.2)
        page = await app.pager.page(grant, PageRequest(feed="all"))
    await quick
    newer = await app.pager.page(grant, PageRequest(feed="all", cursor=page.newer_cursor, direction="NEWER"))
    assert (page.items, titles(newer.items)) == ([], ["slow", "quick"])


async def test_a_body_is_sanitised_before_and_after_it_is_indexed(app, grant):
    (subscription,) = await follow_streams(app, grant)
    hostile = entry(
        "a",
        title="a\0b\ud800",
        body='<script>x()</script><img src="i.png" onerror="x()">\0',
        image_url="javascript:x()",
        extras={"base": "https://cdn.example/p/", "modelSummary": "forged"},
        origin="minted",
    )
    (id,) = await store(app, grant, subscription, hostile)
    for _ in ("pending", "indexed"):
        shown = await app.catalog.get(grant, id)
        assert shown.body == '<img src="https://cdn.example/p/i.png">'
        assert (shown.title, shown.image_url, shown.extras, shown.origin) == ("ab", None, {}, "synced")
        await app.catalog.index()


async def test_a_filter_decides_on_what_is_not_indexed_yet(app, grant):
    (subscription,) = await follow_streams(app, grant)
    await app.feeds.put(grant, "boats", Definition(includes=("all",), filter=Filter(include="boat")))
    await store(app, grant, subscription, entry("Boats"), *(entry(f"Cars {n}", 1) for n in range(60)))
    assert titles((await app.pager.page(grant, PageRequest(feed="boats"))).items) == ["Boats"]


async def test_another_analyser_rebuilds_the_index(app, grant, settings, monkeypatch):
    (subscription,) = await follow_streams(app, grant)
    await store(app, grant, subscription, entry("Boats"))
    await app.catalog.index()
    monkeypatch.setattr(words, "VERSION", "next")
    monkeypatch.setattr("headwater.catalog.rows.index_terms", lambda entry: ["ship"])
    async with open_app(settings) as upgraded:
        for query, expected in (("ship", ["Boats"]), ("boat", [])):
            assert titles((await upgraded.search.find(grant, Wanted(q=query))).items) == expected


async def test_a_clip_holds_its_text_while_others_get_the_edit(app, grant):
    (subscription,) = await follow_streams(app, grant)
    ada = await member(app, "ada", "reader")
    (id,) = await store(app, grant, subscription, entry("Essay", body="On tides"))
    await app.catalog.clips.add_item(ada, id)
    await app.db.write(
        changes.update, grant.project_id, {int(id): NewItem(entry("Essay", body="Removed"), "Essay")}
    )
    assert [(await app.catalog.get(who, id)).body for who in (ada, grant)] == ["On tides", "Removed"]
    assert titles((await app.search.find(ada, Wanted(q="tides", clipped=True))).items) == ["Essay"]
    await app.catalog.clips.remove(ada, id)
    assert (await app.search.find(ada, Wanted(q="tides"))).items == []
    assert [item.body for item in (await app.search.find(ada, Wanted(q="removed"))).items] == ["Removed"]
