"""What a feed gives of an entry reaches the reader."""

import pytest

from headwater.protocols.rss.parsing import parse_feed
from headwater.protocols.rss.protocol import Rss
from headwater.subscriptions.opml import parse_opml
from tests.support.publisher import Publisher, post, rss

NAMESPACES = (
    "xmlns:media='http://search.yahoo.com/mrss/' xmlns:dc='http://purl.org/dc/elements/1.1/' "
    "xmlns:atom='http://www.w3.org/2005/Atom' xmlns:x='http://www.w3.org/1999/xhtml'"
)
WRAPPED = "The ferry left the quay at dawn, and the gulls followed it as far"


def entry(inside, link="https://a.example/1"):
    feed = rss(f"<item {NAMESPACES}><title>One</title><link>{link}</link>{inside}</item>")
    return parse_feed(feed.encode(), "https://a.example/feed")[1][0]


@pytest.mark.parametrize(
    ("written", "body"),
    [
        ("Notes.\n\n00:00 Welcome\n04:10 Chains", "<p>Notes.</p><p>00:00 Welcome<br>04:10 Chains</p>"),
        ('<a\nhref="x">One</a>\ntwo', '<p><a\nhref="x">One</a><br>two</p>'),
        ("<p>Laid\nout\n00:10 Chains</p>\n<p>b</p>", "<p>Laid\nout<br>00:10 Chains</p>\n<p>b</p>"),
        (f"{WRAPPED}\nas the bar.", f"<p>{WRAPPED} as the bar.</p>"),
    ],
)
def test_line_breaks(written, body):
    assert entry(f"<description><![CDATA[{written}]]></description>").body == body


def test_a_gallery_is_whole_and_sizes_are_one_picture():
    def pictures(*names):
        said = "<media:description>A boat</media:description>"
        return "".join(
            f"<media:content url='/{name}' medium='image'>{said}</media:content>" for name in names
        )

    gallery = entry(pictures("a.jpg", "b")).enclosures
    assert [(one.type, one.description) for one in gallery] == [
        ("image/jpeg", "A boat"),
        ("image/*", "A boat"),
    ]
    for sizes in (
        pictures("a.jpg?w=1", "a.jpg?w=2"),
        f"<media:group>{pictures('a.jpg', 'b.jpg')}</media:group>",
    ):
        assert not entry(sizes).enclosures and entry(sizes).image_url


def test_rarer_ways_to_say_things():
    found = entry(
        "<dc:creator>Li Wang</dc:creator><dc:creator>Li Wan</dc:creator><author>Li Wan</author>"
        "<atom:link rel='enclosure'>/talk.mp3</atom:link><x:body><x:p>Painted red.</x:p></x:body>"
    )
    assert (found.author, found.url, found.body) == (
        "Li Wang, Li Wan",
        "https://a.example/1",
        "<p>Painted red.</p>",
    )
    assert [(one.url, one.type) for one in found.enclosures] == [("https://a.example/talk.mp3", "audio/mpeg")]
    assert 'class="embed"' in entry("", link="https://www.youtube.com/watch?v=abcdefghijk").body


def test_a_link_in_an_outlines_description_costs_no_feed():
    outline = (
        '<outline text="A" description="By <a href="/b" rel="me">us</a>." xmlUrl="https://a.example/f"/>'
    )
    assert [one.address for one in parse_opml(f"<opml><body>{outline}</body></opml>".encode())] == [
        "https://a.example/f"
    ]


@pytest.fixture
async def site(serve):
    return await Publisher().start(serve)


@pytest.fixture
async def protocol(app, grant) -> Rss:
    return await app.sources.synced_protocol(grant.project_id, "rss")


async def test_a_podcast_moves_only_to_the_same_show(site, protocol):
    def moving(to, *posts):
        tag = "new-feed-url"
        return rss(
            f"<{tag} xmlns='http://www.itunes.com/dtds/podcast-1.0.dtd'>{site.base}{to}</{tag}>", *posts
        )

    site.routes = {
        "/new": moving("/new", post(2), post(1)),
        "/other": rss(post(9)),
        "/loop": moving("/old", post(1)),
    }
    for to in ("/gone", "/other", "/loop", "/old"):
        site.routes["/old"] = moving(to, post(1))
        assert (await protocol.poll(site.base + "/old", {})).moved_to is None, to
    site.routes["/old"] = moving("/new", post(1))
    moved = await protocol.poll(site.base + "/old", {})
    assert (moved.moved_to, len(moved.entries)) == (site.base + "/new", 2)
    assert (await protocol.poll(site.base + "/old?key=paid", {})).moved_to is None


async def test_a_pages_password_opens_the_feed_that_it_declares(site, protocol):
    link = f'<html><link rel="alternate" type="application/rss+xml" href="{site.base}/news">'
    site.routes = {"/page": link, "/news": rss(post(1))}
    private = site.base.replace("//", "//ada:tide@")
    assert await protocol.discover(private + "/page") == [(private + "/news", "Harbour Notes")]
    assert "Authorization" in site.requests[-1]["headers"]
