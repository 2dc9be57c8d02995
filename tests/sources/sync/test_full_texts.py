"""Articles that are fetched in the background."""

import asyncio

import pytest

from headwater.access.logins import Login
from headwater.feeds.paging.request import PageRequest
from headwater.sources.sync import full_texts
from headwater.subscriptions.service import Changes
from headwater.timeline.entry import Stream
from tests.support.items import stored_text
from tests.support.publisher import Publisher, post, rss

ARTICLE = "".join(f"<p>The harbour master counted {n} boats at dawn, and logged each.</p>" for n in range(9))
ARTICLE += "<p>The boats are on the <a href='map'>map</a>, for those who want it.</p>"
PAGE = {"body": f"<html><article>{ARTICLE}</article>", "headers": {"Content-Type": "text/html"}}


@pytest.fixture
def fetch(app, monkeypatch):
    monkeypatch.setattr(full_texts, "PAUSE_SECONDS", 0)
    return lambda: full_texts.FullTexts(app.db, app.config, app.catalog, app.articles).fetch_waiting()


async def test_each_new_article_is_fetched_once_with_the_login(
    app, grant, serve, site, reader, fetch, advance
):
    elsewhere = await Publisher().start(serve)
    links = [f"{site.base}/1", f"{site.base}/gone", f"{elsewhere.base}/3", f"{site.base}/4"]
    posts = [post(n, link=link, description="Teaser") for n, link in enumerate(links, 1)][::-1]
    site.routes = {"/f": [rss(*posts[1:]), rss(*posts)], "/1": PAGE, "/4": [{"status": 429}, PAGE]}
    elsewhere.routes["/3"] = PAGE
    login = Login(username="ann", password="opensesame", cookie="paid=1")
    await app.subscriptions.follow(
        grant, Stream("rss", site.base + "/f"), Changes(full_text=True, login=login)
    )

    async def whole():
        await app.sync.poll_due()
        await asyncio.gather(fetch(), fetch())
        return ["8 boats" in e.body for e in (await app.pager.page(grant, PageRequest(feed="all"))).items]

    assert await whole() == [True, False, True]
    await reader.refresh()
    assert await whole() == [False, True, False, True]
    advance(61)
    assert await whole() == [True, True, False, True]
    assert "opensesame" not in stored_text(app)
    assert sorted(site.paths()) == ["/1", "/4", "/4", "/f", "/f", "/gone"]
    assert all({"Authorization", "Cookie"} <= request["headers"].keys() for request in site.requests)
    assert not {"Authorization", "Cookie"} & elsewhere.requests[0]["headers"].keys()
