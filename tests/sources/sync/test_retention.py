import asyncio

import pytest
from aiohttp import web

from headwater import clock
from headwater.config.feed import Definition
from headwater.errors import NotFound
from headwater.feeds.search import Wanted
from headwater.sources.sync.pacing import PER_HOST
from tests.support.items import stored_text
from tests.support.publisher import post, rss, streams

DAY = 86400


async def stored(app, grant):
    return sorted(entry.title for entry in (await app.search.find(grant, Wanted())).items)


async def test_expired_entries_do_not_come_back_and_clipped_ones_stay(
    app, grant, settings, site, reader, advance
):
    with (settings.home / "sources" / "rss.yaml").open("a") as document:
        document.write("keepDays: 7\n")
    today = clock.from_micros(clock.now()).isoformat()
    listed = [
        post(1),
        post(2, date=today),
        post(3, date=None),
        post(4, date="2999-01-01"),
        post(5, date=None),
    ]
    edited = [*listed[:2], post(3, date=None, title="Edited"), *listed[3:], post(6, date=None)]
    site.routes["/f"] = [rss(*listed), rss(*edited), rss(*edited) + " "]
    page = await reader.follow(site.base + "/f")
    assert [entry.title for entry in page.items] == ["Post 3", "Post 4", "Post 5", "Post 2"]
    await app.catalog.clips.add(grant, page.items[2])
    advance(8 * DAY)
    await app.sync.tidy()
    assert await stored(app, grant) == ["Post 5"]
    for _ in range(2):
        await reader.refresh()
        assert await stored(app, grant) == ["Post 5", "Post 6"]


async def test_only_an_address_that_no_feed_ever_used_is_forgotten(app, grant, site, reader, advance):
    site.routes = {"/saved": rss(post(1)), "/seen": rss(post(2)), "/clipped": rss(post(3), post(4))}
    await reader.page(site.base + "/saved", site.base + "/seen")
    await app.catalog.clips.add(grant, (await reader.page(site.base + "/clipped")).items[0])
    await app.feeds.put(grant, "news", Definition(streams=streams(site.base + "/saved")))
    await app.feeds.delete(grant, "news")
    advance(DAY - 60)
    await app.sync.tidy()
    assert len(await stored(app, grant)) == 4
    advance(120)
    await app.sync.tidy()
    assert await stored(app, grant) == ["Post 1", "Post 4"]
    assert await reader.titles(site.base + "/seen", site.base + "/clipped") == ["Post 4", "Post 3", "Post 2"]


async def test_a_new_date_brings_nothing_back(app, grant, settings, site, reader, advance):
    with (settings.home / "sources" / "rss.yaml").open("a") as document:
        document.write("keepDays: 7\n")
    site.routes["/f"] = rss(post(2, date=clock.from_micros(clock.now()).isoformat()), post(1))
    assert len((await reader.follow(site.base + "/f")).items) == 1
    for _ in range(2):
        advance(8 * DAY)
        await app.sync.tidy()
        today = clock.from_micros(clock.now()).isoformat()
        site.routes["/f"] = rss(post(2, date=today), post(1, date=today))
        await reader.refresh()
        assert await stored(app, grant) == []


async def test_unfollowing_can_be_undone_for_30_days_and_then_erases(app, grant, site, reader, advance):
    address = f"{site.base}/feed?token=opensesame"
    site.routes["/feed"] = rss(
        post(2, title=f"Yours at {address}", guid=address), post(1, description="Herring")
    )
    kept, _ = (await reader.follow(address)).items
    await app.catalog.clips.add_item(grant, kept.id)
    for days in (29, 31):
        await app.subscriptions.unfollow(grant, [kept.subscription])
        advance(days * DAY)
        await app.sync.poll_due()
        await app.sync.tidy()
        if days == 29:
            await app.subscriptions.restore(grant, kept.subscription, fetch=False)
            assert len(await stored(app, grant)) == 2
    assert len(site.requests) == 1
    assert await stored(app, grant) == [f"Yours at {site.base}/hidden"]
    for word in ("herring", "opensesame"):
        assert not (await app.search.find(grant, Wanted(q=word))).items
    assert "opensesame" not in stored_text(app)
    with pytest.raises(NotFound):
        await app.subscriptions.restore(grant, kept.subscription)
    assert len((await reader.follow(address)).items) == 2


async def test_unfollowing_stops_polls_that_wait_for_their_turn(app, grant, serve):
    asked, first, may_answer = [], asyncio.Event(), asyncio.Event()

    async def answer(request):
        asked.append(request.path)
        first.set()
        await may_answer.wait()
        return web.Response(text=rss(post(1)))

    base = await serve(answer)
    feed = await app.feeds.put(
        grant, "news", Definition(streams=streams(*(f"{base}/{n}" for n in range(20))))
    )
    await first.wait()
    await app.subscriptions.unfollow(grant, feed.subscription_ids)
    may_answer.set()
    await app.sync.poll_due()
    assert len(asked) <= PER_HOST
