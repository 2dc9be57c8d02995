"""Polling through a network that is down and a clock that is wrong."""

import asyncio

import pytest
from aiohttp import web

from headwater import clock
from headwater.app import open_app
from headwater.feeds.paging.request import PageRequest
from tests.support.publisher import Follower, item, post, rss

pytestmark = pytest.mark.usefixtures("still_clock")

HOUR, DAY = 3600, 86400


async def test_feeds_catch_up_within_two_minutes_of_an_outage(app, grant, settings, site, reader, advance):
    paths = [f"/{n}" for n in range(8)]
    site.routes = {path: rss(item(path)) for path in paths}
    await reader.follow(*(site.base + path for path in paths))
    site.routes = {path: {"status": 503} for path in paths}
    for _ in range(14):
        advance(4 * HOUR)
        await app.sync.poll_due()
    site.requests.clear()
    for _ in range(6):
        advance(10)
        await app.sync.poll_due()
    assert len(site.requests) == 3
    site.routes = {path: rss(item(f"New at {path}")) for path in paths}
    async with open_app(settings) as restarted:
        for _ in range(11):
            advance(10)
            await restarted.sync.poll_due()
        page = await Follower(restarted, grant).page()
    assert len(page.items) == 16 and not page.notes


async def test_dead_feeds_among_working_ones_are_left_alone(app, site, reader, advance):
    site.routes = {f"/{n}": [rss(item(str(n))), *[{"status": 503}] * (n < 2)] for n in range(5)}
    await reader.follow(*(site.base + path for path in site.routes))
    for _ in range(10):
        advance(4 * HOUR)
        await app.sync.poll_due()
    site.requests.clear()
    advance(120)
    await app.sync.poll_due()
    assert not site.requests


@pytest.mark.parametrize("reply", [rss(post(1)), {"status": 429}], ids=["answered", "held"])
async def test_a_clock_that_was_ahead_does_not_stop_polling(app, site, reader, advance, reply):
    site.routes["/f"] = [rss(post(1)), reply, rss(post(2))]
    await reader.follow(site.base + "/f")
    for jump in (30 * DAY, -30 * DAY):
        advance(jump)
        await app.sync.poll_due()
    assert len(site.requests) == 3 and await reader.titles() == ["Post 2", "Post 1"]


@pytest.mark.parametrize("error", [-400 * DAY, 30 * DAY], ids=["behind", "ahead"])
async def test_dates_are_corrected_once_the_clock_is_right(app, site, reader, advance, error):
    began = clock.from_micros(clock.now() - clock.MINUTE)
    site.routes["/f"] = rss(
        item("Undated"), item("Dated", date=began.isoformat()), post(1, date="2001-01-01")
    )
    advance(error)
    await reader.follow(site.base + "/f")
    advance(-error)
    await app.sync.poll_due()
    undated, dated, old = (await reader.page()).items
    assert began < undated.published_at <= clock.from_micros(clock.now())
    assert abs(dated.published_at - began).total_seconds() < 1 and old.published_at.year == 2001


async def test_a_page_says_that_an_overdue_poll_is_running(app, grant, serve, reader, advance):
    asked, may_answer = asyncio.Event(), asyncio.Event()

    async def answer(request):
        asked.set()
        await may_answer.wait()
        return web.Response(text=rss(post(1)))

    may_answer.set()
    first = await reader.follow(await serve(answer) + "/f")
    asked.clear(), may_answer.clear()
    advance(5 * HOUR)
    polling = asyncio.create_task(app.sync.poll_due())
    await asked.wait()
    newer = PageRequest(feed="news", cursor=first.newer_cursor, direction="NEWER")
    for page in (await reader.page(), await app.pager.page(grant, newer)):
        assert [note.message for note in page.notes] == ["Newer entries are still being fetched."]
    may_answer.set()
    await polling
    assert not (await reader.page()).notes
