"""Finding a site's feed, and the full text of a teaser."""

import pytest
from msgspec.structs import replace

from headwater.errors import Forbidden, Invalid, NotFound, Unavailable
from tests.support.publisher import post, rss
from tests.support.server import running

HTML = {"Content-Type": "text/html"}


async def test_discovery(app, grant, site):
    site.routes = {
        "/": "<html><base href='/x/'><LINK REL='Alternate' type='application/json' href='/api'>"
        "<link rel=alternate type='application/rss+xml' href='all'>"
        "<link rel=feed type='text/xml' href='/gone'>",
        "/api": "{}",
        "/x/all": rss(title="All"),
        "/blog": "<html>Nothing declared",
        "/blog/index.xml": rss(title="Blog"),
        "/linked": "<p><a href='/posts.atom'>Subscribe</a>",
        "/posts.atom": rss(title="Posts"),
        "/plain.html": "<html>Nothing",
    }
    host = site.base.removeprefix("http://")
    for pasted, path, title in [
        (f" {site.base} ", "/x/all", "All"),
        (host, "/x/all", "All"),
        (f"feed://{host}/x/all", "/x/all", "All"),
        (f"{site.base}/blog", "/blog/index.xml", "Blog"),
        (f"{site.base}/linked", "/posts.atom", "Posts"),
    ]:
        (found,) = await app.discovery.find(grant, pasted)
        assert (found.stream.selector, found.title) == (site.base + path, title)
    with pytest.raises(NotFound, match="No feed"):
        await app.discovery.find(grant, site.base + "/plain.html")
    with pytest.raises(Unavailable, match="404"):
        await app.discovery.find(grant, site.base + "/missing")
    with pytest.raises(Invalid, match="http"):
        await app.discovery.find(grant, "not an address")
    with pytest.raises(Forbidden):
        await app.discovery.find(replace(grant, scopes=frozenset({"feeds:read"})), site.base)


async def test_a_site_as_a_selector_leads_to_its_feed(site, reader):
    declaring = "<html><link rel=alternate type='application/rss+xml' href='/posts'>"
    site.routes = {
        "/blog": declaring,
        "/posts": rss(post(1)),
        "/": "<html>Home",
        "/feed": rss(post(2)),
        "/page": "<html>Nothing declared",
        "/down": [rss(post(3)), declaring],
    }
    await reader.follow(*(site.base + path for path in ("/blog", "/", "/page", "/down")))
    await reader.refresh()
    page = await reader.page()
    assert [entry.title for entry in page.items] == ["Post 3", "Post 2", "Post 1"]
    assert {note.selector.removeprefix(site.base) for note in page.notes} == {"/page", "/down"}
    assert site.paths().count("/blog") == site.paths().count("/") == 1


async def test_the_api_gives_a_teaser_in_full_if_it_can(app, grant, site, reader):
    article = "".join(
        f"<p>The harbour master counted {n} boats at dawn, and logged each.</p>" for n in range(9)
    )
    bodies = {3: "Teaser", 2: "Its page is gone", 1: "Whole " * 200}
    site.routes = {f"/{n}": {"body": f"<html><article>{article}</article>", "headers": HTML} for n in (3, 1)}
    site.routes["/f"] = rss(
        *(post(n, link=f"{site.base}/{n}", description=text) for n, text in bodies.items())
    )
    entries = (await reader.follow(site.base + "/f")).items
    assert await app.articles.in_full(replace(grant, run_id="r"), entries[0]) == entries[0]
    part = replace(entries[0], url=entries[0].url + "#part")
    assert await app.articles.in_full(grant, part) == part
    async with running(app) as client:
        replies = [await client.get(f"/api/v1/item?sourceId=rss&itemId={entry.id}") for entry in entries]
    full, *others = (reply.json()["body"] for reply in replies)
    assert "counted 8 boats" in full and others == [entry.body for entry in entries[1:]]
    assert site.paths() == ["/f", "/3", "/2"]
    assert "counted 8 boats" in (await app.tools.call(grant, "feed_item", {"id": entries[0].id})).text


async def test_full_text(app, grant, site, reader):
    words = "".join(
        f"<p>The harbour master counted {n} boats at dawn, and wrote each name in the log.</p>"
        for n in range(9)
    )
    article = f"<article>{words}<p>See the <a href='/map'>map</a>.<script>spy()</script></p></article>"
    site.routes = {
        "/f": rss(*(post(n, link=f"{site.base}/{n}", description="Teaser") for n in (3, 2, 1))),
        "/3": {"body": f"<html><body><nav>Home | Shop</nav>{article}</body></html>", "headers": HTML},
        "/2": {"body": "x" * 6_000_000, "headers": HTML},
    }
    found, huge, missing = (await reader.follow(site.base + "/f")).items
    for _ in range(2):
        body = (await app.articles.full_text(grant, found.id)).body
        assert "counted 8 boats" in body and f"{site.base}/map" in body
        assert "spy" not in body and "Shop" not in body
    assert site.paths().count("/3") == 1
    for entry, cause in ((huge, "5 MB"), (missing, "404")):
        with pytest.raises(Unavailable, match=cause):
            await app.articles.full_text(grant, entry.id)
    assert [entry.body for entry in (await reader.page()).items[1:]] == ["Teaser"] * 2
