import io
import json
import zipfile
from pathlib import Path

import pytest

from headwater.errors import Invalid, TooLarge
from headwater.feeds.search import Wanted
from headwater.subscriptions.stars.service import Clipped
from headwater.subscriptions.uploads import MAX_IMPORT_BYTES, read_upload
from headwater.timeline.entry import Stream
from tests.support.items import entry, follow_streams, store
from tests.support.people import member
from tests.support.publisher import Publisher, post, rss

FILES = {path.name: path.read_bytes() for path in sorted((Path(__file__).parent / "exports").iterdir())}


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def stars(*records):
    return read_upload([("stars.json", json.dumps(records).encode())]).stars


async def titles(app, grant, **wanted):
    return sorted(item.title for item in (await app.search.find(grant, Wanted(**wanted))).items)


def test_each_reader_s_export():
    upload = read_upload(FILES.items())
    assert [(star.entry.title, f"{star.entry.published_at:%d %H}") for star in upload.stars] == [
        ("Episode 1", "03 08"),
        ("Episode 2", "04 08"),
        ("", "05 08"),
        ("Tide tables", "02 08"),
        ("Café & quay", "01 08"),
        ("Fog horn", "06 08"),
    ]
    cafe = upload.stars[4]
    assert (cafe.starred_at, cafe.entry.tags, cafe.entry.author) == (1709500000 * 10**6, ("Port",), "Ada")
    assert [name for name, _ in upload.notes] == ["freshrss.json", "miniflux.json", "miniflux.json"]
    assert "only 2 of 3" in upload.notes[-1][1]


def test_a_zip_s_other_files_bring_no_stars():
    whole_feed = {"id": "user/ada/state/org.freshrss/feed/3", "items": [{"title": "Just a post"}]}
    members = {
        "export/starred.json": FILES["inoreader.json"],
        "export/feed_3.json": json.dumps(whole_feed),
        "export/followers.json": '{"friends": []}',
        "export/feeds.xml": '<opml><body><outline xmlUrl="https://news.example.org/feed"/></body></opml>',
        "__MACOSX/export/._starred.json": "\0",
        "README.txt": "Hello",
    }
    upload = read_upload([("export.zip", zipped(members))])
    assert (len(upload.stars), len(upload.outlines)) == (1, 1)
    assert [name for name, _ in upload.notes] == ["feed_3.json", "followers.json"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not OPML, an export"),
        (b"title,url\nA,https://example.org", "not OPML, an export"),
        (FILES["feedbin.json"][:-9], "not valid JSON: see line 4"),
        (b"[" * 100_000, "not valid JSON"),
        (b'{"name": "x"}', "not an export"),
        (b'[1, {"a": 2}]', "not an export"),
        (b'{"version": "https://jsonfeed.org/version/1", "items": []}', "a feed, not an export"),
        (zipped(FILES)[:-30], "zip is damaged"),
        (zipped({"a.txt": "a"}), "holds no OPML"),
    ],
    ids=range(9),
)
def test_a_file_that_is_no_export_is_named(data, cause):
    with pytest.raises(Invalid, match=f"Nothing was imported. second: .*{cause}"):
        read_upload([("first", FILES["feedbin.json"]), ("second", data)])


def test_a_zip_counts_by_what_it_unpacks_to():
    with pytest.raises(TooLarge, match="64 MB"):
        read_upload([("a.zip", zipped({"a.json": b" " * (MAX_IMPORT_BYTES + 1)}))])


async def test_twice_is_as_once_and_an_export_comes_back_whole(app, grant, advance):
    given = read_upload(FILES.items()).stars
    assert await app.stars.take_in(grant, given + given) == Clipped(added=6, known=6)
    exported = await app.stars.export(grant)
    assert b"hush" not in exported and b"alert" not in exported
    again = read_upload([("starred.json", exported)]).stars
    assert await app.stars.take_in(grant, again) == Clipped(known=6)

    def facts(star):
        entry = star.entry
        return entry.title, entry.url, entry.published_at, star.starred_at, entry.tags, entry.enclosures

    assert sorted(map(facts, again)) == sorted(map(facts, given))
    assert await titles(app, grant, q="noon", clipped=True) == ["Tide tables"]
    episode = {"title": "Episode 3", "url": "https://radio.example.org/show", "published": 1709900000}
    undated = {"title": "A thought", "content": "No link, and no date."}
    assert await app.stars.take_in(grant, stars(episode, undated)) == Clipped(added=2)
    advance(60)
    assert await app.stars.take_in(grant, stars(episode, undated)) == Clipped(known=2)


async def test_a_star_is_the_item_that_a_subscription_holds(app, grant, serve):
    site, show = await Publisher().start(serve), "https://radio.example.org/show"
    site.routes["/feed"] = rss(post(1), post(2, link=show), post(3, link=show))
    followed = await app.subscriptions.follow(grant, Stream("rss", f"{site.base}/feed"))
    await app.sync.ready(grant.project_id, [followed.id], 30)
    given = stars(
        {"title": "An earlier headline", "url": "http://www.news.example.org/1/?utm_source=rss"},
        {"title": "Post 3", "url": show},
        {"title": "An old episode", "url": show},
    )
    assert await app.stars.take_in(grant, given) == Clipped(added=3)
    assert await app.stars.take_in(grant, given) == Clipped(known=3)
    assert await titles(app, grant, clipped=True) == ["An old episode", "Post 1", "Post 3"]
    assert await titles(app, grant) == ["An old episode", "Post 1", "Post 2", "Post 3"]


async def test_a_star_that_came_before_its_feed_moves_to_the_entry(app, grant):
    show, ada = "https://radio.example.org/show", await member(app, "ada", "reader")
    given = stars(
        {"title": "Tides", "url": "https://news.example/Tides", "content": "High at noon.", "tags": ["Sea"]},
        {"title": "Episode 1", "url": show},
        {"title": "Episode 2", "url": show},
    )
    for person in (grant, ada):
        assert await app.stars.take_in(person, given) == Clipped(added=3)
    (paper,) = await follow_streams(app, grant)
    tides, *_ = await store(
        app,
        grant,
        paper,
        entry("Tides", body="A teaser."),
        *(entry(f"Episode {n}", url=show) for n in (2, 3)),
    )
    for person in (grant, ada):
        assert await titles(app, person, q="2 OR 3 OR Tides") == ["Episode 2", "Episode 3", "Tides"]
        assert await titles(app, person, clipped=True) == ["Episode 1", "Episode 2", "Tides"]
        assert await titles(app, person, q="noon") == ["Tides"]
        item = await app.catalog.get(person, tides)
        assert (item.body, item.tags, item.origin) == ("High at noon.", ("Sea",), "synced")
        # With the star's date, the entries after it in a timeline would be marked late.
        assert item.published_at == entry("Tides").published_at
        assert await app.stars.take_in(person, given) == Clipped(known=3)


async def test_a_bare_address_gets_its_page_s_title_and_text(app, grant, serve):
    site = await Publisher().start(serve)
    text = "".join(
        f"<p>On day {n} the ferry left the harbour at dawn, and the crew counted seals.</p>" for n in range(9)
    )
    page = f"<html><head><title>A week afloat</title></head><body><article>{text}</article></body></html>"
    site.routes["/week"] = {"body": page, "headers": {"Content-Type": "text/html"}}
    item = await app.stars.add_address(grant, f"{site.base}/week")
    assert (item.title, item.clipped) == ("A week afloat", True) and "On day 8" in item.body
    assert (await app.stars.add_address(grant, f"{site.base}/week/")).id == item.id
    gone = await app.stars.add_address(grant, f"{site.base}/gone")
    assert (gone.title, gone.body) == (site.base.removeprefix("http://") + "/gone", None)
    assert site.paths() == ["/week", "/gone"]
