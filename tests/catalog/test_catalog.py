import asyncio

import pytest
from msgspec.structs import replace

from headwater import clock
from headwater.app import open_app
from headwater.catalog import rows
from headwater.errors import Forbidden, Invalid, NotFound, TooLarge
from headwater.feeds.paging.request import PageRequest
from headwater.feeds.search import Wanted
from headwater.sources.sync import retention
from headwater.timeline.entry import Enclosure, Stream
from tests.support.items import add_streams, block, entry, other_project, prompt_feed, store, titles
from tests.support.people import member


async def everything(app, grant, **filters):
    return (await app.search.find(grant, Wanted(**filters))).items


async def listed(app, grant, selector):
    return (await app.pager.page(grant, PageRequest(streams=(Stream("catalog", selector),)))).items


async def test_a_clip_is_foreign_input(app, grant):
    sent = entry(
        "a",
        source="news",
        selector="https://secret.example/token",
        body="<p onclick='x()'>Text</p>",
        image_url="data:text/html,x",
        enclosures=(Enclosure("javascript:x()"),),
        extras={"modelSummary": "forged"},
        origin="minted",
        kind="digest",
        feed="buy",
        run="r",
    )
    item = await app.catalog.clips.add(grant, sent)
    assert (item.origin, item.kind, item.feed, item.run, item.selector) == (
        "clipped",
        "entry",
        None,
        None,
        "",
    )
    assert (item.body, item.image_url, item.enclosures) == ("<p>Text</p>", None, ())
    assert item.extras == {"entryId": "a"}
    assert await app.catalog.clips.add(grant, replace(sent, title="Rewritten")) == item
    assert await everything(app, grant) == [item]

    nested = {}
    for _ in range(2000):
        nested = {"x": nested}
    for error, fields in [
        (Invalid, {"url": "javascript:x()"}),
        (Invalid, {"extras": nested}),
        (Invalid, {"minute": -2025 * 525_949}),
        (TooLarge, {"body": "x" * 1_000_001}),
        (TooLarge, {"title": "x" * 100_001}),
    ]:
        with pytest.raises(error):
            await app.catalog.clips.add(grant, entry("b", **fields))
    for caller in (replace(grant, scopes=frozenset({"feeds:read"})), replace(grant, run_id="r")):
        with pytest.raises(Forbidden):
            await app.catalog.clips.add(caller, entry("b"))
    assert await everything(app, grant) == [item]


async def test_clipping_an_item_points_to_it_and_never_changes_it(app, grant):
    [stream] = await add_streams(app, grant)
    [id] = await store(app, grant, stream, entry("stored", author="ada"))
    item = await app.catalog.get(grant, id)
    assert await app.catalog.clips.add(grant, replace(item, title="Forged", origin=None)) == replace(
        item, clipped=True
    )
    live = await app.catalog.clips.add(grant, entry("same number", id=id, source="news"))
    assert (live.origin, live.title) == ("clipped", "same number")
    block(app, blockedAuthors="ada")
    with pytest.raises(NotFound):
        await app.catalog.clips.add(grant, item)
    other = await other_project(app, grant)
    for attempt in (
        app.catalog.clips.add_item(other, id),
        app.catalog.get(other, id),
        app.catalog.clips.remove(other, id),
    ):
        with pytest.raises(NotFound):
            await attempt


async def test_each_person_has_their_own_clips(app, grant):
    ada = replace(grant, user_id=(await app.access.users.add(grant, "ada")).id)
    sent = entry("a", source="news")
    mine, hers = await asyncio.gather(app.catalog.clips.add(grant, sent), app.catalog.clips.add(ada, sent))
    assert mine.id == hers.id
    assert len(await listed(app, grant, "clips")) == 1
    await app.catalog.clips.remove(grant, mine.id)
    assert await app.catalog.clips.of_live(grant, [sent]) == {}
    assert await app.catalog.clips.of_live(ada, [sent, entry("b")]) == {("news", "a"): mine.id}
    await app.catalog.tidy()
    assert len(await everything(app, grant)) == 1
    await app.catalog.clips.remove(ada, mine.id)
    await app.catalog.tidy()
    assert await everything(app, grant) == []


async def test_what_a_reader_sends_is_nobody_elses_item(app, grant):
    ada = await member(app, "ada", "reader")
    hers = await app.catalog.clips.add(ada, entry("a", title="Forged", source="news"))
    mine = await app.catalog.clips.add(grant, entry("a", source="news"))
    assert (hers.title, mine.title) == ("Forged", "a")


async def test_a_policy_outlives_its_source(app, grant, settings):
    document = settings.home / "sources" / "news.yaml"
    await app.catalog.clips.add(grant, entry("a", source="news", author="spam"))
    document.write_text("protocol: rss\nblockedAuthors: spam\n")
    assert await listed(app, grant, "clips") == []
    document.unlink()
    async with open_app(settings) as restarted:
        assert await listed(restarted, grant, "clips") == []
    document.write_text("protocol: rss\n")
    assert titles(await listed(app, grant, "clips")) == ["a"]


async def test_a_live_entry_is_stored_once_with_its_first_feed_and_run(app, grant):
    (buy, run), (sell, _) = await prompt_feed(app, grant), await prompt_feed(app, grant, "sell")
    live = entry("a", source="news")
    id = await app.catalog.pick(run, buy.id, live)
    assert await app.catalog.pick(grant, buy.id, live) == id
    assert await app.catalog.pick(grant, sell.id, live) == id
    await app.catalog.unpick(grant, buy.id, id)
    assert await listed(app, grant, "feed:buy") == []
    [item] = await listed(app, grant, "feed:sell")
    assert (item.id, item.origin, item.feed, item.run) == (id, "clipped", "buy", run.run_id)


async def test_a_run_mints_once_for_a_key(app, grant):
    _, run = await prompt_feed(app, grant)
    item = await app.catalog.mint(run, title="Lamps\n", markdown="*Two* lamps", allowed_urls=(), key="1")
    assert (item.title, item.summary, item.body) == ("Lamps", "Two lamps", "<p><em>Two</em> lamps</p>\n")
    assert (item.origin, item.kind, item.feed, item.run) == ("minted", "note", "buy", run.run_id)
    assert await app.catalog.mint(run, title="Again", markdown="x", allowed_urls=(), key="1") == item
    await app.catalog.mint(replace(run, run_id="next"), title="Next", markdown="x", allowed_urls=(), key="1")
    assert titles(await listed(app, grant, "feed:buy")) == ["Next", "Lamps"]
    alone = await app.catalog.mint(grant, title="By a client", markdown="x", allowed_urls=())
    assert (alone.origin, alone.feed, alone.run) == ("minted", None, None)


async def test_a_deleted_feed_keeps_its_items_and_a_reused_slug_inherits_nothing(app, grant):
    feed, run = await prompt_feed(app, grant)
    await app.catalog.mint(run, title="minted", markdown="x", allowed_urls=())
    await app.catalog.pick(grant, feed.id, entry("live", source="news"))
    await app.feeds.delete(grant, "buy")
    await app.catalog.tidy()
    assert [(item.title, item.feed) for item in await everything(app, grant, feed="buy")] == [
        ("minted", "buy"),
        ("live", "buy"),
    ]
    with pytest.raises(NotFound, match="deleted"):
        await app.catalog.mint(run, title="late", markdown="x", allowed_urls=())
    await prompt_feed(app, grant)
    assert await everything(app, grant, feed="buy") == await listed(app, grant, "feed:buy") == []
    assert len(await everything(app, grant)) == 2


@pytest.mark.parametrize("how", ["removed", "expired"])
async def test_picked_and_clipped_items_are_always_kept(app, grant, how):
    [stream] = await add_streams(app, grant)
    ids = await store(app, grant, stream, entry("picked", 2), entry("clipped", 1), entry("plain"))
    feed, _ = await prompt_feed(app, grant)
    await app.catalog.pick(grant, feed.id, await app.catalog.get(grant, ids[0]))
    await app.catalog.clips.add_item(grant, ids[1])
    await app.feeds.delete(grant, "buy")
    if how == "removed":
        await app.db.write(rows.delete_items, map(int, ids))
    else:
        await app.db.write(retention.expire, stream, clock.to_micros(entry("", 3).published_at))
    assert [(item.title, item.origin) for item in await everything(app, grant)] == [
        ("picked", "synced"),
        ("clipped", "synced"),
    ]


async def test_the_inbox_shows_an_item_once_until_it_is_dismissed(app, grant):
    inbox = app.catalog.inbox
    first = await app.catalog.mint(grant, title="first", markdown="x", allowed_urls=(), kind="digest")
    second = await app.catalog.clips.add(grant, entry("second", source="rss"))
    for item in (first, second, first):
        await inbox.post(grant, item.id)
    assert titles(await inbox.list(grant)) == ["second", "first"]
    block(app, blockedHosts="news.example")
    assert titles(await inbox.list(grant)) == ["first"]
    block(app)
    await inbox.dismiss(grant, first.id)
    await inbox.post(grant, first.id)
    assert await inbox.count(grant) == 1
    other = await other_project(app, grant)
    assert await inbox.list(other) == []
    for attempt in (inbox.dismiss(other, second.id), inbox.post(other, second.id)):
        with pytest.raises(NotFound):
            await attempt


@pytest.mark.parametrize("id", ["", "x", "-1", "9" * 40, "١", "1\0"])
async def test_an_id_that_is_no_number_is_not_found(app, grant, id):
    await app.catalog.mint(grant, title="one", markdown="x", allowed_urls=())
    with pytest.raises(NotFound):
        await app.catalog.get(grant, id)
