import json

import pytest

from headwater.protocols.base import SourceConfig
from headwater.protocols.rss import Rss
from headwater.protocols.synced import UNDATED
from headwater.timeline.contract import SourceError
from headwater.timeline.entry import Entry
from tests.support.publisher import Publisher, post, rss

OWN = {"Authorization": "Basic bWU6cHc=", "Cookie": "member=1", "User-Agent": "Mine", "X-Key": "hush"}
ARTICLE = {
    "body": f"<html><body><article><p>{'The harbour was dredged in May. ' * 30}</p></article></body></html>",
    "headers": {"Content-Type": "text/html"},
}


@pytest.fixture
def protocol(http):
    allowed = frozenset({"127.0.0.1"})
    return Rss(SourceConfig(id="rss", base_url="", http=http, credential=None, private_hosts=allowed))


@pytest.fixture
async def site(serve):
    return await Publisher().start(serve)


@pytest.fixture
async def other(serve):
    return await Publisher().start(serve)


def own_headers_at(site):
    return [{name for name in OWN if one["headers"].get(name) == OWN[name]} for one in site.requests]


async def test_a_subscriptions_headers_reach_its_own_origin_alone(protocol, site, other):
    other.routes = {"/feed": rss(post(1)), "/story": ARTICLE}
    site.routes = {
        "/old": {"status": 301, "headers": {"Location": "/feed"}},
        "/feed": rss(post(1)),
        "/away": {"status": 301, "headers": {"Location": other.base + "/feed"}},
        "/page": f'<html><link rel="alternate" type="application/rss+xml" href="{other.base}/feed">',
        "/story": ARTICLE,
    }
    with_login = site.base.replace("//", "//old:login@")
    assert (await protocol.poll(with_login + "/old", {}, headers=OWN)).moved_to == with_login + "/feed"
    # A move is not remembered, since the next poll would hand the headers to the new origin.
    away = await protocol.poll(site.base + "/away", {}, headers=OWN)
    assert away.entries and away.moved_to is None
    with pytest.raises(SourceError, match="sent no feed"):
        await protocol.poll(site.base + "/page", {}, headers=OWN)
    for base in (site.base, other.base):
        entry = Entry(
            id="1", published_at=UNDATED, title="", url=base + "/story", selector=site.base + "/feed"
        )
        assert "dredged" in await protocol.full_text(entry, headers=OWN)
    assert own_headers_at(site) == [set(OWN)] * 5
    assert own_headers_at(other) == [set()] * 3


@pytest.mark.parametrize(
    "document",
    [
        rss("<image><url>/i.png</url><link>/no</link></image>", site="/home"),
        '<feed xmlns="http://www.w3.org/2005/Atom"><link href="/home"/><icon>i.png</icon></feed>',
        json.dumps({"version": "https://jsonfeed.org/version/1", "home_page_url": "/home", "icon": "/i.png"}),
    ],
)
async def test_a_feed_names_its_site_and_icon(protocol, site, document):
    site.routes["/feed"] = document
    snapshot = await protocol.poll(site.base.replace("//", "//me:pw@") + "/feed", {})
    assert (snapshot.site_url, snapshot.icon_url) == (site.base + "/home", site.base + "/i.png")


async def test_a_site_or_icon_is_a_web_link_that_keeps_the_address_secret(protocol, site):
    site.routes["/hush"] = rss("<image><url>javascript:alert(1)</url></image>", site=site.base + "/hush")
    snapshot = await protocol.poll(site.base + "/hush", {})
    assert (snapshot.site_url, snapshot.icon_url) == (None, None)


@pytest.mark.parametrize(
    "reply",
    [
        {"status": 403, "headers": {"cf-mitigated": "challenge"}},
        {"status": 429, "headers": {"x-vercel-mitigated": "challenge"}},
        {"status": 202, "headers": {"x-amzn-waf-action": "challenge"}},
        '<!doctype html><html><head><script id="anubis_challenge" type="application/json">{}</script>',
    ],
)
async def test_a_bot_challenge_is_named(protocol, site, reply):
    site.routes["/"] = reply
    with pytest.raises(SourceError, match="bot challenge") as refusal:
        await protocol.poll(site.base, {})
    assert (refusal.value.kind, site.paths()) == ("REFUSED", ["/"])
