"""Headwater as an Ode source."""

import json
from datetime import timedelta

import pytest

from headwater.app import open_app
from headwater.config.feed import Definition
from headwater.feeds.paging.request import PageRequest
from headwater.settings import Settings
from headwater.timeline.entry import Stream
from headwater.timeline.filter import Filter
from tests.support.items import synced
from tests.support.ode_source import START, OdeSource
from tests.support.publisher import Publisher, post, rss
from tests.support.server import running

ITEMS = "/ode/feed/items?selector=mix"


@pytest.fixture
async def source(serve, settings):
    """Two sources with the same ids and whole-second ties, and a story that both carry."""
    first, second = [(await OdeSource(maxPageSize=7).start(serve)).install(settings, name) for name in "ab"]
    for n in range(30):
        first.add("news", f"n/{n}", START + timedelta(seconds=n // 9))
        own = {"url": f"https://other.example/{n}"} if n != 20 else {}
        second.add("news", f"n/{n}", START + timedelta(seconds=n // 7), **own)
    return first


@pytest.fixture
async def publisher(serve):
    publisher = await Publisher().start(serve)
    publisher.routes["/s3cret.rss"] = rss(post(1), post(2), post(3, description="Ferry"))
    return publisher


@pytest.fixture
async def client(app, grant, source, publisher):
    streams = (Stream("a", "news"), Stream("b", "news"), Stream("rss", publisher.base + "/s3cret.rss"))
    await app.feeds.put(grant, "mix", Definition(title="The mix", streams=streams))
    async with running(app) as client:
        yield client


def stories(entries):
    return [(entry.url, entry.title, entry.published_at) for entry in entries]


async def test_one_headwater_scrolls_another_exactly(app, grant, client, source, tmp_path, advance):
    token = await app.access.tokens.create(grant, "downstream", ["feeds:read"])
    expected = (await app.pager.read(grant, PageRequest(feed="mix"), 500)).entries
    assert len(expected) == 30 + 29 + 3
    home = tmp_path / "downstream"
    (home / "sources").mkdir(parents=True)
    document = {"protocol": "ode", "baseUrl": client.base, "apiKey": "{noop}" + token}
    (home / "sources" / "up.yaml").write_text(json.dumps(document))
    streams = (Stream("up", "mix"),)

    async with open_app(Settings(home=home)) as down:
        reader = await down.access.grants.operator("default")
        for size in (1, 7, 20):
            entries, cursor = [], None
            while cursor or not entries:
                # Without the cache, each page has to resume from an entry's own cursor.
                advance(3600)
                page = await down.pager.page(
                    reader, PageRequest(streams=streams, page_size=size, cursor=cursor)
                )
                assert not page.notes
                entries, cursor = entries + page.items, page.next_cursor
            assert stories(entries) == stories(expected)
        assert len({entry.id for entry in entries}) == len(entries)
        assert [entry.extras.get("origin") for entry in entries[-4:]] == [None, "synced", "synced", "synced"]

        for entry in (entries[0], entries[-1]):
            full = await down.sources.item(reader, "up", entry.id)
            assert (full.id, full.url) == (entry.id, entry.url)
        found = await down.pager.read(reader, PageRequest(streams=streams, filter=Filter(text="ferry")), 50)
        assert [entry.title for entry in found.entries] == ["Post 3"]

        source.fill("news", 50, newest=START + timedelta(hours=1), step=0)
        advance(3600)
        newer = PageRequest(streams=streams, cursor=page.newer_cursor, direction="NEWER")
        arrivals = (await down.pager.read(reader, newer, 500)).entries
        assert [entry.title for entry in arrivals] == [f"Entry news-{n}" for n in range(49, -1, -1)]


async def test_a_silent_stream_is_a_500_and_loses_nothing(client, source, advance):
    whole = (await client.get(f"{ITEMS}&limit=200")).json()["items"]
    first = (await client.get(f"{ITEMS}&limit=5")).json()
    source.fail("news")
    advance(3600)
    following = f"{ITEMS}&limit=200&cursor={first['nextCursor']}"
    failed = await client.get(following)
    assert (failed.status, failed.json()["error"]) == (500, "source_failed")
    assert "a · news" in failed.json()["message"]
    source.heal()
    advance(3600)
    rest = (await client.get(following)).json()
    assert [item["id"] for item in first["items"] + rest["items"]] == [item["id"] for item in whole]


async def test_an_address_that_fails_answers_with_what_is_stored(app, grant, client, publisher):
    await client.get(ITEMS)
    publisher.routes["/s3cret.rss"] = {"status": 503}
    await app.sync.refresh(grant, [s.id for s in (await synced(app, grant)).values()])
    assert (await app.pager.page(grant, PageRequest(feed="mix"))).notes
    stored = await client.get(f"{ITEMS}&limit=200")
    assert stored.json()["items"][-1]["title"] == "Post 1"
    assert "s3cret" not in stored.text


@pytest.mark.parametrize(("status", "failed_pages"), [(404, 0), (503, 3)])
async def test_a_dead_address_does_not_close_its_feed_for_ever(
    app, grant, client, publisher, advance, status, failed_pages
):
    publisher.routes["/s3cret-gone"] = {"status": status}
    streams = tuple(Stream("rss", publisher.base + path) for path in ("/s3cret.rss", "/s3cret-gone"))
    await app.feeds.put(grant, "dead", Definition(streams=streams))
    for _ in range(failed_pages):
        failed = await client.get("/ode/feed/items?selector=dead")
        assert failed.status == 500 and "s3cret" not in failed.text
        advance(60)
    assert len((await client.get("/ode/feed/items?selector=dead")).json()["items"]) == 3


async def test_since_narrows_but_never_widens(app, grant, client):
    since = (START + timedelta(seconds=4)).isoformat().replace("+00:00", "Z")
    page = (await client.get(f"{ITEMS}&since={since}")).json()
    assert (len(page["items"]), page["hasMore"]) == (2, False)
    await app.feeds.put(grant, "late", Definition(streams=(Stream("b", "news"),), filter=Filter(since=since)))
    page = (await client.get("/ode/feed/items?selector=late&since=2001-01-01T00:00:00Z")).json()
    assert len(page["items"]) == 2


async def test_the_rest_of_the_contract(app, grant, client):
    assert [(s["value"], s["label"]) for s in (await client.get("/ode/feed/selectors")).json()] == [
        ("all", "Everything"),
        ("mix", "The mix"),
    ]
    assert (await client.get("/ode/feed/items?selector=none")).json()["items"] == []
    for query in ("cursor=junk", "direction=NEWER", "limit=0"):
        reply = await client.get(f"{ITEMS}&{query}")
        assert (reply.status, reply.json()["error"]) == (400, "bad_request")
    for unknown in ("junk", "é", "YS9ub25l", "bm9uZS8x", "cnNzLwA"):
        assert (await client.get(f"/ode/feed/item/{unknown}")).status == 404
    signal = {"itemId": "a", "signal": "REPORT", "reason": "SPAM"}
    assert (await client.post("/ode/feed/signal", signal)).status == 501
    narrow = await app.access.tokens.create(grant, "narrow", ["catalog:read"])
    refused = [await client.get(ITEMS, token=token) for token in (None, "wrong", narrow)]
    assert [(reply.status, reply.body) for reply in refused] == [(401, b""), (401, b""), (403, b"")]
    assert refused[0].headers["WWW-Authenticate"].startswith("Bearer")
