"""Subscriptions, includes and read state, as a program meets them."""

from datetime import timedelta

import pytest

from headwater.runs.digest import Digest
from tests.support.items import synced
from tests.support.ode_source import START, OdeSource
from tests.support.people import member
from tests.support.runs import run_to_end
from tests.support.server import running, sign_in
from tests.support.site import Site


@pytest.fixture
async def site(serve):
    site = await Site().start(serve)
    for name in ("blog", "paper"):
        for n in range(3):
            site.post(name, f"{name}{n}", START + timedelta(hours=n, minutes=len(name)))
    return site


@pytest.fixture
async def api(app):
    async with running(app) as client:

        async def call(method, path, body=None, status=None, **options):
            reply = await client.request(method, f"/api/v1/{path}", body, **options)
            assert reply.status == status if status else reply.status < 300, reply.text
            return reply.json() if reply.body else None

        yield call


def titles(page):
    return [entry["title"] for entry in page["items"]]


async def follow(api, site, name, **fields):
    return await api(
        "POST", "subscriptions", {"source": "rss", "selector": site.stream(name).selector, **fields}
    )


async def poll(app, grant):
    await app.sync.refresh(grant, [one.id for one in (await synced(app, grant)).values()])


async def test_what_is_followed_later_reaches_feeds_that_were_made_earlier(app, grant, api, site):
    await api("PUT", "feeds/found", {"prompt": "Boats", "includes": ["all"]})
    await api(
        "PUT", "feeds/aside", {"streams": [{"source": "rss", "selector": site.stream("paper").selector}]}
    )
    found = await app.feeds.get(grant, "found")
    await app.arrivals.advance(found, "sift", (await app.arrivals.read(grant, found, "sift")).cursor)
    blog = await follow(api, site, "blog", feeds=["friends"])
    assert blog["feeds"] == ["all", "friends"] and (await follow(api, site, "blog"))["id"] == blog["id"]

    batch = await app.arrivals.read(grant, found, "sift")
    assert sorted(entry.title for entry in batch.entries) == ["blog0", "blog1", "blog2"]
    assert batch.backlog == {entry.id for entry in batch.entries}
    await app.arrivals.advance(found, "sift", batch.cursor)
    site.post("blog", "backdated", START - timedelta(days=400))
    await poll(app, grant)
    batch = await app.arrivals.read(grant, found, "sift")
    assert ([entry.title for entry in batch.entries], batch.backlog) == (["backdated"], set())
    assert len((await app.arrivals.read(grant, found, "digest")).entries) == 4


async def test_a_scroll_outlives_following_and_unfollowing(api, site, serve, settings):
    ode = (await OdeSource().start(serve)).install(settings)
    ode.fill("town", 4, newest=START + timedelta(hours=3), step=3600)
    blog, _ = await follow(api, site, "blog"), await follow(api, site, "paper")
    first = await api("POST", "page", {"feed": "all", "pageSize": 2})
    assert titles(first) == ["paper2", "blog2"]
    await api("DELETE", f"subscriptions/{blog['id']}")
    await api("POST", "subscriptions", {"source": "ode", "selector": "town"})
    rest = await api("POST", "page", {"feed": "all", "cursor": first["nextCursor"]})
    assert [entry["id"] if entry["source"] == "ode" else entry["title"] for entry in rest["items"]] == [
        "town-1", "paper1", "town-2", "paper0", "town-3",
    ]  # fmt: skip
    assert not any(entry["late"] for entry in rest["items"])


async def test_each_person_has_one_read_state_in_every_feed(app, grant, api, site):
    blog, paper = await follow(api, site, "blog", feeds=["friends"]), await follow(api, site, "paper")
    ada = {"token": await app.access.tokens.create(await member(app, "ada", "reader"), "phone")}
    page = await api("POST", "page", {"feed": "friends"}, **ada)
    await api("POST", "page", {"feed": "all"})
    site.post("blog", "backdated", START - timedelta(days=1))
    await poll(app, grant)

    marked = await api("POST", "read", {"feed": "friends", "cursor": page["newerCursor"]}, **ada)
    assert await api("GET", "unread", **ada) == {
        "feeds": {"all": 4, "friends": 1},
        "subscriptions": {blog["id"]: 1, paper["id"]: 3},
    }
    assert titles(await api("POST", "page", {"feed": "friends", "unread": True}, **ada)) == ["backdated"]
    assert (await api("GET", "unread"))["feeds"] == {"all": 7, "friends": 4}
    await api("POST", "read", {"feed": "all", "cursor": page["newerCursor"]}, 400, **ada)
    await api("POST", "read", {"items": ["1"]}, 404, **ada)
    await api("POST", "read", {"undo": marked["undo"]}, 404)
    await api("POST", "read", {"undo": marked["undo"]}, **ada)
    await api("POST", "read", {"items": [page["items"][0]["id"]], "read": True}, **ada)
    entries = (await api("POST", "page", {"feed": "all"}, **ada))["items"]
    assert [entry["title"] for entry in entries if entry["read"]] == ["blog2"]

    for entry in (entries[0], entries[-1], entries[2]):
        await api("POST", "clip", entry, **ada)
    clips = {"streams": [{"source": "catalog", "selector": "clips"}]}
    assert titles(await api("POST", "page", clips, **ada)) == ["paper1", "backdated", "paper2"]
    assert titles(await api("POST", "page", clips)) == []


async def test_a_live_subscription_is_read_by_position(api, serve, settings):
    ode = (await OdeSource().start(serve)).install(settings)
    ode.fill("town", 3)
    await api("POST", "subscriptions", {"source": "ode", "selector": "town"})
    page = await api("POST", "page", {"feed": "all", "unread": True})
    assert [entry["read"] for entry in page["items"]] == [False] * 3
    for n in (1, 2):
        ode.add("town", f"new{n}", START + timedelta(hours=n))
    await api("POST", "read", {"feed": "all", "cursor": page["newerCursor"]})
    for order, expected in (("newest", ["new2", "new1"]), ("oldest", ["new1", "new2"])):
        unread = await api("POST", "page", {"feed": "all", "unread": True, "order": order})
        assert [entry["id"] for entry in unread["items"]] == expected
    whole = await api("POST", "page", {"feed": "all", "order": "oldest"})
    assert [note["kind"] for note in whole["notes"]] == ["NO_OLDEST"]


async def test_unfollowing_changes_no_owner_and_can_be_undone(app, grant, api, site):
    blog = await follow(api, site, "blog", feeds=["friends"], title="Ours")
    await api(
        "PUT",
        "feeds/found",
        {"prompt": "Boats", "streams": [{"source": "rss", "selector": blog["selector"]}]},
    )
    owners = [feed.owner for feed in await app.feeds.list(grant)]
    bea = {"token": await app.access.tokens.create(await member(app, "bea", "writer"), "phone")}
    await api("DELETE", f"subscriptions/{blog['id']}", **bea)
    assert await api("GET", "subscriptions") == {"subscriptions": []}
    assert [feed.owner for feed in await app.feeds.list(grant)] == owners
    await api("PUT", "feeds/other", await api("GET", "feeds/found"))
    (gone,) = (await api("GET", "subscriptions?unfollowed=true"))["subscriptions"]
    back = await api("POST", f"subscriptions/{gone['id']}/restore")
    assert (back["title"], back["feeds"], back["unfollowedAt"]) == ("Ours", ["all", "found", "friends"], None)
    await api("PATCH", f"subscriptions/{blog['id']}", {"title": "  "}, 400)
    moved = await api("PATCH", f"subscriptions/{blog['id']}", {"feeds": ["all", "family"], "paused": True})
    assert (moved["feeds"], moved["paused"]) == (["all", "family"], True)
    edited = moved | {"paused": False}
    assert await api("PATCH", f"subscriptions/{blog['id']}", edited) == edited
    await api("PATCH", f"subscriptions/{blog['id']}", moved | {"selector": "https://other.example/"}, 400)


async def test_a_feed_that_is_left_with_nothing_to_read_says_so(app, grant, api, site):
    await follow(api, site, "blog", feeds=["friends"])
    await api("PUT", "feeds/morning", {"mode": "digest", "includes": ["friends"]})
    await api("DELETE", "feeds/friends?force=true")
    digest = Digest(app.settings, app.db, app.outbox, app.arrivals, app.catalog, app.models)
    assert "nothing left to read" in (await run_to_end(app, grant, "morning", digest.run)).outcome
    async with running(app) as client:
        assert "Choose what it reads" in (await client.get("/morning", session=await sign_in(app))).text


async def test_a_clip_that_a_feed_shows_opens_with_the_same_scope(app, grant, api, site):
    await follow(api, site, "blog")
    clip = await api("POST", "clip", (await api("POST", "page", {"feed": "all"}))["items"][0])
    reading = {"token": await app.access.tokens.create(grant, "reading", ["feeds:read"])}
    await api("GET", f"item?sourceId=catalog&itemId={clip['id']}", status=404, **reading)
    await api("PUT", "feeds/kept", {"streams": [{"source": "catalog", "selector": "clips"}]})
    (shown,) = (await api("POST", "page", {"feed": "kept"}, **reading))["items"]
    opened = await api("GET", f"item?sourceId={shown['source']}&itemId={shown['id']}", **reading)
    assert opened["title"] == clip["title"]


async def test_deleting_a_feed_says_what_reads_it_and_its_slug_inherits_nothing(api, site):
    await follow(api, site, "blog", feeds=["friends"])
    await api("PUT", "feeds/evening", {"includes": ["friends"]})
    assert (
        "friends → evening → friends"
        in (await api("PUT", "feeds/friends", {"includes": ["evening"]}, 400))["detail"]
    )
    assert "/evening" in (await api("DELETE", "feeds/friends", status=409))["detail"]
    await api("DELETE", "feeds/all", status=409)
    await api("DELETE", "feeds/friends?force=true")
    await follow(api, site, "paper", feeds=["friends"])
    assert (await api("GET", "feeds/evening"))["includes"] == []
    assert titles(await api("POST", "page", {"feed": "evening"})) == []
