"""Finding a site's feed, and the full text of a teaser."""

import pytest
from msgspec.structs import replace

from headwater.errors import Forbidden, Invalid, NotFound, Unavailable
from tests.support.publisher import post, rss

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
        assert await app.sync.discover(grant, pasted) == [(site.base + path, title)]
    with pytest.raises(NotFound, match="No feed"):
        await app.sync.discover(grant, site.base + "/plain.html")
    with pytest.raises(Unavailable, match="404"):
        await app.sync.discover(grant, site.base + "/missing")
    with pytest.raises(Invalid, match="http"):
        await app.sync.discover(grant, "not an address")
    with pytest.raises(Forbidden):
        await app.sync.discover(replace(grant, scopes=frozenset({"feeds:read"})), site.base)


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
        body = (await app.sync.full_text(grant, found.id)).body
        assert "counted 8 boats" in body and f"{site.base}/map" in body
        assert "spy" not in body and "Shop" not in body
    assert site.paths().count("/3") == 1
    for entry, cause in ((huge, "5 MB"), (missing, "404")):
        with pytest.raises(Unavailable, match=cause):
            await app.sync.full_text(grant, entry.id)
    assert [entry.body for entry in (await reader.page()).items[1:]] == ["Teaser"] * 2
