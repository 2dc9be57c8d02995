"""What an assistant needs to work through an archive."""

import json

import pytest

from headwater.config.feed import Definition
from tests.support.items import entry, follow_streams, store
from tests.support.ode_source import OdeSource


@pytest.fixture
def call(app, grant):
    async def call(name, **arguments):
        return json.loads((await app.tools.call(grant, name, arguments)).text)

    return call


async def test_cursors_reach_every_hit_and_every_entry(app, grant, call):
    (paper,) = await follow_streams(app, grant)
    # Long addresses leave no room for a whole page of them.
    made = (
        entry(f"Tide {n}", n, url=f"https://news.example/{n}/{'9' * 60 * (n > 1050)}") for n in range(1100)
    )
    ids = await store(app, grant, paper, *made)
    for name, listed, arguments, expected in [
        ("search_items", "items", {"query": "tide", "since": "2026-03-02T04:00Z"}, ids[960:]),
        ("feed_read", "entries", {"feed": "all"}, ids),
    ]:
        seen, result = [], {"more": True}
        while result["more"]:
            result = await call(name, limit=50, cursor=result.get("nextCursor"), **arguments)
            seen += [row["id"] for row in result[listed]]
        assert seen == expected[::-1]


async def test_picks_say_why_and_entries_are_marked_read(app, grant, call):
    (paper,) = await follow_streams(app, grant)
    ids = await store(app, grant, paper, entry("Ferry", language="en"), entry("Fähre", 1, language="de"))
    feed = await app.feeds.put(grant, "boats", Definition(prompt="Boats", includes=("all",)))
    await app.catalog.pick(
        grant, feed.id, await app.catalog.get(grant, ids[0]), reason="A ferry", score=0.875
    )
    (pick,) = (await call("feed_read", feed="boats"))["entries"]
    assert (pick["reason"], pick["score"]) == ("A ferry", 0.88)
    await call("feed_create", slug="german", includes=["all"], languages=["de"], text="-bus")
    undo = (await call("mark_read", feed="german"))["undo"]
    assert [row["title"] for row in (await call("feed_read", unread=True))["entries"]] == ["Ferry"]
    await call("mark_read", undo=undo)
    await call("mark_read", ids=[ids[0]])
    assert [row["title"] for row in (await call("search_items", unread=True, feed="all"))["items"]] == [
        "Fähre"
    ]


async def test_marking_after_a_catch_up_spares_what_came_since(app, grant, call):
    (paper,) = await follow_streams(app, grant)
    await store(app, grant, paper, entry("Ferry"), entry("Tides"))
    found = await call("catch_up")
    opened = await call("catch_up", section=found["sections"][0]["key"])
    assert {row["title"] for row in opened["entries"]} == {"Ferry", "Tides"}
    await store(app, grant, paper, entry("Backdated", -60))
    assert (await call("mark_read", feed="all", cursor=found["cursor"]))["marked"] == found["total"] == 2
    assert [row["title"] for row in (await call("feed_read", unread=True))["entries"]] == ["Backdated"]


async def test_facets_are_listed_and_sent(call, serve, settings):
    facets = [{"key": "place", "label": "Place", "values": [{"id": "no", "label": "Norway"}]}]
    ode = (await OdeSource(facets=facets).start(serve)).install(settings)
    ode.fill("town", 1)
    assert (await call("feed_sources", source="ode"))["facets"] == ["place=no"]
    assert len((await call("feed_read", streams=["ode:town"], facets=["place=no"]))["entries"]) == 1
    assert "place" in ode.log[-1].query_string
