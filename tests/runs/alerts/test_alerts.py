from datetime import timedelta

import pytest
from msgspec.structs import replace
from sqlalchemy import Connection, select, update

from headwater import clock
from headwater.background import working
from headwater.config.feed import Definition
from headwater.errors import HeadwaterError
from headwater.runs.alerts import service
from headwater.runs.alerts.webhook import Webhook
from headwater.store.tables.alerts import alert_baselines, outbox
from headwater.store.tables.feeds import arrival_cursors
from headwater.subscriptions.uploads import read_upload
from headwater.timeline.entry import Stream
from headwater.timeline.filter import Filter
from tests.support.channels import Receiver, ntfy
from tests.support.items import address, block, entry, follow_streams, store, synced
from tests.support.ode_source import OdeSource
from tests.support.people import member
from tests.support.runs import until
from tests.support.site import Site


def now():
    return clock.from_micros(clock.now())


def column(app, column):
    return app.db.read(lambda connection: connection.scalars(select(column)).all())


@pytest.fixture
async def receiver(app, grant, serve):
    receiver = await Receiver().start(serve)
    await app.channels.save(grant, "hook", Webhook(url=receiver.url))
    return receiver


@pytest.fixture
def sent(app, grant, receiver):
    """Does a feed's jobs by hand, and gives the titles in each message that got through."""

    async def look(slug="news"):
        before = len(receiver.accepted)
        await app.alerts.collect(await app.feeds.get(grant, slug))
        for id in await column(app, outbox.c.id):
            await app.outbox.deliver(id)
        return [[item["title"] for item in body["items"]] for body in receiver.accepted[before:]]

    return look


@pytest.fixture
def save(app, grant):
    return lambda slug="news", **fields: app.feeds.put(
        grant, slug, Definition(**{"webhook": "hook", **fields})
    )


async def test_a_server_sends_what_a_poll_brings_to_a_real_ntfy(
    app, grant, serve, save, tmp_path, monkeypatch
):
    monkeypatch.setattr(service, "QUIET_SECONDS", 0.1)
    site = await Site().start(serve)
    site.post("blog", "Old", now())
    async with ntfy(app.http, tmp_path) as (url, read), working(app):
        await app.channels.save(grant, "phone", Webhook(format="ntfy", url=url))
        await save(streams=(site.stream("blog"),), webhook="phone")
        await until(lambda: column(app, arrival_cursors.c.feed_id))
        # What comes with a first poll is a backlog, and no news.
        await app.sync.ready(grant.project_id, [one.id for one in (await synced(app, grant)).values()], 60)
        for title in ("Backdated", "Second"):
            site.post("blog", title, now() - timedelta(days=3))
        await app.sync.refresh(grant, [one.id for one in (await synced(app, grant)).values()])

        async def alerts():
            return (await read())[1:]

        (alert,) = await until(alerts)
        await save(streams=(site.stream("blog"),), webhook=None)

        async def forgotten():
            return not await column(app, alert_baselines.c.feed_id)

        await until(forgotten)
    assert alert["title"] == "2 new in news" and "Backdated · The blog" in alert["message"]
    assert "Old" not in alert["message"] and await column(app, arrival_cursors.c.feed_id) == []


async def test_backlogs_and_what_the_filter_hides_send_nothing(app, grant, serve, save, sent, receiver):
    site = await Site().start(serve)
    (paper,) = await follow_streams(app, grant)
    await store(app, grant, paper, entry("Ferry before"))
    blog, ferries = Stream("rss", f"{site.url}/blog?token=hushhush"), Filter(include=("ferry",))
    await save(streams=(address(0),), filter=ferries)
    assert await sent() == []
    site.post("blog", "Ferry-backlog", now())
    await save(streams=(address(0), blog), filter=ferries)
    await store(app, grant, paper, entry("Ferry strike"), entry("Football"))
    assert await sent() == [["Ferry strike"]]
    site.post("blog", "Ferry-news", now(), "https://blog.example/1?token=hushhush")
    await app.sync.refresh(grant, [(await synced(app, grant))[blog].id])
    assert await sent() == [["Ferry-news"]]
    await save(streams=(address(0),))
    assert await sent() == [] and "hush" not in str(receiver.accepted)


async def test_a_story_is_told_once_even_if_a_crash_loses_the_cursor(app, grant, save, sent):
    first, second, third = await follow_streams(app, grant, 3)
    feed = await save(includes=("all",))
    await sent()
    (cursor,) = await column(app, arrival_cursors.c.cursor)
    storm = entry("Storm closes the harbour and every island ferry")
    await store(app, grant, first, storm)
    assert await sent() == [[storm.title]]
    await store(app, grant, second, entry("Copy", url=storm.url))
    assert await sent() == []
    await store(app, grant, third, replace(storm, url="https://other.example/storm"))
    await store(app, grant, first, *(entry(f"Episode {n}", url="https://show.example/") for n in (1, 2)))
    assert await sent() == [["Episode 1", "Episode 2"]]
    await app.db.write(
        Connection.execute, update(arrival_cursors).filter_by(feed_id=feed.id).values(cursor=cursor)
    )
    assert await sent() == []


async def test_a_story_is_told_once_while_an_import_holds_the_stories_up(app, grant, save, sent, monkeypatch):
    first, second, third = await follow_streams(app, grant, 3)
    await save(includes=("all",))
    await sent()
    monkeypatch.setattr(service, "STORY_SECONDS", 0)
    storm = entry("Storm closes the harbour and every island ferry")
    await store(app, grant, first, storm)
    await store(app, grant, second, replace(storm, url="https://second.example/storm"))
    assert await sent() == [[storm.title]]
    await store(app, grant, third, replace(storm, url="https://third.example/storm"), entry("Football"))
    assert await sent() == [["Football"]]


async def test_an_imported_star_does_not_make_a_backlog_news(app, grant, serve, save, sent):
    site = await Site().start(serve)
    await save(includes=("all",))
    await sent()
    site.post("blog", "Old", now(), "https://blog.example/old")
    export = b'[{"title": "Old", "url": "https://blog.example/old", "published": 1709900000}]'
    await app.stars.take_in(grant, read_upload([("stars.json", export)]).stars)
    followed = await app.subscriptions.follow(grant, site.stream("blog"))
    await app.sync.ready(grant.project_id, [followed.id], 30)
    assert await sent() == []


@pytest.mark.parametrize("alerting", ["buy", "news"])
async def test_a_pick_has_its_reason_but_a_new_sentence_sends_no_old_item(
    app, grant, save, sent, receiver, alerting
):
    (paper,) = await follow_streams(app, grant)

    async def arrives(title):
        return await app.catalog.get(grant, *await store(app, grant, paper, entry(title)))

    async def pick(*found):
        for one in found:
            await app.catalog.pick(replace(grant, feed_id=feed.id), feed.id, one, reason="It is cheap")

    before = await arrives("Bike from before")
    feed = await save("buy", prompt="Bikes", includes=("all",))
    await save("news", includes=("buy",))
    await sent(alerting)
    bike, boat = await arrives("Bike"), await arrives("Boat")
    await save("buy", prompt="Bikes", includes=("all",), title="Only a new title")
    await pick(before, bike)
    assert await sent(alerting) == [["Bike"]]
    assert receiver.accepted[0]["items"][0]["reason"] == "It is cheap"
    await save("buy", prompt="Boats", includes=("all",))
    await pick(boat, await arrives("Yacht"))
    assert await sent(alerting) == [["Yacht"]]


async def test_a_live_stream_is_looked_at_and_a_new_filter_sends_no_old_entry(
    app, grant, settings, serve, save, sent, advance
):
    source = (await OdeSource().start(serve)).install(settings, "ode")
    source.add("a", "old", now() - timedelta(minutes=5))
    streams = (Stream("ode", "a"), Stream("ode", "b"))
    source.add("b", "older", now() - timedelta(minutes=9))
    await save(streams=streams, filter=Filter(exclude=("hidden",)))
    assert await sent() == []
    advance(60)
    source.add("a", "new", now())
    source.add("a", "hidden", now())
    assert await sent() == [["Entry new"]]
    advance(60)
    source.add("b", "boost", now(), url="https://news.example/new")
    assert await sent() == []
    await save(streams=streams)
    assert await sent() == []


async def test_a_dead_channel_loses_nothing_and_sends_nothing_twice(
    app, grant, save, sent, receiver, advance
):
    (paper,) = await follow_streams(app, grant)
    feed, asked = await save(includes=("all",)), []
    await sent()
    receiver.script += [503, 401]
    for status, new in ((503, [entry("First"), entry("Spam", author="spam")]), (401, [entry("Second")])):
        await store(app, grant, paper, *new)
        with pytest.raises(HeadwaterError):
            await sent()
        assert str(status) in (await app.outbox.failure(grant, feed)).message
    app.outbox.enqueue = lambda feed, id: asked.append(id)
    await app.outbox.enqueue_due()
    assert asked == []
    advance(3601)
    await app.outbox.enqueue_due()
    assert len(asked) == 1

    block(app, blockedAuthors="spam")
    await store(app, grant, paper, entry("Third"))
    assert [await sent(), await sent(), await sent()] == [[["First"]], [["Second", "Third"]], []]
    assert len({headers["webhook-id"] for _, headers, _ in receiver.requests[:3]}) == 1
    assert await app.outbox.failure(grant, feed) is None


async def test_a_feed_whose_owner_is_gone_says_so(app, grant, sent):
    feed = await app.feeds.put(await member(app, "ada", "writer"), "news", Definition(webhook="hook"))
    await app.access.projects.remove_member(grant, "ada")
    with pytest.raises(HeadwaterError):
        await sent()
    assert "owner" in (await app.outbox.failure(grant, feed)).message
